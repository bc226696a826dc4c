#pragma once

#include <streambuf>
#include <utility>
#include <vector>

#include "importer/logged_run.hpp"
#include "importer/test_log.hpp"

namespace rollcall {

/// Gathers the runs in `-J` documents. A killed job leaves its document incomplete, and the rows before the break are
/// still read.
class JsonReader {
public:
    explicit JsonReader(LineCounts& unused) : unused_(unused) {}

    /// Reads the documents that `text` starts with, if any, and leaves the rest. `other_lines` is the number of lines
    /// that other readers have consumed.
    void read(std::streambuf& text, std::uint64_t other_lines);

    /// The number of newlines that it has read.
    std::uint64_t lines() const { return lines_; }

    std::vector<LoggedRun> finish() { return std::move(runs_); }

private:
    LineCounts& unused_;
    std::vector<LoggedRun> runs_;
    std::uint64_t lines_ = 0;
};

}  // namespace rollcall
