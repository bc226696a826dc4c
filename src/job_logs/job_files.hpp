#pragma once

#include <string>
#include <vector>

#include "job_logs/culprits/culprits.hpp"
#include "job_logs/messages/job_messages.hpp"
#include "job_logs/steps/job_steps.hpp"
#include "nccl_log/nccl_log.hpp"

namespace rollcall::job_logs {

enum class FileKind : std::uint8_t {
    other,       ///< nothing in it is known
    unreadable,  ///< it may be a log
    log,
    dump,
    trace,  ///< of PyTorch's profiler
};

struct JobFile {
    std::string path;
    FileKind kind = FileKind::other;
    std::string problem;  ///< why it could not be read to its end; a sentence that names it
};

/// What the files of one job say, apart from the calls in its dumps.
struct JobFiles {
    std::vector<JobFile> files;
    NcclLog nccl;
    std::uint64_t overlong_lines = 0;
    JobMessages messages;
    int least_ranks = 0;  ///< by the dumps
    std::optional<LogTime> last_call_time;
    std::vector<int> unreadable_dumps;  ///< the ranks that have only such dumps
};

/// Recognises each file by its content and reads it once, on several threads. Gives the dumps to `analyser`, and all
/// calls to `steps` unless that is null. The result does not depend on the order in which the threads end.
JobFiles read_job_files(const std::vector<std::string>& files, HangAnalyser& analyser, JobSteps* steps);

}  // namespace rollcall::job_logs
