#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace rollcall {

/// An InfiniBand, RoCE or EFA port, as sysfs lists it.
struct ListedPort {
    std::string device;
    int number = 0;
    std::string state;                    ///< `ACTIVE`, `DOWN`, ...; empty when it cannot be read
    std::filesystem::path folder;         ///< with its rate, link layer and counters
    std::filesystem::path device_folder;  ///< with its board, and the link to its PCI device
};

/// This host's ports, by device and number.
std::vector<ListedPort> list_rdma_ports(const std::filesystem::path& sysfs = "/sys");

/// The ports that are up, as `mlx5_0:1`, sorted.
std::vector<std::string> active_rdma_ports(const std::filesystem::path& sysfs = "/sys");

}  // namespace rollcall
