#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/records.hpp"

// What a run of `fabric_test` keeps in its record beside the experiments, and how both are read back.

namespace rollcall {

constexpr std::string_view fabric_test = "fabric";

/// A fact `fabric.setting.NAME` is shown in the header, as `tolerance 5%`.
constexpr const char* fabric_setting_prefix = "fabric.setting.";
/// A fact with this key is shown just above the verdict: what was not covered, for one.
constexpr const char* fabric_note_key = "fabric.note";

/// A host that the search has cleared or blamed. Any other has no standing.
struct HostStatus {
    std::string host;  ///< as in `Rank::host`
    std::string node;  ///< Slurm's name for it; empty when that is `host`
    bool is_good = false;
    std::string reason;  ///< for draining a bad one: `rail 3 is slow`

    const std::string& node_name() const { return node.empty() ? host : node; }
    bool operator==(const HostStatus&) const = default;
};

/// Keeps them among the facts, in place of any earlier ones.
void set_host_statuses(RunRecord& record, const std::vector<HostStatus>& statuses);
std::vector<HostStatus> host_statuses_in(const RunRecord& record);

/// Whether it is something that the search found, and so no setting.
bool is_search_result(const Fact& fact);

std::vector<std::span<const ExperimentRow>> rounds_of(std::span<const ExperimentRow> experiments);

/// The slower direction's GB/s, which is what the search judges. 0 unless it was measured.
double busbw_of(const ExperimentRow& experiment);

/// Of the experiments between hosts; on a single host, of those within it.
double average_busbw(const std::vector<ExperimentRow>& experiments);

/// A corrupt experiment counts for at least one.
std::int64_t total_wrong(const std::vector<ExperimentRow>& experiments);

}  // namespace rollcall
