#pragma once

#include <netinet/in.h>

#include <cstddef>
#include <span>
#include <utility>

namespace fake_gpu {

/// A TCP socket with blocking calls, which throw an NcclFailure.
class Socket {
public:
    Socket() = default;
    Socket(Socket&& other) noexcept : descriptor_(std::exchange(other.descriptor_, -1)) {}
    Socket& operator=(Socket&& other) noexcept;
    ~Socket();

    /// On loopback, unless FAKE_GPU_NETWORK asks for the interface that NCCL_SOCKET_IFNAME names.
    static Socket listen();
    static Socket connect(const sockaddr_in& address);
    Socket accept() const;

    int descriptor() const { return descriptor_; }
    sockaddr_in address() const;

    void write(std::span<const std::byte> bytes) const;
    void read(std::span<std::byte> bytes) const;

    /// Wakes whoever waits on either end.
    void shut_down() const;

private:
    explicit Socket(int descriptor);

    int descriptor_ = -1;
};

}  // namespace fake_gpu
