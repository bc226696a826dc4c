#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "core/algorithm_choice.hpp"
#include "tuning/rule.hpp"

// Writes tuning files, in the CSV format of NCCL's example tuner.

namespace rollcall {

/// Sizes at which `choice` is to replace NCCL's default. Both bounds are included.
struct TunedRange {
    std::uint64_t min_bytes = 0;
    std::uint64_t max_bytes = 0;
    AlgorithmChoice choice;  ///< with 0 channels to leave the number to NCCL
};

/// The result of tuning one collective on one number of nodes and ranks.
struct TunedCase {
    std::string collective;  ///< `all_reduce` or `allreduce`
    int nodes = 0;           ///< as NCCL counts them
    int ranks = 0;
    std::uint64_t min_bytes = 0;  ///< the sizes that were measured
    std::uint64_t max_bytes = 0;
    std::vector<TunedRange> ranges;        ///< empty if the default is best
    std::string comment;                   ///< a few words on when and with what it was measured; may be empty
    int pipelined_calls = 1;               ///< NCCL's numPipeOps
    int is_registered = 0;                 ///< NCCL's regBuff
    std::vector<AlgorithmChoice> corrupt;  ///< the combinations that gave wrong data, with 0 channels
};

/// `text`, with the lines of `tuned` in place of this case's earlier lines within the measured sizes. A line that
/// would apply a corrupt combination to this case, at any size, becomes a comment. All other lines stay.
/// Throws Failure if `text` is not a tuning file.
std::string merge_tuning(std::string_view text, const TunedCase& tuned);

/// Why `update_tuning_file` would fail, as a clause; empty if it would not. Call it before measuring.
std::string why_not_updatable(const std::filesystem::path& path);

/// Creates the file or merges into it, all at once. Several jobs may do so at the same time. Throws Failure.
/// Returns notes for the user, such as that a line for any number of ranks still applies to this case.
std::vector<std::string> update_tuning_file(const std::filesystem::path& path, const TunedCase& tuned);

}  // namespace rollcall
