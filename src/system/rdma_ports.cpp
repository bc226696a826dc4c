#include "system/rdma_ports.hpp"

#include <algorithm>

#include "system/system_files.hpp"

namespace rollcall {

std::vector<ListedPort> list_rdma_ports(const std::filesystem::path& sysfs) {
    std::vector<ListedPort> ports;
    for (const auto& device : system_files::entries_of(sysfs / "class/infiniband")) {
        for (const auto& port : system_files::entries_of(device / "ports")) {
            const std::string state = system_files::text_in(port / "state");  // 4: ACTIVE
            ports.push_back({device.filename(), to_number<int>(port.filename().string()).value_or(0),
                             state.substr(state.find(' ') + 1), port, device});
        }
    }
    return ports;
}

std::vector<std::string> active_rdma_ports(const std::filesystem::path& sysfs) {
    std::vector<std::string> names;
    for (const ListedPort& port : list_rdma_ports(sysfs)) {
        if (port.state == "ACTIVE") names.push_back(port.device + ':' + std::to_string(port.number));
    }
    std::ranges::sort(names);
    return names;
}

}  // namespace rollcall
