#include "programs/replay/replay_run.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "control/exchange.hpp"
#include "core/programs.hpp"
#include "core/replay_rows.hpp"
#include "measure/memory_fit.hpp"
#include "measure/retiming.hpp"
#include "programs/groups/group_communicators.hpp"
#include "programs/replay/judge/group_speed.hpp"
#include "programs/replay/load/compute_load.hpp"
#include "programs/replay/options.hpp"
#include "programs/replay/part_runner.hpp"
#include "programs/replay/period_tally.hpp"
#include "programs/replay/step_parts.hpp"
#include "programs/replay/survey.hpp"
#include "programs/replay/wrong_data.hpp"
#include "ranks/allocation.hpp"
#include "system/suspension.hpp"
#include "workload/workload_reader.hpp"

namespace rollcall::replay {
namespace {

/// Ten, but none is shorter than a second, and a long run has more. Every period has a row for each group.
double period_length_s(double duration_s) {
    constexpr double max_periods = 24;
    return std::clamp(std::min(duration_s / 10, 600.0), std::min(duration_s, std::max(duration_s / max_periods, 1.0)),
                      duration_s);
}

/// Every process takes the same steps. Only process 0 has the times, and decides when a period ends.
class ReplayRun final : public Test {
public:
    explicit ReplayRun(RunContext& context)
        : context_(context),
          control_(context.control),
          progress_(context.progress),
          recorder_(context.recorder),
          own_(context.options.own_as<ReplayOptions>()),
          order_{.warmups = context.options.measure.warmups, .counts_steps = true},
          communicator_set_(context),
          groups_(context, communicator_set_) {
        if (own_.has_load) ComputeLoad::allow_concurrent_streams(recorder_);
    }

    void read_files() override {
        text_ = workload::load_workload_text(own_.file);
        recorder_.add_facts({{"", replay_facts::workload, workload::parse_workload(text_, own_.file).name}});
        if (context_.options.baseline.file) baseline_.load(context_.options.baseline, replay_diagnostic.name);
        recorder_.add_facts(baseline_.facts());
    }

    void run() override {
        if (!context_.rank_map.can_run()) return;
        try {
            if (plan() && open()) {
                if (connect() && allocate()) replay();
                close();
            }
        } catch (const Failure&) {
            if (load_) load_->send_last_telemetry();
            throw;
        }
        communicator_set_.release();
    }

private:
    enum class Next : std::uint8_t { step, period, end };

    bool uses_nccl() const { return context_.rank_map.backend == BackendKind::nccl; }

    bool plan() {
        if (own_.uses_fresh_ids && !uses_nccl())
            throw UsageError("--create ids works only on GPUs, and this run is on the mpi back end. Leave it out.");
        progress_.enter("planning the step");
        const auto [file, text] = broadcast(control_, std::pair(own_.file, text_));
        plan_ = workload::plan_workload(workload::parse_workload(text, file), context_.ranks(), own_.changes);
        recorder_.add_facts({{"", replay_facts::digest, plan_.digest}, {"", replay_facts::layout, plan_.layout}});
        if (!own_.has_load) recorder_.add_facts({{"", replay_facts::load, "none"}});
        const std::vector<Finding> refusals = refuse_types(file);
        recorder_.add(plan_.notes, refusals);
        return refusals.empty();
    }

    std::vector<Finding> refuse_types(const std::string& file) const {
        for (const workload::CallKind& kind : plan_.kinds) {
            for (const Call& call : kind.calls) {
                if (call.op == ReduceOp::avg && kernels::average_is_always_zero(call.type, call.ranks)) {
                    throw UsageError(fmt::format(
                        "{}:{}: in {}, an average over {} ranks is always zero, so it cannot be verified. Use op: sum.",
                        file, kind.line, name_of(call.type), call.ranks));
                }
                if (!is_fp8(call.type) || context_.rank_map.lacks_fp8.empty()) continue;
                return {{Verdict::error, -1, "",
                         fmt::format("{}:{}: cannot run {}: {}. Give the call another type.", file, kind.line,
                                     name_of(call.type), context_.rank_map.lacks_fp8)}};
            }
        }
        return {};
    }

