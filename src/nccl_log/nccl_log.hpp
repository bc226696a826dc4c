#pragma once

#include <istream>
#include <optional>

#include "nccl_log/logged_choices.hpp"
#include "nccl_log/nccl_causes.hpp"
#include "nccl_log/nccl_process.hpp"
#include "nccl_log/torn_lines.hpp"

namespace rollcall {

/// The process that wrote a line.
struct NcclWriter {
    std::string host;  ///< empty if only the rank is known
    int rank = -1;
    int pid = 0;  ///< 0 if it is not known

    auto operator<=>(const NcclWriter&) const = default;
};

/// The warnings of one kind that name one peer, or none.
struct NcclError {
    std::string kind;                  ///< the name of its cause, or else its text without numbers
    const NcclCause* cause = nullptr;  ///< null when it is not known
    std::string text;                  ///< the text of the first warning
    std::string peer;                  ///< an address
    std::string peer_host;             ///< the host with that address, if the logs show exactly one
    std::uint64_t count = 0;
    std::set<NcclWriter> writers;
};

struct NcclLogSummary {
    std::vector<NcclRank> ranks;    ///< by host, rank and pid
    std::vector<NcclError> errors;  ///< by their role, and then in order of appearance
    std::vector<NcclError> harmless;
    int world_size = 0;  ///< the size of the communicator that the ranks are numbered in; 0 if there is none
    std::map<std::string, std::set<std::string>> hosts_by_address;
    std::set<std::string> versions_without_host;
    std::uint64_t unlisted_errors = 0;  ///< past `NcclLog::max_errors`
    std::uint64_t overlong_lines = 0;
    std::vector<LoggedChoice> choices;
    std::uint64_t unlisted_choices = 0;  ///< lines past `ChoiceTally::max_entries`
};

/// Summarises the NCCL_DEBUG output of any number of processes. Its memory grows with the processes, not with the
/// lines.
class NcclLog {
public:
    static constexpr std::size_t max_errors = 20'000;

    /// Returns whether the line is NCCL's.
    bool take(std::string_view line);
    /// Returns how many of the lines are NCCL's. `name` is for messages.
    std::uint64_t read(std::istream& bytes, const std::string& name = "the log");

    /// Takes the warning that an exception quotes, as PyTorch's do after `Last error:`. It is listed only once if
    /// NCCL's own log has it too.
    void take_quoted_error(std::string_view text, const NcclWriter& writer);
    /// Adds a log that was read by itself, as if its lines came after this one's.
    void merge(NcclLog&& later);

    NcclLogSummary summary() const;

private:
    using Source = std::pair<std::size_t, int>;  ///< a process and a device

    struct ErrorCount {
        NcclError error;  ///< its count is of NCCL's own lines, and its writers are those that quote it
        std::set<Source> sources;
        std::uint64_t quotes = 0;
    };

    std::size_t process_of(const NcclLine& line);
    std::size_t process_named(std::string_view host, int pid);
    void take_line(const NcclLine& line);
    void take_warning(std::string_view text, std::string_view location, std::optional<Source> source);
    /// Null when there are too many. Then `lines` are counted as unlisted.
    ErrorCount* count_for(const NcclError& error, std::uint64_t lines);

    std::vector<NcclProcess> processes_;
    std::vector<WriterLines> lines_of_process_;
    std::map<std::pair<int, std::string>, std::size_t> process_by_pid_and_host_;
    std::vector<ErrorCount> error_counts_;
    std::map<std::pair<std::string, std::string>, std::size_t> index_by_kind_and_peer_;
    ChoiceTally choices_;
    ChoiceTally traced_choices_;  ///< all that NCCL before 2.20 logs; later versions repeat their INFO lines
    NcclLogSummary totals_;
};

/// `paths`, with each folder replaced by the files anywhere under it, and no file twice. Throws UsageError.
std::vector<std::string> log_files_in(const std::vector<std::string>& paths);

}  // namespace rollcall
