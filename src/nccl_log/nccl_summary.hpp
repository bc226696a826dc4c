#pragma once

#include "core/records.hpp"
#include "nccl_log/nccl_log.hpp"

// Formats the summary of a log as text or JSON. The text quotes the logs, so escape it before it is shown.

namespace rollcall {

using NcclCells = std::vector<std::vector<std::string>>;

/// `32 ranks on 4 hosts`.
std::string describe_ranks_and_hosts(const NcclLogSummary& summary);

/// For each property, returns a line for each of its values with the ranks that have it, the most common value first.
NcclCells fold_by_property(const NcclLogSummary& summary);

/// A heading, and a line for each rank.
NcclCells list_by_rank(const NcclLogSummary& summary);

/// A heading, and a line for each range of sizes in which NCCL made one choice. Empty if the logs show none.
std::vector<std::string> describe_logged_choices(const NcclLogSummary& summary);

/// A paragraph for each kind of error, with its likely cause and its commonest peers, and then the harmless
/// warnings. With `says_none`, it says so when there is no error.
std::vector<std::string> describe_errors(const NcclLogSummary& summary, bool says_none = true);

/// Returns ERROR for the ranks that created a different number of communicators, and INCOMPLETE where the logs do not
/// show the number.
std::vector<Finding> judge_communicator_count(const NcclLogSummary& summary, int expected);

/// Empty when the log does not show it.
std::string_view name_of(Nvls nvls);

/// The whole summary, with null for what the logs do not show. `findings` is null if nothing was judged.
std::string format_nccl_json(const NcclLogSummary& summary, const std::vector<Finding>* findings = nullptr);

}  // namespace rollcall
