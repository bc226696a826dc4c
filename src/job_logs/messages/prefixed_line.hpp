#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace rollcall::job_logs {

/// A larger number is not believed to be a rank.
constexpr int most_logged_ranks = 1 << 20;

/// A line, and what the prefixes of launchers and of PyTorch say about its writer. The views point into the line.
struct PrefixedLine {
    std::string_view whole;
    std::string_view text;  ///< after the prefixes that are known, with its indentation
    /// The label of srun, pdsh, mpirun or Ray. Lines with the same label come from one host.
    std::string_view label;
    std::string_view host;  ///< from pdsh's `node03: `
    int rank = -1;          ///< in the job, from PyTorch's `[rank3]:`
    int local_rank = -1;    ///< from torchrun's `[default3]:`
};

PrefixedLine split_prefixes(std::string_view line);

/// Whether it has only the characters of a host's name, and is more than a number.
bool could_name_a_host(std::string_view name);

/// Whether it is a name such as `ValueError` or `torch.OutOfMemoryError`.
bool is_exception_name(std::string_view name);

/// The integer that directly follows the first `marker` in `text`, or -1.
std::int64_t field_after(std::string_view text, std::string_view marker);

/// What follows the first `marker` in `text`, up to one of `stops`.
std::string_view word_after(std::string_view text, std::string_view marker, std::string_view stops = " ");

}  // namespace rollcall::job_logs
