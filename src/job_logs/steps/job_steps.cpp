#include "job_logs/steps/job_steps.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <mutex>
#include <optional>

#include "core/errors.hpp"
#include "job_logs/steps/logged_ranks.hpp"
#include "job_logs/steps/source_workload.hpp"
#include "job_logs/steps/torch_records.hpp"

namespace rollcall::job_logs {
namespace {

constexpr steps::Source trace_source{
    .name = "the Kineto traces",
    .longer_record = "Profile several steps with a schedule, and call the profiler's step() after each.",
    .has_overlap = true};
constexpr steps::Source dump_source{
    .name = "the Flight Recorder dumps",
    .longer_record =
        "Dump after three steps or more, with finished calls included and a TORCH_FR_BUFFER_SIZE that holds them."};
constexpr steps::Source log_source{
    .name = "the NCCL logs",
    .longer_record = "Log three steps or more with NCCL_DEBUG=INFO NCCL_DEBUG_SUBSYS=INIT,COLL.",
    .has_ops_and_roots = true};

steps::SourceWorkload workload_from_log(const std::vector<steps::LoggedRank>& ranks, std::uint64_t unknown_calls,
                                        const std::string& name) {
    if (ranks.empty())
        throw UsageError(
            fmt::format("there are calls, but no INIT lines to tell their groups. {}", log_source.longer_record));
    steps::NumberedRanks numbered = steps::number_logged_ranks(ranks);
    if (unknown_calls > 0)
        numbered.remarks.insert("Calls are left out on communicators that have no INIT line in the same file.");
    steps::RecordedSteps recorded;
    recorded.add_remarks(numbered.remarks);
    for (auto& [rank, step] : numbered.steps) recorded.add(rank, numbered.world_size, std::move(step));
    return steps::workload_from(recorded, log_source, name);
}

}  // namespace

struct LoggedCalls::State : steps::NcclCallReader {};

LoggedCalls::LoggedCalls() : state_(std::make_unique<State>()) {}
LoggedCalls::~LoggedCalls() = default;

void LoggedCalls::take(std::string_view line) { state_->take(line); }

struct JobSteps::State {
    void add(steps::RankRecord record, steps::RecordedSteps& to) {
        const int rank = record.rank;
        const int world_size = record.world_size;
        steps::RankStep step = steps::find_rank_step(std::move(record));
        const std::lock_guard lock(mutex);
        to.add(rank, world_size, std::move(step));
    }

    std::mutex mutex;
    steps::RecordedSteps traces;
    steps::RecordedSteps dumps;
    std::vector<steps::LoggedRank> logged_ranks;
    std::uint64_t logged_calls = 0;
    std::uint64_t unknown_calls = 0;
};

JobSteps::JobSteps() : state_(std::make_unique<State>()) {}
JobSteps::~JobSteps() = default;

void JobSteps::add(const RankDump& dump) {
    if (dump.rank >= 0) state_->add(steps::record_of_dump(dump), state_->dumps);
}

void JobSteps::add_kineto_trace(std::istream& bytes, const std::string& file) {
    state_->add(steps::read_kineto_trace(bytes, file), state_->traces);
}

void JobSteps::add(LoggedCalls& calls) {
    std::vector<steps::LoggedRank> ranks = calls.state_->finish();
    const std::lock_guard lock(state_->mutex);
    state_->unknown_calls += calls.state_->unknown_calls();
    for (steps::LoggedRank& rank : ranks) {
        state_->logged_calls += rank.step.recorded_calls;
        state_->logged_ranks.push_back(std::move(rank));
    }
    *calls.state_ = {};
}

workload::Workload JobSteps::workload(const std::string& name) const {
    std::optional<steps::SourceWorkload> chosen;
    std::vector<std::string> problems;
    const auto try_source = [&](const steps::Source& source, bool is_there, const auto& make) {
        if (!is_there || (chosen && chosen->is_certain)) return;
        try {
            steps::SourceWorkload made = make();
            if (!chosen || made.is_certain) chosen = std::move(made);
        } catch (const UsageError& error) {
            problems.push_back(fmt::format("In {}, {}", source.name, error.what()));
        }
    };
    try_source(trace_source, !state_->traces.steps().empty(),
               [&] { return workload_from(state_->traces, trace_source, name); });
    try_source(dump_source, !state_->dumps.steps().empty(),
               [&] { return workload_from(state_->dumps, dump_source, name); });
    try_source(log_source, state_->logged_calls + state_->unknown_calls > 0,
               [&] { return workload_from_log(state_->logged_ranks, state_->unknown_calls, name); });
    if (!chosen && problems.empty()) {
        throw UsageError(
            "no file records the job's calls, so there is no workload. Give Flight Recorder dumps, Kineto traces, "
            "or NCCL's log with NCCL_DEBUG=INFO NCCL_DEBUG_SUBSYS=INIT,COLL.");
    }
    if (!chosen)
        throw UsageError(fmt::format("the files show no step, so there is no workload. {}", fmt::join(problems, " ")));
    for (const std::string& problem : problems)
        chosen->workload.comments.push_back("Another source was not used. " + problem);
    return std::move(chosen->workload);
}

}  // namespace rollcall::job_logs
