#pragma once

#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "core/records.hpp"

namespace rollcall {

struct RunHost {
    std::string_view name;
    std::string_view node;  ///< its name in the host list or in Slurm, or else `name`
    std::vector<const Rank*> ranks;
};

/// The hosts that have ranks, in their order, and then those that the run was only meant for. It points into the
/// record.
class RunHosts {
public:
    explicit RunHosts(const RunRecord& record);

    const std::vector<RunHost>& all() const { return hosts_; }
    /// By either of its names. Null if there is no such host.
    const RunHost* find(std::string_view name) const;
    std::size_t index_of(const RunHost& host) const { return &host - hosts_.data(); }

private:
    RunHost& add(std::string_view name);

    std::vector<RunHost> hosts_;
    std::unordered_map<std::string_view, std::size_t> indexes_;
};

}  // namespace rollcall
