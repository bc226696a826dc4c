#include "programs/burn/burn_run.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <chrono>
#include <utility>

#include "control/exchange.hpp"
#include "core/fact_keys.hpp"
#include "core/programs.hpp"
#include "measure/retiming.hpp"
#include "programs/burn/block.hpp"
#include "programs/burn/collectives/collective_turns.hpp"
#include "programs/burn/process_load.hpp"
#include "programs/burn/progress_line.hpp"
#include "programs/burn/telemetry/busy_gpus.hpp"
#include "runner/start_allowance.hpp"
#include "system/suspension.hpp"

namespace rollcall::burn {
namespace {

/// Every process takes the same steps. Process 0 decides on each turn.
class BurnRun final : public Test {
public:
    explicit BurnRun(RunContext& context)
        : context_(context),
          control_(context.control),
          progress_(context.progress),
          recorder_(context.recorder),
          options_(context.options.own_as<BurnOptions>()),
          communicators_(context),
          collector_(context),
          progress_line_(context, collector_, options_.duration_s) {
        // The GPU driver reads its settings when the runner first looks for GPUs, which is before `run`.
        if (options_.phases.overlap) allow_concurrent_streams(recorder_);
        if (options_.allows_slow_start) progress_.allow_slow_start();
    }

    void read_files() override {
        if (context_.options.baseline.file) baseline_.load(context_.options.baseline, burn_diagnostic.name);
        recorder_.add_facts(baseline_.facts());
        recorder_.add_facts({{"", burn_duration_key, fmt::to_string(options_.duration_s)},
                             {"", burn_phases_key, fmt::to_string(fmt::join(names_of(options_.phases), ","))}});
    }

    void run() override {
        if (!context_.rank_map.can_run()) return;
        try {
            if (open(ranks_on_free_gpus())) test();
        } catch (const Failure&) {
            if (load_) load_->send_last_telemetry();
            throw;
        }
        close();
    }

private:
    void test() {
        connect();
        std::vector<ShapeChoice> choices = allocate();
        begin_load();
        load_->choose_shapes(choices);
        progress_.set_stage(Position::testing);

        Schedule schedule(options_.duration_s, options_.phases, types_in(choices));
        while (const std::optional<Turn> turn = agree_on_next_turn(schedule))
            turn->has_collectives() ? run_with_collectives(*turn) : run_alone(*turn);

        progress_.set_stage(Position::ending);
        progress_.enter("collecting the last results", Sampler::wait_limit_s);
        load_->stop_telemetry();
        load_->report();
        if (control_.is_process_0()) recorder_.edit([&](const RunRecord& record) { judge(record); });
        context_.share_record();
    }

    /// This process's ranks, without those whose GPU another process uses.
    std::vector<Rank> ranks_on_free_gpus() {
        progress_.enter("looking for other processes on the GPUs", other_users_wait_limit_s);
        const std::vector<std::string> users = find_other_users(context_.ranks(), control_.process());
        std::vector<Rank> free_ranks;
        std::vector<Finding> refusals;
        for (std::size_t local = 0; local < users.size(); ++local) {
            const Rank& rank = context_.own_ranks[local];
            if (users[local].empty()) {
                free_ranks.push_back(rank);
            } else {
                refusals.push_back(busy_gpu_finding(recorder_.record(), rank.rank, users[local]));
            }
        }
        refusals = gather_joined(control_, refusals);
        recorder_.add({}, refusals);
        has_collectives_ = options_.phases.collectives;
        if (broadcast(control_, !refusals.empty())) leave_out_collectives("are not tested");
        return free_ranks;
    }

    void leave_out_collectives(std::string_view state) {
        if (std::exchange(has_collectives_, false))
            recorder_.add({fmt::format("the collectives {}, because they need every GPU.", state)}, {});
    }

    bool open(const std::vector<Rank>& own_ranks) {
        const Method& method = context_.options.sweep.method;
        if (has_collectives_) {
            ProcessCommunicator* const world = communicators_.open(context_.ranks(), method);
            if (world == nullptr) return false;
            collectives_.emplace(context_, communicators_, *world);
        } else if (!communicators_.open_devices(own_ranks, method)) {
            return false;
        }
        progress_.enter("loading the matrix library",
                        extra_start_timeouts * context_.options.timeout_s + Sampler::wait_limit_s);
        load_.emplace(context_, collector_, options_, own_ranks, communicators_.devices());
        control_.barrier();
        return true;
    }

    void connect() {
        if (!has_collectives_) return;
        has_collectives_ = collectives_->set_up(options_.phases.overlap);
        if (options_.phases_were_named && context_.ranks().size() == 1) {
            recorder_.add({}, {{Verdict::incomplete, -1, "",
                                "--phases asks for collectives, but the job has only one rank. Start more ranks, or "
                                "leave collectives and overlap out."}});
        }
    }

    /// The percentage is of the smallest memory, so that all ranks can do the same work.
    void resolve_max_memory() {
        progress_.enter("measuring the memory");
        const std::vector<Memory> all = gather_joined(control_, communicators_.own_memory());
        const std::uint64_t total_bytes = broadcast(
            control_, all.empty() ? std::uint64_t{0} : std::ranges::min(all, {}, &Memory::total_bytes).total_bytes);
        const double bytes = static_cast<double>(total_bytes) * options_.max_memory_percent / 100;
        context_.options.own_as<BurnOptions>().max_memory_bytes =
            std::max(static_cast<std::uint64_t>(bytes), min_block_bytes);
    }

