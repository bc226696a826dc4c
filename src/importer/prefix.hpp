#pragma once

#include <string>
#include <string_view>

namespace rollcall {

/// A line without the prefixes that launchers and log collectors add. The views point into that line.
struct BareLine {
    std::string_view text;  ///< keeps its own indent
    std::string stream;     ///< the same for all that one process printed, to stdout or stderr; empty with no label
    int task = -1;          ///< the launcher's number for the process; torchrun's may count within a host
    std::string_view host;  ///< from `node01: `, which pdsh writes; any first word with a colon looks the same
    std::string_view time;  ///< a time stamp that holds a date, as written
};

/// Takes off any run of `[1,0]<stdout>:` (mpirun), `0: ` (srun), `[0] ` (mpiexec), `[rank0]:` (torchrun), `node01: `
/// (pdsh), `[pod/a/b] ` (kubectl), `name | ` (docker compose), time stamps, and `main(), file.cu:12, ` (debug builds).
BareLine strip_prefixes(std::string_view line);

/// Whether `word` is a log level such as `INFO`, or names an output channel. One process prints under several.
bool is_log_level(std::string_view word);

/// Returns where the next of mpirun's tags starts in `text`, or npos. mpirun tags each piece of a line that was written
/// in pieces.
std::size_t find_output_tag(std::string_view text);

}  // namespace rollcall
