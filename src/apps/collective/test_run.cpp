#include "collective/test_run.hpp"

#include <fmt/format.h>

#include "backends/mpi/mpi_backend.hpp"
#include "backends/nccl/nccl_backend.hpp"
#include "collective/recorder.hpp"
#include "collective/roster.hpp"
#include "core/errors.hpp"
#include "core/text.hpp"
#include "job/exchange.hpp"
#include "judge/limits.hpp"
#include "launch/relaunch.hpp"
#include "measure/memory_fit.hpp"

namespace rollcall {
namespace {

/// Every process goes through the same steps. Only the lead has a recorder.
class TestRun {
public:
    TestRun(Job& job, const Invocation& invocation)
        : job_(job), invocation_(invocation), options_(invocation.options) {}

    int run() {
        try {
            accept_arguments();
            if (take_roll() && make_plan() && open_backend()) sweep();
            return broadcast(job_, recorder_ ? exit_code(recorder_->finish()) : 0);
        } catch (const UsageError& error) {
            // Every process reaches the same refusal. A launcher may end them all when the first exits.
            if (job_.is_lead()) fmt::print(stderr, "error: {}\n", one_line(error.what()));
            job_.barrier();
            return usage_exit_code;
        } catch (const Alarm& alarm) {
            abandon(alarm.finding);
        } catch (const Failure& failure) {
            abandon(finding_for(failure));
        } catch (const std::exception& error) {
            abandon(finding_for(Failure(error.what())));
        }
    }

private:
    void accept_arguments() {
        std::string refusal = invocation_.refusal;
        try {
            if (job_.is_lead() && refusal.empty()) recorder_.emplace(invocation_);
        } catch (const UsageError& error) {
            refusal = error.what();
        }
        for (const std::string& other : job_.gather(refusal)) {
            if (refusal.empty()) refusal = other;
        }
        refusal = job_.broadcast(refusal);
        if (!refusal.empty()) throw UsageError(refusal);
        options_.meter.seed = broadcast(job_, options_.meter.seed);
    }

    bool take_roll() {
        own_task_ = survey_task(invocation_);
        tasks_ = gather(job_, own_task_);
        roster_ = broadcast(job_, job_.is_lead() ? make_roster(options_, tasks_) : Roster{});
        for (const Rank& rank : ranks()) {
            if (rank.process == job_.process()) own_ranks_.push_back(rank);
        }
        if (recorder_) recorder_->describe(roster_.backend, tasks_, ranks());
        tell(roster_.deal);
        return roster_.can_run();
    }

    bool make_plan() {
        const Platform platform{static_cast<int>(ranks().size()), roster_.backend == BackendKind::nccl,
                                roster_.lacks_fp8};
        plan_ = plan_sweep(options_.sweep, *invocation_.collective, platform);
        if (recorder_) recorder_->describe(plan_.range);
        tell(plan_);
        return !plan_.arithmetics.empty();
    }

    /// All must have their GPUs before any waits for the others inside NCCL.
    bool open_backend() {
        std::vector<Finding> failures;
        try {
            const int first = own_ranks_.front().rank;
            backend_ = roster_.backend == BackendKind::mpi
                           ? make_mpi_backend(first)
                           : make_nccl_backend(job_, {own_ranks_, plan_.ranks, shares_a_gpu()});
        } catch (const Failure& failure) {
            failures.push_back(finding_for(failure));
        }
        failures = gather_joined(job_, failures);
        if (recorder_) recorder_->find(failures);
        return broadcast(job_, failures.empty());
    }