    /// Returns the first shape of each model and type.
    std::vector<ShapeChoice> allocate() {
        if (options_.max_memory_percent > 0) resolve_max_memory();
        std::vector<RankSetUp> set_ups = load_->allocate();
        progress_.enter("waiting for all processes to allocate their memory");
        set_ups = gather_joined(control_, set_ups);
        const RunRecord record = recorder_.record();
        SetUpReview review = control_.is_process_0() ? review_set_up(set_ups, options_, record) : SetUpReview{};
        for (ShapeChoice& choice : review.choices)
            choice.baseline_shape = baseline_.shape_of(record, choice.model, name_of(choice.type));
        recorder_.add_facts(review.facts);
        recorder_.add(review.notes, review.findings);
        return broadcast(control_, review.choices);
    }

    void begin_load() {
        const std::chrono::duration<double> unix_time = std::chrono::system_clock::now().time_since_epoch();
        recorder_.add_facts({{"", burn_started_key, fmt::format("{:.3f}", unix_time.count())}});
        recorder_.begin();
        context_.share_record();
        clock_.emplace();
    }

    std::optional<Turn> agree_on_next_turn(Schedule& schedule) {
        progress_.enter("waiting for all ranks to finish their work");
        std::size_t ranks = 0;
        std::size_t too_hot = 0;
        for (const auto& [own_ranks, own_too_hot] :
             gather(control_, std::pair(load_->ranks(), load_->ranks_too_hot()))) {
            ranks += own_ranks;
            too_hot += own_too_hot;
        }
        if (too_hot > 0) leave_out_collectives("were not tested after a GPU became too hot");
        if (!has_collectives_) schedule.leave_out_collectives();
        const std::optional<Turn> next = too_hot < ranks ? schedule.next(clock_->elapsed_s()) : std::nullopt;
        const Turn turn = broadcast(control_, next.value_or(Turn{}));
        return turn.phase.empty() ? std::nullopt : std::optional(turn);
    }

    // The results of the last turn are collected while the load of this one runs.
    void run_alone(const Turn& turn) {
        progress_.enter("running " + describe(turn), turn.seconds);
        const double end_s = clock_->elapsed_s() + turn.seconds;
        load_->start(turn);
        load_->report();
        while (clock_->elapsed_s() < end_s) {
            progress_line_.update(turn, clock_->elapsed_s());
            load_->wait_briefly();
        }
        load_->finish();
    }

    void run_with_collectives(const Turn& turn) {
        const double end_s = clock_->elapsed_s() + turn.seconds;
        progress_.enter("collecting the results so far");
        load_->report();
        TurnControl control = control_for(turn);
        if (turn.phase == BurnRow::collectives) load_->start(turn);
        for (std::size_t collective = 0; collective < CollectiveTurns::count(); ++collective) {
            const double start_s = clock_->elapsed_s();
            control.seconds = (end_s - start_s) / static_cast<double>(CollectiveTurns::count() - collective);
            TurnResult result = collectives_->run_turn(collective, control);
            result.row.period = turn.period;
            result.row.seconds = clock_->elapsed_s() - start_s;
            for (std::size_t local = 0; local < result.ranks.size(); ++local)
                load_->add_calls(local, result.row, result.ranks[local]);
            if (any_process(control_, load_->ranks_too_hot() > 0)) return;
        }
    }

    TurnControl control_for(const Turn& turn) {
        TurnControl control{.must_end = [this, turn] {
            load_->stay_if_job_is_ending();
            progress_line_.update(turn, clock_->elapsed_s());
            return load_->ranks_too_hot() > 0 || load_->has_stalled();
        }};
        if (turn.phase != BurnRow::overlap) return control;
        control.start_load = [this, turn] { load_->start(turn); };
        control.stop_load = [this] { load_->finish(); };
        control.needs_more = [this] { return !load_->has_done_enough(); };
        return control;
    }

    /// `record` is the recorder's own, because that of a large job is too large to copy.
    void judge(const RunRecord& record) {
        SpeedJudgement speed = judge_speed(record, options_.limits);
        const Baseline::Judgement against_baseline = baseline_.judge(record, speed.findings);
        std::ranges::copy(against_baseline.findings, std::back_inserter(speed.findings));
        recorder_.add_facts(against_baseline.facts);
        recorder_.add(speed.notes, speed.findings);

        const TelemetryJudgement telemetry = collector_.telemetry_judge().finish(record);
        recorder_.add(telemetry.notes, telemetry.findings);
    }

    void close() {
        if (collectives_) collectives_->close();
        progress_.enter("ending the load");
        collectives_.reset();
        load_.reset();
        communicators_.release();
    }

    RunContext& context_;
    ControlPlane& control_;
    Progress& progress_;
    Recorder& recorder_;
    const BurnOptions& options_;
    Baseline baseline_;
    CommunicatorSet communicators_;
    Collector collector_;
    ProgressLine progress_line_;
    std::optional<CollectiveTurns> collectives_;
    bool has_collectives_ = false;
    std::optional<ProcessLoad> load_;
    std::optional<RunningTime> clock_;  ///< since the load began
};

}  // namespace

std::unique_ptr<Test> make_burn_run(RunContext& context) { return std::make_unique<BurnRun>(context); }

}  // namespace rollcall::burn