    bool open() {
        if (!groups_.open(plan_.partitions, own_.uses_fresh_ids)) return false;
        if (own_.has_load) load_.emplace(context_, communicator_set_.devices(), own_.duration_s);
        return true;
    }

    /// Returns whether every group has the right members.
    bool connect() {
        std::vector<Finding> findings;
        for (const GroupCommunicator& group : groups_.all()) {
            groups_.create(group);
            std::ranges::move(groups_.check_members(group), std::back_inserter(findings));
        }
        return share(findings);
    }

    bool allocate() {
        progress_.enter("preparing to synchronize the streams");
        if (control_.processes() > 1) groups_.all().front().communicator.prepare_alignment();
        progress_.enter("measuring the free memory");
        const std::vector<Memory> memory = gather_joined(control_, communicator_set_.own_memory());
        std::vector<Finding> findings;
        if (control_.is_process_0()) {
            parts_ = divide_step(plan_, memory_budgets(bytes_for_extra_slots(context_.ranks(), memory), uses_nccl()));
            findings = require_free_memory(parts_.bytes, context_.ranks(), memory,
                                           "Make the workload's largest call smaller, or all calls with --shrink.");
            tally_.emplace(plan_);
            wrong_data_.emplace(plan_, order_, context_.repeat_command());
        }
        if (!share(findings)) return false;
        parts_ = broadcast(control_, parts_);
        recorder_.add({note_on(parts_)}, {});
        recorder_.add_facts({{"", replay_parts_key, std::to_string(parts_.ends.size())}});

        progress_.enter("allocating buffers");
        std::vector<Communicator*> all;
        all.reserve(groups_.all().size());
        for (const GroupCommunicator& group : groups_.all()) all.push_back(&group.own_ranks());
        runner_ =
            std::make_unique<PartRunner>(plan_, all, parts_.bytes, context_.options.measure.seed, control_, progress_);
        progress_.set_wrong_data_source([watched = std::vector<const Communicator*>(all.begin(), all.end())] {
            return ranks_with_failed_verifications(watched);
        });
        return true;
    }

    void replay() {
        run_step();
        if (uses_nccl() && !communicator_set_.transport()->review(TransportMonitor::Stage::every_point_ran)) return;
        if (load_) load_->prepare();
        recorder_.begin();
        context_.share_record();

        progress_.set_stage(Position::testing);
        while (step_ < order_.warmups) run_step();
        clock_.emplace();
        int period = 0;
        while (run_period(period)) ++period;

        progress_.set_stage(Position::ending);
        if (load_) load_->finish();
        const std::vector<RankSurvey> surveys = survey();
        progress_.enter("judging the times");
        if (control_.is_process_0()) recorder_.edit([&](const RunRecord& record) { judge(record, surveys); });
        context_.share_record();
    }

    /// Returns whether another period follows.
    bool run_period(int period) {
        if (load_) load_->start(period);
        Next next = Next::step;
        while (next == Next::step) {
            run_step();
            next = agree_on_next();
        }
        if (load_) load_->stop();

        progress_.enter("storing the times");
        const std::string rows = control_.broadcast(tally_ ? encode(tally_->take_rows(period)) : "");
        if (recorder_.role() != Recorder::Role::follower)
            recorder_.add_period(decode<std::vector<ReplayRow>>(rows), next == Next::end);
        return next == Next::period;
    }

    Next agree_on_next() {
        progress_.enter("waiting for all ranks to finish the step");
        if (load_ && any_process(control_, load_->must_end())) return Next::end;
        if (own_.duration_s == 0)
            return step_ < order_.warmups + context_.options.measure.iterations ? Next::step : Next::end;

        const double now_s = broadcast(control_, clock_ ? clock_->elapsed_s() : 0);
        if (now_s >= own_.duration_s) return Next::end;
        const double period = std::floor(now_s / period_length_s(own_.duration_s));
        return std::exchange(periods_elapsed_, period) == period ? Next::step : Next::period;
    }

