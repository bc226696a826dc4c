#include "runner/options.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/bytes.hpp"
#include "core/errors.hpp"
#include "core/text.hpp"
#include "core/vendor.hpp"

namespace rollcall {
namespace {

struct MethodFlag {
    std::string flag;
    int value;
    bool needs_gpus;
};

/// The flags that change how the calls are made and are not at their defaults.
std::vector<MethodFlag> method_flags(const Method& method) {
    std::vector<MethodFlag> changed;
    const auto add = [&](const char* flag, auto Method::*member, bool needs_gpus) {
        if (method.*member != Method{}.*member) changed.push_back({flag, method.*member, needs_gpus});
    };
    add("-t", &Method::threads, true);
    add("-p", &Method::parallel_init, true);
    add("-m", &Method::aggregated, false);
    add("-z", &Method::blocking, false);
    add("-G", &Method::graph_launches, true);
    add("-R", &Method::registration, true);
    add("-x", &Method::cta_policy, true);
    add("-y", &Method::null_stream, true);
    add("-u", &Method::misalignment, false);
    add("-I", &Method::per_iteration, false);
    return changed;
}

void take_perf_defaults(TestOptions& options) {
    constexpr std::uint64_t default_bytes = 32 * MiB;
    SizeOptions& sizes = options.sweep.sizes;
    sizes.min_bytes = sizes.min_bytes.value_or(std::min(default_bytes, sizes.max_bytes.value_or(default_bytes)));
    sizes.max_bytes = sizes.max_bytes.value_or(std::max(default_bytes, *sizes.min_bytes));
    sizes.step_factor = sizes.step_factor.value_or(1);
    options.gpus_per_thread = options.gpus_per_thread.value_or(1);
    // Even with -w 0, nccl-tests makes one call before it starts its clock.
    options.measure.warmups = std::max(options.measure.warmups, 1);
    if (options.backend == BackendKind::automatic) options.backend = BackendKind::nccl;
    if (!options.results_were_named) options.results.reset();
}

void validate_method(TestOptions& options) {
    Method& method = options.sweep.method;
    // nccl-tests ignores these conflicts, and scripts that were written for it rely on that.
    const auto drop = [&](bool clashes, auto& setting, std::string_view flag, std::string_view why) {
        if (!clashes) return;
        if (!options.sweep.like_nccl_tests) throw UsageError(fmt::format("{} {}. Leave it out.", flag, why));
        options.notes.push_back(fmt::format("{} is ignored: it {}.", flag, why));
        setting = {};
    };
    const bool replays = method.graph_launches > 0;
    drop(replays && method.per_iteration, method.per_iteration, "-I 1",
         "cannot time the iterations inside a graph (-G)");
    drop(replays && method.blocking == Method::untimed_barrier, method.blocking, "-z 3",
         "cannot wait inside a graph (-G)");
    drop(method.skipped_iterations > 0 && !method.per_iteration, method.skipped_iterations, "-K", "needs -I 1");
    drop(method.skipped_iterations >= options.measure.iterations, method.skipped_iterations, "-K",
         "would skip every iteration (-n)");
    if (replays && method.blocking != 0) {
        throw UsageError(fmt::format("-z {} cannot wait inside a graph (-G). Leave one of them out.", method.blocking));
    }
    if (replays && method.null_stream) {
        throw UsageError(fmt::format("{} cannot capture the null stream (-y 1) in a graph (-G). Leave one of them out.",
                                     gpu_vendor.runtime));
    }
}

void validate_checks_and_soak(TestOptions& options) {
    Method& method = options.sweep.method;
    const auto refuse = [](bool clashes, const char* why) {
        if (clashes) throw UsageError(fmt::format("{}. Leave one of them out.", why));
    };
    refuse(method.checks_every && options.measure.checks == 0,
           "--check-every verifies the data, but -c 0 turns verification off");
    refuse(method.checks_every && method.aggregated > 1,
           "--check-every verifies one call at a time, but -m makes several calls at once");
    refuse(method.checks_every &&
               1.0 * options.measure.iterations * method.graph_launches > std::numeric_limits<int>::max(),
           "-n times -G is more calls than --check-every can count");
    refuse(method.is_soak() && method.cycles != 1, "--duration and -N both say how long to run");
    refuse(method.is_soak() && method.per_iteration, "--duration keeps only summaries, but -I 1 needs every iteration");
    refuse(method.is_soak() && options.prints_traffic,
           "--duration prints only summaries, but NCCL_TESTS_ALLTOALLV_PRINT_SUMMARY needs every row");
    if (method.summary_s > 0 && !method.is_soak()) throw UsageError("--summary-every needs --duration.");
    if (method.summary_s == 0) method.summary_s = std::min(method.duration_s / 10, 600.0);
}

}  // namespace

void validate(TestOptions& options) {
    if (options.sweep.like_nccl_tests) take_perf_defaults(options);
    // This call only validates. The back end's default maximum is not known yet, but it is at least 1 MiB.
    plan_sizes(options.sweep.sizes, MiB);
    validate_method(options);
    validate_checks_and_soak(options);

    options.baseline.results = options.results;
    const int threads = options.sweep.method.threads;
    options.assignment.threads = threads;
    if (options.gpus_per_thread || threads > 1)
        options.assignment.gpus_per_process = threads * options.gpus_per_thread.value_or(1);
    if (options.backend == BackendKind::mpi) reject_gpu_only_flags(options);
}

void reject_gpu_only_flags(const TestOptions& options) {
    if (options.gpus_per_thread.value_or(1) > 1) {
        throw UsageError("-g counts GPUs, and the mpi back end uses none. Start a process for each rank instead.");
    }
    std::vector<std::string> flags;
    for (const auto& [flag, value, needs_gpus] : method_flags(options.sweep.method)) {
        if (needs_gpus) flags.push_back(fmt::format("{} {}", flag, value));
    }
    if (!options.required_transport.list().empty()) flags.emplace_back("--require-transport");
    if (flags.empty()) return;
    throw UsageError(fmt::format("{} only on GPUs, and this run is on the mpi back end{}. Leave {} out.",
                                 list_of(flags) + (flags.size() == 1 ? " works" : " work"),
                                 options.backend == BackendKind::mpi ? "" : ", since no GPU was found",
                                 flags.size() == 1 ? "it" : "them"));
}

Environment call_options(const TestOptions& options) {
    constexpr const char* placements[] = {"out", "in", "both"};
    const SweepOptions& sweep = options.sweep;
    const SizeRange range = plan_sizes(sweep.sizes, MiB);
    const auto unless_zero = [](std::uint64_t number) { return number == 0 ? "" : std::to_string(number); };
    Environment values{{"--backend", std::string(name_of(options.backend))},
                       {"-b", std::to_string(range.min_bytes)},
                       {"-e", sweep.sizes.max_bytes ? std::to_string(*sweep.sizes.max_bytes) : ""},
                       {"-i", unless_zero(range.step_bytes)},
                       {"-f", unless_zero(range.step_factor)},
                       {"-d", std::string(sweep.type ? name_of(*sweep.type) : "all")},
                       {"-o", std::string(sweep.op ? name_of(*sweep.op) : "all")},
                       {"-r", sweep.root == SweepOptions::every_root ? "all" : std::to_string(sweep.root)},
                       {"--placement", placements[static_cast<int>(sweep.placement)]},
                       {"-c", std::to_string(options.measure.checks)},
                       {"-n", std::to_string(options.measure.iterations)},
                       {"-w", std::to_string(options.measure.warmups)},
                       {"-N", std::to_string(sweep.method.cycles)},
                       {"--check-every", sweep.method.checks_every ? "given" : ""},
                       {"--duration", fmt::to_string(sweep.method.duration_s)},
                       {"--summary-every", fmt::to_string(sweep.method.summary_s)},
                       {"--require-transport", options.required_transport.list()},
                       {"the program's name", sweep.like_nccl_tests ? "_perf" : "_test"},
                       {"--group-hosts", unless_zero(options.group_hosts)},
                       {"NCCL_TESTS_SPLIT", describe(options.split)},
                       {"NCCL_TESTS_ALLTOALLV_SPREAD", fmt::to_string(sweep.traffic.spread)},
                       {"NCCL_TESTS_ALLTOALLV_MATRIX_FILE", options.matrix_file.value_or("").string()},
                       {"NCCL_TESTS_ALLTOALLV_MATRIX_SCALE", fmt::to_string(sweep.traffic.scale)}};
    for (const MethodFlag& each : method_flags(sweep.method)) values[each.flag] = std::to_string(each.value);
    for (const auto& [flag, value] : options.own_call_options) values[flag] = value;
    values.erase("-t");  // like -g, it may differ between processes
    return values;
}

std::vector<std::string> repeat_flags(const TestOptions& options, BackendKind backend, const Point& point,
                                      bool in_place, int ranks) {
    std::vector<std::string> argv;
    const auto add = [&](const std::string& flag, const auto& value) {
        argv.insert(argv.end(), {flag, fmt::to_string(value)});
    };
    add("--backend", name_of(backend));
    if (options.gpus_per_thread) add("-g", *options.gpus_per_thread);
    if (options.assignment.share_gpus) argv.emplace_back("--share-gpus");
    if (options.split.kind != SplitRule::Kind::none && !options.split.by_process)
        add("--split", describe(options.split));
    if (options.group_hosts > 0) add("--group-hosts", options.group_hosts);
    for (const MethodFlag& each : method_flags(options.sweep.method)) add(each.flag, each.value);
    add("--size", point.bytes);
    add("-d", name_of(point.type_and_op.type));
    if (point.type_and_op.op != ReduceOp::none) add("-o", name_of(point.type_and_op.op));
    // If groups differ in size, some may lack this root, and only `-r all` accepts that.
    const bool may_lack_root = options.sweep.root == SweepOptions::every_root &&
                               (options.split.kind != SplitRule::Kind::none || options.group_hosts > 0);
    if (point.root >= 0) add("-r", may_lack_root ? SweepOptions::every_root : point.root);
    add("--placement", in_place ? "in" : "out");
    add("-w", options.measure.warmups);
    add("-n", options.measure.iterations);
    add("-c", options.measure.checks);
    if (options.sweep.method.checks_every) argv.emplace_back("--check-every");
    add("--seed", options.measure.seed + point.cycle);
    add("--expect-ranks", ranks);
    return argv;
}

}  // namespace rollcall
