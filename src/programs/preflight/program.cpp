#include "programs/preflight/program.hpp"
#include "control/exchange.hpp"
#include "core/bytes.hpp"
#include "core/programs.hpp"
#include "core/vendor.hpp"
#include "programs/preflight/preflight.hpp"
#include "programs/preflight/probe_assignment.hpp"
#include "programs/preflight/probes.hpp"
#include "programs/sweep/sweep.hpp"
#include "ranks/nccl_settings.hpp"
#include "ranks/tuning_state.hpp"
#include "vendors/gpu_runtime.hpp"
#include "vendors/remote_memory.hpp"

namespace rollcall {
namespace {

using namespace preflight;

struct PreflightOptions {
    bool is_strict = false;
    bool runs_allreduce = true;
};

constexpr Flag strict_flag{"Limits", "--strict", "", "INCOMPLETE if any check could not run",
                           [](TestOptions& o, const std::string&) { o.own_as<PreflightOptions>().is_strict = true; }};

constexpr Flag checks_only_flag{
    "Launching", "--checks-only", "", "Leave out the allreduce, so that no GPU is opened",
    [](TestOptions& o, const std::string&) { o.own_as<PreflightOptions>().runs_allreduce = false; }};

TestOptions preflight_defaults() {
    TestOptions options{.own = PreflightOptions{}};
    options.sweep.sizes.min_bytes = KiB;
    options.sweep.sizes.max_bytes = MiB;
    options.sweep.sizes.step_factor = 32;
    options.measure.iterations = 2;
    return options;
}

Reading read_peers(int device, int visible_gpus) {
    if (visible_gpus < 2) return {.problem = "each process sees only its own GPU"};
    try {
        return {std::ssize(unreachable_peers(device, visible_gpus))};
    } catch (const Failure& failure) {
        return {.problem = failure.what()};
    }
}

/// Every process enters every phase, so that the watchdog can tell which process is blocked.
HostState read_host(const RunContext& context, const ProbeAssignment& assignment) {
    const Environment& environment = context.invocation.environment;
    HostState host{.gpus = assignment.gpus};
    context.progress.enter("reading /sys and /proc");
    host.limits = read_limits("/");
    for (GpuState& gpu : host.gpus) gpu.pcie = read_pci_attachment("/sys/bus/pci/devices/" + gpu.pci);
    if (assignment.reads_host) {
        host.system = read_system("/");
        host.system.interfaces = running_interfaces();
        host.system.expects_gpus = !gpu_evidence(environment).empty();
        host.system.remote_memory_problem = remote_memory_problem();
        host.settings = nccl_settings(environment);
    }

    context.progress.enter("looking for NCCL's plugins");
    if (assignment.reads_host && context.rank_map.backend == BackendKind::nccl)
        host.software = find_plugins(host.settings);
    context.progress.enter(fmt::format("asking {} about peer access", gpu_vendor.runtime));
    for (GpuState& gpu : host.gpus) gpu.unreachable_peers = read_peers(gpu.device, assignment.visible_gpus);
    context.progress.enter(fmt::format("asking {} about the GPUs", gpu_vendor.management_library));
    std::vector<std::string> addresses;
    std::ranges::transform(host.gpus, std::back_inserter(addresses), &GpuState::pci);
    const std::vector<GpuHealth> health = read_gpu_health(addresses);
    for (std::size_t i = 0; i < health.size(); ++i) host.gpus[i].health = health[i];
    return host;
}

void check_all_hosts(RunContext& context) {
    ControlPlane& control = context.control;
    context.progress.enter("assigning the checks to processes");
    const std::vector<ProbeAssignment> assignments =
        broadcast(control, assign_probes(context.processes, context.rank_map.assignment.ranks));
    const HostState own = read_host(context, assignments[control.process()]);

    context.progress.enter("gathering the checks");
    const std::vector<HostState> parts = gather(control, own);
    if (!control.is_process_0()) return;
    const PreflightResult outcome =
        judge_hosts(join_by_host(context.processes, parts), context.options.own_as<PreflightOptions>().is_strict);
    context.recorder.add_facts(outcome.facts);
    context.recorder.add({}, outcome.findings);
    if (context.rank_map.backend == BackendKind::nccl)
        context.recorder.add({}, tuning_findings(context.processes, tuning_problem_key));
}

class PreflightRun final : public Test {
public:
    explicit PreflightRun(RunContext& context) : context_(context), sweep_(context, collective_named("allreduce")) {}

    // The results of the checks are printed, and copied to the standbys, before any GPU is opened.
    void run() override {
        const bool runs_allreduce = context_.options.own_as<PreflightOptions>().runs_allreduce;
        if (!runs_allreduce) context_.recorder.add({"no data was sent or verified, because of --checks-only."}, {});
        const bool has_plan = runs_allreduce && sweep_.make_plan();
        check_all_hosts(context_);
        context_.recorder.begin();
        context_.share_record();
        if (has_plan) sweep_.run_plan();
    }

private:
    RunContext& context_;
    Sweep sweep_;
};

}  // namespace

Program preflight_program() {
    return {.test = std::string(preflight_diagnostic.name),
            .name = "preflight_test",
            .summary = std::string(preflight_diagnostic.summary),
            .epilogue =
                "Examples:\n"
                "  preflight_test\n"
                "  mpirun -hostfile hosts -npernode 1 --bind-to none preflight_test --strict\n"
                "  srun -N16 --gpus-per-node=8 preflight_test --expect-ranks 128\n",
            .flags = {test_flag("--backend"), test_flag("--share-gpus"), test_flag("--expect-ranks"),
                      test_flag("--launcher"), test_flag("--rendezvous"), test_flag("--timeout"),
                      test_flag("--start-timeout"), checks_only_flag, strict_flag, test_flag("--results"),
                      test_flag("--tag")},
            .defaults = preflight_defaults(),
            .make_test = [](RunContext& context) { return std::make_unique<PreflightRun>(context); }};
}

}  // namespace rollcall
