#include "programs/replay/load/compute_load.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <set>

#include "control/exchange.hpp"
#include "core/fact_keys.hpp"
#include "core/stopwatch.hpp"
#include "core/text.hpp"
#include "programs/burn/collectives/collective_turns.hpp"
#include "programs/burn/process_load.hpp"
#include "ranks/assignment.hpp"
#include "runner/start_allowance.hpp"

namespace rollcall::replay {
namespace {

/// The largest product fits in this.
constexpr std::uint64_t max_load_bytes = 3 * GiB;
/// Before each period the products run alone for a moment, to show how much the step slows them down.
constexpr double max_seconds_alone = 0.25;

/// With only the overlap phase, each rank multiplies in the first type that it has.
burn::BurnOptions options_of_load(double duration_s) {
    return {.duration_s = std::max(duration_s, 1.0),
            .phases = {.compute = false, .memory = false, .collectives = false, .overlap = true}};
}

/// Half of the free memory stays free, because the libraries may still allocate during the step.
std::uint64_t bytes_for_load(const RunContext& context, const std::vector<Device*>& devices) {
    const std::vector<int> sharers = count_sharers(context.ranks());
    std::uint64_t bytes = max_load_bytes;
    for (std::size_t local = 0; local < devices.size(); ++local)
        bytes = std::min(bytes, devices[local]->memory().free_bytes / 2 / sharers[context.own_ranks[local].rank]);
    return std::max(bytes, burn::min_block_bytes);
}

/// The set-up and the telemetry already explain most ranks that had no load.
std::vector<Finding> findings_on_idle_ranks(const RunRecord& record) {
    std::set<int> idle;
    for (const Rank& rank : record.ranks) idle.insert(rank.rank);
    for (const BurnRow& row : record.burn_rows) {
        if (row.phase == BurnRow::overlap && row.operations > 0) idle.erase(row.rank);
    }
    const auto is_explanation = [](Verdict kind) { return kind == Verdict::incomplete || kind == Verdict::error; };
    if (idle.empty() || std::ranges::any_of(record.findings, is_explanation, &Finding::kind)) return {};
    return {{Verdict::incomplete, -1, "",
             fmt::format("no matrix products ran on {} {}, so the step was not tested under load. Run burn_test there "
                         "to see why.",
                         idle.size() == 1 ? "rank" : "ranks", fold_ranges({idle.begin(), idle.end()}))}};
}

}  // namespace

struct ComputeLoad::State {
    State(RunContext& run, std::vector<Device*> own_devices, double duration_s)
        : context(run), devices(std::move(own_devices)), options(options_of_load(duration_s)) {}

    RunContext& context;
    std::vector<Device*> devices;
    burn::BurnOptions options;
    burn::Collector collector{context};
    burn::ProcessLoad load{context, collector, options, context.own_ranks, devices};
    std::vector<kernels::ProductType> types;

    void add_facts(const std::vector<Fact>& facts) { context.recorder.add_facts(facts); }
};

void ComputeLoad::allow_concurrent_streams(Recorder& recorder) { burn::allow_concurrent_streams(recorder); }

ComputeLoad::ComputeLoad(RunContext& context, const std::vector<Device*>& devices, double duration_s) {
    context.progress.enter("loading the matrix library",
                           extra_start_timeouts * context.options.timeout_s + burn::Sampler::wait_limit_s);
    state_ = std::make_unique<State>(context, devices, duration_s);
    context.control.barrier();
}

ComputeLoad::~ComputeLoad() = default;

void ComputeLoad::prepare() {
    RunContext& context = state_->context;
    state_->options.max_memory_bytes = bytes_for_load(context, state_->devices);
    std::vector<burn::RankSetUp> set_ups = state_->load.allocate();
    // The load needs only one type, so the others that a device lacks get no note.
    for (burn::RankSetUp& set_up : set_ups) set_up.absent_types.clear();
    context.progress.enter("waiting for all processes to allocate the memory of the load");
    set_ups = gather_joined(context.control, set_ups);
    burn::SetUpReview review;
    if (context.control.is_process_0()) review = review_ranks(set_ups, state_->options, context.recorder.record());
    context.recorder.add(review.notes, review.findings);
    std::vector<burn::ShapeChoice> choices = broadcast(context.control, review.choices);
    state_->types = types_in(choices);

    const std::chrono::duration<double> unix_time = std::chrono::system_clock::now().time_since_epoch();
    state_->add_facts(review.facts);
    state_->add_facts({{"", replay_facts::load, choices.empty() ? "none" : list_of(burn::names_of(state_->types))},
                       {"", burn_started_key, fmt::format("{:.3f}", unix_time.count())}});
    state_->load.choose_shapes(choices);
}

void ComputeLoad::start(int period) {
    RunContext& context = state_->context;
    burn::ProcessLoad& load = state_->load;
    context.progress.enter("running the matrix products alone");
    for (const kernels::ProductType type : state_->types) {
        load.start({.phase = BurnRow::compute, .work = std::string(name_of(type)), .period = period});
        const double seconds = std::min(max_seconds_alone, state_->options.duration_s / 200);
        for (const Stopwatch clock; clock.elapsed_s() < seconds;) load.wait_briefly();
        load.finish();
    }
    context.progress.enter("starting the matrix products");
    load.start({.phase = BurnRow::overlap, .period = period});
    load.wait_until_work_is_queued();
    context.control.barrier();
}

bool ComputeLoad::must_end() {
    state_->load.stay_if_job_is_ending();
    state_->context.recorder.add_queued_findings();
    return state_->load.ranks_too_hot() > 0 || state_->load.has_stalled();
}

void ComputeLoad::stop() {
    state_->context.progress.enter("waiting for the last matrix products");
    state_->load.finish();
    state_->context.progress.enter("collecting the rates of the matrix products");
    state_->load.report();
}

void ComputeLoad::finish() {
    RunContext& context = state_->context;
    context.progress.enter("collecting the last telemetry", burn::Sampler::wait_limit_s);
    state_->load.stop_telemetry();
    state_->load.report();
    if (!context.control.is_process_0()) return;
    context.recorder.edit([&](const RunRecord& record) {
        const burn::TelemetryJudgement telemetry = state_->collector.telemetry_judge().finish(record);
        context.recorder.add(telemetry.notes, telemetry.findings);
        context.recorder.add({}, findings_on_idle_ranks(record));
    });
}

void ComputeLoad::send_last_telemetry() { state_->load.send_last_telemetry(); }

}  // namespace rollcall::replay
