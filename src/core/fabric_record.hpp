#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/records.hpp"

// The facts that `fabric_test` stores in addition to its experiments, and functions that read both.

namespace rollcall {

constexpr std::string_view fabric_test = "fabric";

/// A fact `fabric.setting.NAME` is shown in the header, as `tolerance 5%`.
constexpr const char* fabric_setting_prefix = "fabric.setting.";
/// A fact with this key is shown as a note just above the verdict.
constexpr const char* fabric_note_key = "fabric.note";

/// A host that the search has cleared (good) or found faulty (bad). Any other host has no status.
struct HostStatus {
    std::string host;  ///< as in `Rank::host`
    std::string node;  ///< Slurm's name for it; empty when that is `host`
    bool is_good = false;
    std::string reason;  ///< why a bad host should be drained, such as `rail 3 slow`

    const std::string& node_name() const { return node.empty() ? host : node; }
    bool operator==(const HostStatus&) const = default;
};

/// Stores the statuses as facts, and replaces any earlier ones.
void set_host_statuses(RunRecord& record, const std::vector<HostStatus>& statuses);
std::vector<HostStatus> host_statuses_in(const RunRecord& record);

/// Whether the fact is a result of the search, and not a setting.
bool is_search_result(const Fact& fact);

std::vector<std::span<const ExperimentRow>> rounds_of(std::span<const ExperimentRow> experiments);

/// The GB/s of the slower direction, which is what the search judges. 0 unless the experiment was measured.
double busbw_of(const ExperimentRow& experiment);

/// The mean over the experiments between hosts, or on a single host over those within it.
double average_busbw(const std::vector<ExperimentRow>& experiments);

/// The number of wrong elements. A corrupt experiment counts for at least one.
std::int64_t total_wrong(const std::vector<ExperimentRow>& experiments);

}  // namespace rollcall
