#pragma once

#include <deque>
#include <map>
#include <string>
#include <vector>

#include "importer/interleaved_lines.hpp"
#include "importer/open_runs.hpp"
#include "importer/prefix.hpp"
#include "importer/prefix_finder.hpp"
#include "importer/test_log.hpp"

namespace rollcall {

/// Gathers the runs in the text that nccl-tests, rccl-tests and Rollcall print.
class TableReader {
public:
    explicit TableReader(LineCounts& counts) : counts_(counts) {}

    void read(std::string_view line, std::uint64_t number);

    /// In the order that they began.
    std::vector<LoggedRun> finish();

private:
    void read_found(const FoundLine& found);
    void note_other_line(std::string_view whole);

    // These return whether they could use their text.
    bool read_piece();
    bool read_comment(std::string_view text);
    bool read_rank(std::string_view text);
    bool read_titles(std::string_view text);
    bool read_footer(std::string_view text);
    bool read_ending(std::string_view text);
    bool read_interleaved_line(const InterleavedLine& interleaved);
    bool read_later_failure(const InterleavedLine& interleaved);
    bool read_cells(std::string_view text);
    bool add_rows(const std::vector<Row>& rows);

    OpenRun& begin_run();
    OpenRun& run_reaching(TablePart part);
    OpenRun* run_on(std::string_view host);
    RunStream& stream();
    void note_unread_row(const RunStream& stream, std::uint64_t number);
    void drop_pending(RunStream& stream);
    /// Like `drop_pending`, for a row that more of the table follows. Such a row is unreadable, not truncated.
    void drop_unread_row(RunStream& stream);

    LineCounts& counts_;
    PrefixFinder prefixes_;
    std::deque<OpenRun> runs_;
    std::map<std::string, RunStream> streams_;
    RunStream no_stream_;
    HostNames hosts_;
    BareLine line_;
    std::uint64_t number_ = 0;
    bool was_nccl_log_ = false;
    std::string last_other_line_;    ///< since the last line that was used
    std::string early_setup_error_;  ///< for the next run to begin
};

}  // namespace rollcall