    void run_step() {
        const bool is_warm_up = step_ < order_.warmups;
        const std::vector<bool> is_timed =
            is_warm_up ? std::vector<bool>(plan_.step.size()) : calls_to_time(plan_, step_);
        Part part{step_, order_.describe(step_)};
        for (const int end : parts_.ends) {
            part.begin = std::exchange(part.end, end);
            if (is_warm_up) {
                run_part(part, is_timed);
                continue;
            }
            std::vector<PartResult> results;
            const bool is_valid = time_without_suspension(control_, [&] { results = run_part(part, is_timed); });
            if (!is_valid && !std::exchange(has_invalid_time_, true))
                recorder_.add({}, {suspended_too_often(part.step_name)});
            if (tally_) tally_->add_times(results);
        }
        if (tally_ && !is_warm_up) tally_->end_step();
        ++step_;
    }

    /// Reports wrong data at once. In process 0, returns every process's result.
    std::vector<PartResult> run_part(const Part& part, const std::vector<bool>& is_timed) {
        const PartResult own = runner_->run(part, is_timed);
        progress_.enter("collecting the results of " + part.step_name);
        std::vector<PartResult> results = gather(control_, own);
        if (tally_) tally_->add_wrong_data(results);
        share(wrong_data_ ? wrong_data_->judge(results) : std::vector<Finding>{});
        const std::int64_t calls = part.end - part.begin;
        recorder_.edit([&](RunRecord& record) { record.run.calls += {calls, calls}; });
        return results;
    }

    /// In process 0, returns one for each rank.
    std::vector<RankSurvey> survey() {
        constexpr double limit_s = 30;
        progress_.enter("looking for each GPU's clique", limit_s);
        return gather_joined(control_, survey_ranks(context_.own_ranks, context_.invocation.environment, limit_s));
    }

    /// `record` is the recorder's own, because that of a large job is too large to copy.
    void judge(const RunRecord& record, const std::vector<RankSurvey>& surveys) {
        // In host memory a call advances only while its process runs, so a rank that waits for a CPU looks slow.
        GroupJudgement speed =
            !uses_nccl() && processes_share_cpus(context_.processes)
                ? GroupJudgement{.notes = {"the speed of the groups was not compared, because ranks share CPUs."}}
                : judge_groups(record, context_.options.baseline.tolerance_percent, surroundings_of(plan_, surveys));
        const Baseline::Judgement against_baseline = baseline_.judge(record, speed.findings);
        std::ranges::copy(against_baseline.findings, std::back_inserter(speed.findings));
        recorder_.add_facts(speed.facts);
        recorder_.add_facts(against_baseline.facts);
        recorder_.add(speed.notes, speed.findings);
    }

    void close() {
        progress_.enter("ending the replay");
        progress_.set_wrong_data_source(nullptr);
        load_.reset();
        runner_.reset();
        groups_.close();
    }

    /// Records process 0's findings in every process, and returns whether there are none.
    bool share(const std::vector<Finding>& findings) {
        const std::vector<Finding> shared = broadcast(control_, findings);
        if (!shared.empty()) recorder_.add({}, shared);
        return shared.empty();
    }

    RunContext& context_;
    ControlPlane& control_;
    Progress& progress_;
    Recorder& recorder_;
    const ReplayOptions& own_;
    CallOrder order_;
    std::string text_;  ///< of the workload's file
    Baseline baseline_;
    workload::WorkloadPlan plan_;
    StepParts parts_;
    CommunicatorSet communicator_set_;
    GroupCommunicators groups_;
    std::optional<ComputeLoad> load_;
    std::unique_ptr<PartRunner> runner_;
    std::optional<PeriodTally> tally_;          ///< in process 0
    std::optional<WrongDataJudge> wrong_data_;  ///< in process 0
    std::optional<RunningTime> clock_;          ///< since the timed steps began
    std::int64_t step_ = 0;                     ///< the next one, counted with the warm-up steps
    double periods_elapsed_ = 0;
    bool has_invalid_time_ = false;
};

}  // namespace

std::unique_ptr<Test> make_replay_run(RunContext& context) { return std::make_unique<ReplayRun>(context); }

}  // namespace rollcall::replay
