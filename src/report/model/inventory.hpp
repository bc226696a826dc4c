#pragma once

#include "core/records.hpp"

namespace rollcall::reports {

/// Hosts that are alike.
struct HostGroup {
    std::vector<std::string> hosts;
    std::string devices;                   ///< of each: `8 × NVIDIA H100`
    std::vector<std::string> differences;  ///< its settings that are not the commonest kind's
    bool is_minority = false;              ///< another kind has more hosts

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
    std::vector<std::string> hosts;  ///< empty when it holds for the whole run

    static void fields(auto& self, auto&& visit) {
        visit("key", self.key);
        visit("value", self.value);
        visit("hosts", self.hosts);
    }
};

/// The commonest first. A setting that nearly every host has its own value of sets none apart.
std::vector<HostGroup> inventory_of(const RunRecord& record);

/// All facts but the notes, by key, and the commonest value first.
std::vector<Setting> settings_of(const RunRecord& record);

}  // namespace rollcall::reports
