#include "nccl/socket.hpp"

#include <ifaddrs.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <memory>

#include "common/settings.hpp"
#include "nccl/errors.hpp"

namespace fake_gpu {
namespace {

[[noreturn]] void fail(ncclResult_t code, const char* action) {
    throw NcclFailure(code, fmt::format("cannot {}: {}", action, std::strerror(errno)), Cause::environment);
}

in_addr own_address() {
    if (number_setting("FAKE_GPU_NETWORK", 0) == 0) return {htonl(INADDR_LOOPBACK)};
    auto name = setting("NCCL_SOCKET_IFNAME").value_or("");
    if (name.starts_with('=')) name.remove_prefix(1);

    ifaddrs* first = nullptr;
    if (getifaddrs(&first) != 0) fail(ncclSystemError, "list the interfaces");
    const std::unique_ptr<ifaddrs, void (*)(ifaddrs*)> owner(first, freeifaddrs);
    for (const ifaddrs* entry = first; entry != nullptr; entry = entry->ifa_next) {
        if (entry->ifa_name == name && entry->ifa_addr != nullptr && entry->ifa_addr->sa_family == AF_INET) {
            return reinterpret_cast<const sockaddr_in*>(entry->ifa_addr)->sin_addr;
        }
    }
    throw NcclFailure(ncclSystemError, fmt::format("NCCL_SOCKET_IFNAME='{}' names no IPv4 interface", name));
}

}  // namespace

Socket::Socket(int descriptor) : descriptor_(descriptor) {
    if (descriptor < 0) fail(ncclSystemError, "open a socket");
    const int on = 1;
    setsockopt(descriptor, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
}

Socket& Socket::operator=(Socket&& other) noexcept {
    std::swap(descriptor_, other.descriptor_);
    return *this;
}

Socket::~Socket() {
    if (descriptor_ >= 0) close(descriptor_);
}

Socket Socket::listen() {
    const sockaddr_in address{.sin_family = AF_INET, .sin_addr = own_address()};
    Socket listener(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
    if (bind(listener.descriptor_, reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 ||
        ::listen(listener.descriptor_, SOMAXCONN) != 0) {
        fail(ncclSystemError, "listen");
    }
    return listener;
}

Socket Socket::connect(const sockaddr_in& address) {
    Socket link(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
    const auto* target = reinterpret_cast<const sockaddr*>(&address);
    if (TEMP_FAILURE_RETRY(::connect(link.descriptor_, target, sizeof address)) != 0) {
        fail(ncclRemoteError, "connect to a peer");
    }
    return link;
}

Socket Socket::accept() const {
    return Socket(static_cast<int>(TEMP_FAILURE_RETRY(accept4(descriptor_, nullptr, nullptr, SOCK_CLOEXEC))));
}

sockaddr_in Socket::address() const {
    sockaddr_in address{};
    socklen_t size = sizeof address;
    getsockname(descriptor_, reinterpret_cast<sockaddr*>(&address), &size);
    return address;
}

void Socket::write(std::span<const std::byte> bytes) const {
    while (!bytes.empty()) {
        const auto sent = TEMP_FAILURE_RETRY(send(descriptor_, bytes.data(), bytes.size(), MSG_NOSIGNAL));
        if (sent < 0) fail(ncclRemoteError, "write to a peer");
        bytes = bytes.subspan(sent);
    }
}

void Socket::read(std::span<std::byte> bytes) const {
    while (!bytes.empty()) {
        const auto received = TEMP_FAILURE_RETRY(recv(descriptor_, bytes.data(), bytes.size(), 0));
        if (received == 0) errno = ECONNRESET;
        if (received <= 0) fail(ncclRemoteError, "read from a peer");
        bytes = bytes.subspan(received);
    }
}

void Socket::shut_down() const {
    if (descriptor_ >= 0) shutdown(descriptor_, SHUT_RDWR);
}

}  // namespace fake_gpu
