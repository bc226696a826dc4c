#include "programs/sweep/sweep.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <any>
#include <set>
#include <utility>

#include "control/exchange.hpp"
#include "core/diagnosis.hpp"
#include "core/text.hpp"
#include "judge/bimodal_times.hpp"
#include "judge/host_groups.hpp"
#include "judge/limits.hpp"
#include "judge/slow_groups.hpp"
#include "measure/memory_fit.hpp"
#include "programs/sweep/sweep_loop.hpp"
#include "ranks/nccl_settings.hpp"
#include "runner/start_allowance.hpp"

namespace rollcall {
namespace {

/// Empty unless `--group-hosts` was given, and the run has measured links.
std::vector<GroupComparison> compared_groups(const RunContext& context, const std::vector<Row>& rows) {
    if (context.options.group_hosts == 0 || rows.empty() || context.shares_a_gpu(context.ranks())) return {};
    return compare_host_groups(rows, context.ranks(),
                               context.options.group_tolerance.value_or(default_group_tolerance(context.ranks())));
}

/// Empty if NCCL chooses an algorithm for this run's calls.
std::string why_nothing_is_chosen(const RunContext& context, const Collective& collective) {
    constexpr Routine with_algorithms[] = {Routine::allreduce, Routine::allgather, Routine::reducescatter,
                                           Routine::broadcast, Routine::reduce};
    if (context.rank_map.backend != BackendKind::nccl) return "the mpi back end does not use NCCL";
    if (std::ranges::count(with_algorithms, collective.routine) == 0)
        return fmt::format("{} is made of sends and receives, which have none", collective.name);
    return context.ranks().size() == 1 ? "a call on one rank has none" : "";
}

}  // namespace

Sweep::Sweep(RunContext& context, const Collective& collective)
    : context_(context), collective_(collective), communicator_set_(context) {
    if (const auto* const tune = std::any_cast<TuneOptions>(&context.options.own))
        tuning_.emplace(context, collective, *tune);
}

void Sweep::read_files() {
    if (tuning_) tuning_->check_arguments();
    baseline_.load(context_.options.baseline, collective_.name);
    context_.recorder.add_facts(baseline_.facts());
    Traffic& traffic = context_.options.sweep.traffic;
    if (context_.options.matrix_file)
        traffic.matrix = read_traffic_matrix(*context_.options.matrix_file, traffic.scale);
}

void Sweep::run() {
    if (make_plan()) run_plan();
}

bool Sweep::make_plan() {
    if (!context_.rank_map.can_run()) return false;
    if (tuning_) tuning_->install();
    context_.options.sweep.traffic = broadcast(context_.control, context_.options.sweep.traffic);
    const bool uses_nccl = context_.rank_map.backend == BackendKind::nccl;
    plan_ = plan_sweep(context_.options.sweep, collective_,
                       {static_cast<int>(context_.ranks().size()), uses_nccl, context_.rank_map.lacks_fp8,
                        groups_of(context_.ranks())});
    context_.recorder.edit([&](RunRecord& record) {
        record.run.min_bytes = plan_.range.min_bytes;
        record.run.max_bytes = plan_.range.max_bytes;
        record.run.step_bytes = plan_.range.step_bytes;
        record.run.step_factor = plan_.range.step_factor;
    });
    context_.recorder.add(plan_.notes, plan_.findings);
    return !plan_.types_and_ops.empty();
}

void Sweep::run_plan() {
    communicator_ = communicator_set_.open(context_.ranks(), plan_.method);
    if (communicator_ != nullptr) {
        prepare_observation();
        connect();
        const auto [fitting_sizes, capacity] = fit_sizes();
        const bool completed = measure_sizes(std::span(plan_.range.sizes).first(fitting_sizes), capacity);
        if (context_.control.is_process_0()) judge_speed(completed && fitting_sizes == plan_.range.sizes.size());
        context_.share_record();
        disconnect();
    }
    communicator_set_.release();
}

void Sweep::prepare_observation() {
    const auto note = [&](const std::string& reason) {
        context_.recorder.add({fmt::format("NCCL's algorithm is not recorded: {}.", reason)}, {});
    };
    // Where the command itself rules the algorithm out, only a user who asked for it needs to be told.
    if (const std::string reason = why_nothing_is_chosen(context_, collective_); !reason.empty()) {
        if (plan_.method.shows_algorithm) note(reason);
        return;
    }
    const MeasureOptions& options = context_.options.measure;
    if (plan_.method.shows_algorithm && options.warmups == 0 && !verification_shows_choice(plan_.method, options))
        note("only untimed calls are observed, and with -w 0 none is made like the timed ones. Give -w 1");

    context_.progress.enter("looking for a profiler plugin");
    const std::vector<std::string> reasons = gather(
        context_.control, communicator_->prepare_observation(all_nccl_settings(context_.invocation.environment)));
    const auto first = std::ranges::find_if_not(reasons, &std::string::empty);
    if (first == reasons.end()) return;
    const bool is_everywhere = std::ranges::count(reasons, *first) == std::ssize(reasons);
    note(is_everywhere ? *first : fmt::format("on {}, {}", context_.processes[first - reasons.begin()].host, *first));
}

void Sweep::connect() {
    memory_ = communicator_set_.own_memory();
    context_.progress.enter("creating the communicator", extra_start_timeouts * context_.options.timeout_s);
    communicator_->connect();
    communicator_->prepare_alignment();
    record_memory_growth(&MemoryUse::init_bytes);
    if (auto* const transport = communicator_set_.transport()) transport->review(TransportMonitor::Stage::connected);
}

void Sweep::disconnect() {
    context_.progress.enter("closing the communicator");
    communicator_->disconnect();
}

void Sweep::record_memory_growth(std::uint64_t MemoryUse::*stage) {
    context_.progress.enter("measuring the memory in use");
    const std::vector<Memory> before = std::exchange(memory_, communicator_set_.own_memory());
    std::uint64_t most = largest_growth(before, memory_);
    for (const std::uint64_t other : gather(context_.control, most)) most = std::max(most, other);
    context_.recorder.edit([&](RunRecord& record) { record.run.memory.*stage = most; });
}

std::pair<std::size_t, BufferBytes> Sweep::fit_sizes() {
    context_.progress.enter("measuring the free memory");
    const std::vector<Memory> all = gather_joined(context_.control, communicator_set_.own_memory());
    const MemoryFit fit = context_.control.is_process_0()
                              ? fit_in_memory(plan_, context_.options.measure, context_.ranks(), all)
                              : MemoryFit{};
    context_.recorder.add(fit.notes, fit.findings);
    context_.share_record();
    return broadcast(context_.control, std::pair(fit.sizes, fit.capacity));
}

bool Sweep::measure_sizes(std::span<const std::uint64_t> sizes, const BufferBytes& capacity) {
    if (sizes.empty()) return true;
    context_.progress.enter("allocating buffers");
    RowRunner row_runner(context_.control, communicator_set_.team(), context_.progress, *communicator_, plan_,
                         groups_of(context_.ranks()), capacity, context_.options.measure);
    register_buffers(row_runner);
    record_memory_growth(&MemoryUse::buffer_bytes);
    context_.share_record();
    context_.recorder.begin();

    SweepLoop loop(context_, row_runner, communicator_set_.transport(), plan_, relaunch_argv());
    context_.progress.set_stage(Position::testing);
    const bool completed = loop.run(sizes);
    if (tuning_ && completed) tuning_->run(row_runner, plan_, sizes);
    context_.progress.set_stage(Position::ending);
    record_memory_growth(&MemoryUse::collective_bytes);
    return completed;
}

void Sweep::register_buffers(RowRunner& row_runner) {
    if (plan_.method.registration == 0) return;
    context_.progress.enter("registering the buffers");
    const bool is_ruled_out = plan_.method.registration == Method::symmetric_windows &&
                              communicator_set_.transport() != nullptr &&
                              communicator_set_.transport()->rules_out_windows();
    const std::vector<bool> accepted = gather(context_.control, row_runner.register_buffers() && !is_ruled_out);
    std::set<std::string> hosts;
    for (std::size_t process = 0; process < accepted.size(); ++process) {
        if (!accepted[process]) hosts.insert(context_.processes[process].host);
    }
    if (hosts.empty()) return;
    context_.recorder.add(
        {}, {{.kind = Verdict::incomplete,
              .host = hosts.size() == 1 ? *hosts.begin() : "",
              .text = fmt::format(
                  "{}: NCCL declined to register the buffers, so -R {} was not tested. Check NCCL_LOCAL_REGISTER, "
                  "NCCL_WIN_ENABLE and NCCL_CUMEM_ENABLE. If the hardware does not support it, leave the flag out.",
                  list_of({hosts.begin(), hosts.end()}), plan_.method.registration),
              .diagnosis = setup_problem("NCCL did not register the buffers", "check NCCL's settings")}});
}

void Sweep::judge_speed(bool largest_ran) {
    const RunRecord record = context_.recorder.record();
    std::vector<Finding> findings =
        judge_limits(record.run, record.rows, largest_ran, context_.shares_a_gpu(context_.ranks()), context_.ranks());
    const Baseline::Judgement against_baseline = baseline_.judge(record, findings);
    std::ranges::copy(against_baseline.findings, std::back_inserter(findings));
    context_.recorder.add_facts(against_baseline.facts);

    const std::vector<GroupComparison> groups = compared_groups(context_, record.rows);
    // A healthy host is slower too if its job has too few CPUs, or in host memory if it has another kind of CPU.
    const std::vector<Finding> slow_groups = slow_group_findings(
        groups, context_.rank_map.backend == BackendKind::nccl && context_.rank_map.slow_hint.empty());
    std::ranges::copy(slow_groups, std::back_inserter(findings));
    // A baseline and NCCL_TESTS_MIN_BW may find the whole job slow, which clears no group.
    if (!groups.empty() && against_baseline.findings.empty() && record.run.min_average_busbw < 0) {
        const std::vector<Fact> facts = slow_group_facts(record, groups);
        context_.recorder.add_facts(facts);
    }

    for (Finding& finding : findings) {
        if (finding.kind == Verdict::slow && !context_.rank_map.slow_hint.empty())
            finding.text += " A possible cause, on " + context_.rank_map.slow_hint;
    }
    context_.recorder.add(
        {peerless_groups_note(groups), slow_groups.empty() ? slow_groups_note(record.rows, context_.ranks()) : "",
         bimodal_times_note(record.rows, context_.ranks(), plan_.method.skipped_iterations)},
        findings);
}

std::vector<std::string> Sweep::relaunch_argv() const {
    std::vector<std::string> argv = context_.relaunch_argv();
    // A diagnostic does not accept the flags that repeat a row, so the command names the collective's own program.
    if (!argv.empty() && context_.invocation.program.test != collective_.name)
        argv.back() = std::filesystem::path(argv.back()).replace_filename(fmt::format("{}_test", collective_.name));
    return argv;
}

}  // namespace rollcall