    void sweep() {
        backend_->connect();
        const std::span<const std::uint64_t> sizes = sizes_that_fit();
        if (recorder_) recorder_->begin();
        if (!sizes.empty()) {
            Meter meter(job_, *backend_, own_ranks_, plan_.buffers_for(sizes.back()), options_.meter);
            for (const Arithmetic& arithmetic : plan_.arithmetics) {
                for (const int root : plan_.roots) {
                    for (const std::uint64_t bytes : sizes) measure(meter, {arithmetic, root, bytes});
                }
            }
        }
        if (recorder_) {
            const RunRecord& record = recorder_->record();
            recorder_->find(judge_limits(record.run, record.rows, sizes.size() == plan_.range.sizes.size()));
        }
        backend_->disconnect();
        job_.barrier();  // so that a failure in that is heard before the verdict
    }

    std::span<const std::uint64_t> sizes_that_fit() {
        std::vector<Memory> own;
        for (int local = 0; local < std::ssize(own_ranks_); ++local) own.push_back(backend_->memory(local));
        const std::vector<Memory> all = gather_joined(job_, own);
        const MemoryFit fit = job_.is_lead() ? fit_in_memory(plan_, ranks(), all) : MemoryFit{};
        tell(fit);
        return std::span(plan_.range.sizes).first(broadcast(job_, fit.sizes));
    }

    void measure(Meter& meter, const Point& point) {
        std::vector<Row> rows;
        std::vector<Finding> findings;
        for (const bool in_place : plan_.in_place) {
            const auto measurement = meter.measure(point, plan_.call(point, in_place));
            if (!measurement) continue;
            rows.push_back(measurement->row);
            if (measurement->mismatches.empty()) continue;
            const auto corrupt =
                judge_mismatches(rows.back(), measurement->mismatches, ranks(), repeat_command(point, in_place));
            findings.insert(findings.end(), corrupt.begin(), corrupt.end());
        }
        if (recorder_) recorder_->add(rows, findings);
    }

    std::string repeat_command(const Point& point, bool in_place) const {
        std::vector<std::string> words = relaunch_words(invocation_.environment, tasks_);
        words.push_back(invocation_.words.front());
        for (std::string& word : repeat_flags(options_, roster_.backend, point, in_place))
            words.push_back(std::move(word));
        return shell_line(words);
    }

    /// Ends the job with the back end as it is: tearing NCCL down after a failure can block.
    [[noreturn]] void abandon(const Finding& finding) {
        if (recorder_) {
            recorder_->find({finding});
            job_.abort(exit_code(recorder_->finish()));
        }
        if (!job_.is_lead()) job_.raise_alarm(finding);
        fmt::print("# Verdict: {}\n# Finding: {}\n", name_of(finding.kind), one_line(finding.text));
        std::fflush(stdout);
        job_.abort(exit_code(finding.kind));
    }

    Finding finding_for(const Failure& failure) const {
        const std::string who = failure.rank() >= 0 ? describe(Rank{failure.rank(), own_task_.host})
                                                    : fmt::format("process {} on {}", job_.process(), own_task_.host);
        return {Verdict::error, failure.rank(), own_task_.host, fmt::format("{}: {}", who, failure.what())};
    }

    bool shares_a_gpu() const {
        const std::vector<int> sharers = count_sharers(ranks());
        return std::ranges::any_of(own_ranks_, [&](const Rank& rank) { return sharers[rank.rank] > 1; });
    }

    /// Passes on what a decision has to say.
    template <class Decision>
    void tell(const Decision& decision) {
        if (!recorder_) return;
        recorder_->note(decision.notes);
        recorder_->find(decision.findings);
    }

    const std::vector<Rank>& ranks() const { return roster_.deal.ranks; }

    Job& job_;
    const Invocation& invocation_;
    TestOptions options_;
    std::optional<Recorder> recorder_;
    Task own_task_;
    std::vector<Task> tasks_;  ///< in the lead only
    Roster roster_;
    std::vector<Rank> own_ranks_;
    Plan plan_;
    std::unique_ptr<Backend> backend_;
};

}  // namespace

int run_test(Job& job, const Invocation& invocation) { return TestRun(job, invocation).run(); }

}  // namespace rollcall
