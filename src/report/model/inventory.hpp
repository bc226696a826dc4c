#pragma once

#include "core/records.hpp"

namespace rollcall::reports {

/// Hosts with the same devices and settings.
struct HostGroup {
    std::vector<std::string> hosts;
    std::string devices;                   ///< on each host: `8 × NVIDIA H100`
    std::vector<std::string> differences;  ///< the settings that differ from the largest group's
    bool is_minority = false;              ///< another group has more hosts

    static void fields(auto& self, auto&& visit) {
        visit("hosts", self.hosts);
        visit("devices", self.devices);
        visit("differences", self.differences);
        visit("is_odd", self.is_minority);
    }
    bool operator==(const HostGroup&) const = default;
};

/// One value of a fact.
struct Setting {
    std::string key;
    std::string value;
    std::vector<std::string> hosts;  ///< empty when the value applies to the whole run

    static void fields(auto& self, auto&& visit) {
        visit("key", self.key);
        visit("value", self.value);
        visit("hosts", self.hosts);
    }
};

/// The largest group comes first. A setting whose value differs on nearly every host is ignored.
std::vector<HostGroup> inventory_of(const RunRecord& record);

/// All facts except notes, sorted by key. The most common value of a key comes first.
std::vector<Setting> settings_of(const RunRecord& record);

}  // namespace rollcall::reports
