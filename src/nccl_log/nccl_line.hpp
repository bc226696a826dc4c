#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace rollcall {

/// The levels of NCCL_DEBUG, from the least verbose.
enum class NcclLevel : std::uint8_t { none, version, warn, attention, info, trace };

/// The fields of `node02:4711:4790 [3] NCCL INFO text`. The views point into the line.
struct NcclLine {
    std::string_view host;
    int pid = 0;
    int thread = 0;
    int device = -1;  ///< the writing thread's current GPU
    NcclLevel level = NcclLevel::info;
    std::string_view text;
    std::string_view location;  ///< of a warning, as `transport/nvls.cc:244`
    std::string_view before;    ///< all that precedes the host
    /// a truncated NCCL line comes before it, so `host` may start with the end of that line
    bool follows_cut_line = false;
};

/// Any text may come before the host, such as a launcher's prefix, a time or part of a table. If several of NCCL's
/// lines are joined, it parses the last one, since the others may be truncated.
std::optional<NcclLine> parse_nccl_line(std::string_view line);

/// `2.21.5`, from text that holds `NCCL version 2.21.5+cuda12.4` or `RCCL version : 2.21.5-HEAD:1a2b`; else empty.
std::string_view nccl_version_in(std::string_view text);

/// What follows the first `marker` in `text`; nothing when there is none.
std::optional<std::string_view> text_after(std::string_view text, std::string_view marker);

/// The decimal number that directly follows the first `marker` in `text`.
std::optional<int> number_after(std::string_view text, std::string_view marker);

inline bool mentions(std::string_view text, std::string_view part) { return text.find(part) != std::string_view::npos; }

}  // namespace rollcall
