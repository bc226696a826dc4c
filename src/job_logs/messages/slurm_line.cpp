#include "job_logs/messages/slurm_line.hpp"

#include "core/text.hpp"
#include "job_logs/messages/prefixed_line.hpp"
#include "nccl_log/nccl_line.hpp"

namespace rollcall::job_logs {

std::optional<SlurmMessage> parse_slurm_line(std::string_view line) {
    // `slurmstepd: error: *** STEP 12.0 ON node01 CANCELLED AT 2026-03-05T12:00:00 DUE TO TIME LIMIT ***`. That host is
    // only the job's first.
    if (const std::size_t at = line.find(" CANCELLED AT "); at != std::string_view::npos) {
        if (!mentions(line, "*** JOB ") && !mentions(line, "*** STEP ")) return std::nullopt;
        const std::string_view text = trim(line.substr(at, line.find('*', at) - at));
        return SlurmMessage{.text = std::string(text), .time = log_time_in(text)};
    }
    // `srun: error: node02: task 1: Out Of Memory`. Slurm's tasks need not be the job's ranks.
    const std::string_view text = trim(text_after(line, "srun: error: ").value_or(""));
    SlurmMessage message{.host = std::string(text.substr(0, text.find(':'))), .text = std::string(text)};
    if (text.starts_with("Node failure on ")) {
        message.host = word_after(text, " on ");
        message.kind = FailureKind::lost;
    } else if (mentions(text, ": task") && text.ends_with(": Out Of Memory")) {
        message.kind = FailureKind::out_of_memory;
    } else if (mentions(text, ": task") && (mentions(text, ": Segmentation fault") || mentions(text, ": Bus error"))) {
        message.kind = FailureKind::crash;
    }
    if (!message.kind || !could_name_a_host(message.host)) return std::nullopt;
    return message;
}

}  // namespace rollcall::job_logs
