#include "control/addresses.hpp"

#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>
#include <netinet/in.h>

#include <algorithm>

namespace rollcall::net {
namespace {

void add_ip(const sockaddr* address, std::vector<std::string>& ips) {
    if (address == nullptr || (address->sa_family != AF_INET && address->sa_family != AF_INET6)) return;
    const socklen_t size = address->sa_family == AF_INET ? sizeof(sockaddr_in) : sizeof(sockaddr_in6);
    char ip[NI_MAXHOST] = {};
    if (getnameinfo(address, size, ip, sizeof ip, nullptr, 0, NI_NUMERICHOST) != 0) return;
    if (std::ranges::count(ips, ip) == 0) ips.emplace_back(ip);
}

}  // namespace

std::vector<std::string> resolve(const std::string& host) {
    const addrinfo hints{.ai_socktype = SOCK_STREAM};
    addrinfo* found = nullptr;
    if (getaddrinfo(host.c_str(), nullptr, &hints, &found) != 0) return {};
    std::vector<std::string> ips;
    for (const addrinfo* each = found; each != nullptr; each = each->ai_next) add_ip(each->ai_addr, ips);
    freeaddrinfo(found);
    return ips;
}

std::vector<std::string> own_ips() {
    ifaddrs* interfaces = nullptr;
    if (getifaddrs(&interfaces) != 0) return {};
    std::vector<std::string> ips;
    for (const ifaddrs* each = interfaces; each != nullptr; each = each->ifa_next) {
        if ((each->ifa_flags & IFF_UP) != 0) add_ip(each->ifa_addr, ips);
    }
    freeifaddrs(interfaces);
    std::erase_if(ips, [](const std::string& ip) {
        return is_loopback(ip) || ip.starts_with("fe80:") || ip.starts_with("169.254.");
    });
    return ips;
}

bool is_loopback(const std::string& ip) { return ip.starts_with("127.") || ip == "::1"; }

}  // namespace rollcall::net
