#pragma once

#include "core/records.hpp"
#include "nccl_log/nccl_log.hpp"

// A digest, for people and for programs. The text holds what the logs held: escape it before it is shown.

namespace rollcall {

using NcclCells = std::vector<std::vector<std::string>>;

/// `32 ranks on 4 hosts`.
std::string describe_ranks_and_hosts(const NcclLogSummary& summary);

/// For each subject, a line for each of its values with who has it, the commonest first.
NcclCells fold_by_property(const NcclLogSummary& summary);

/// A heading, and a line for each rank.
NcclCells list_by_rank(const NcclLogSummary& summary);

/// A paragraph for each kind of error, with its likely cause and its commonest peers.
std::vector<std::string> describe_errors(const NcclLogSummary& summary);

/// ERROR for the ranks that created another number of communicators, and INCOMPLETE where the logs cannot tell.
std::vector<Finding> judge_communicator_count(const NcclLogSummary& summary, int expected);

/// Empty when the log does not show it.
std::string_view name_of(Nvls nvls);

/// All of it, with null for what the logs do not show. `findings` is null where nothing was judged.
std::string format_nccl_json(const NcclLogSummary& summary, const std::vector<Finding>* findings = nullptr);

}  // namespace rollcall
