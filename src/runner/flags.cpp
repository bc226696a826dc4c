#include "runner/flags.hpp"

#include <fmt/format.h>

#include "compare/comparison.hpp"
#include "core/bytes.hpp"
#include "core/duration.hpp"
#include "core/errors.hpp"
#include "core/text.hpp"
#include "runner/values.hpp"

namespace rollcall {
namespace {

using Text = const std::string&;

// Far above any real use, and low enough that no product of them overflows.
constexpr int max_threads = 1024;
constexpr int max_gpus = 1 << 20;
constexpr int max_aggregated = 1 << 20;

bool is_all(Text text) { return to_lower(text) == "all"; }

template <auto member>
void set_switch(TestOptions& options, Text text) {
    options.sweep.method.*member = zero_or_one(text);
}

template <auto member, int least, int most = std::numeric_limits<int>::max()>
void set_number(TestOptions& options, Text text) {
    options.sweep.method.*member = whole_number(text, least, most);
}

void refuse_device_api(TestOptions& /*options*/, Text text) {
    if (whole_number(text, 0) == 0) return;
    throw UsageError(
        "Rollcall has no kernels on NCCL's device API. It tests only NCCL's own collectives, so give -D 0 or leave the "
        "flag out.");
}

void refuse_host_rma(TestOptions& /*options*/, Text text) {
    if (whole_number(text, 0) == 0) return;
    throw UsageError(
        "Rollcall has no collectives on NCCL's one-sided calls, such as ncclPutSignal. It tests only NCCL's own "
        "collectives, so give -H 0 or leave the flag out.");
}

void add_tag(TestOptions& options, Text text) {
    const auto [key, value] = split_assignment(text);
    options.tags[key] = value;
}

constexpr Flag flags[] = {
    {"Sizes", "-b,--minbytes", "SIZE", "Smallest size, such as 4096, 1.5M or 16GiB [8]",
     [](TestOptions& o, Text text) { o.sweep.sizes.min_bytes = parse_bytes(text); }, "", "32M"},
    {"Sizes", "-e,--maxbytes", "SIZE", "Largest size [1G on GPUs, 64M in host memory, or what fits]",
     [](TestOptions& o, Text text) { o.sweep.sizes.max_bytes = parse_bytes(text); }, "", "32M"},
    {"Sizes", "--size", "SIZE", "One size: both -b and -e",
     [](TestOptions& o, Text text) { o.sweep.sizes.min_bytes = o.sweep.sizes.max_bytes = parse_bytes(text); }},
    {"Sizes", "-i,--stepbytes", "SIZE", "Add this much at each step, rather than multiplying",
     [](TestOptions& o, Text text) { o.sweep.sizes.step_bytes = parse_bytes(text); }, "", "1M"},
    {"Sizes", "-f,--stepfactor", "N", "Multiply by this at each step [2]",
     [](TestOptions& o, Text text) { o.sweep.sizes.step_factor = whole_number(text, 1); }, "", "off"},

    {"Data", "-d,--datatype", "TYPE",
     "int8 uint8 int32 uint32 int64 uint64 half float double\nbfloat16 f8e4m3 f8e5m2, or all [float]",
     [](TestOptions& o, Text text) {
         o.sweep.type = is_all(text) ? std::nullopt : std::optional(parse_data_type(text));
     }},
    {"Data", "-o,--op", "OP", "sum prod max min avg mulsum, or all, for a reduction [sum]",
     [](TestOptions& o, Text text) {
         o.sweep.op = is_all(text) ? std::nullopt : std::optional(parse_reduce_op(text));
     }},
    {"Data", "-r,--root", "RANK", "The root, where there is one; all or -1 for each in turn [0]",
     [](TestOptions& o, Text text) {
         o.sweep.root = is_all(text) ? SweepOptions::every_root : whole_number(text, -1);
     }},
    {"Data", "--placement", "out|in|both", "Out of place, in place, or both [both]",
     [](TestOptions& o, Text text) {
         o.sweep.placement = one_of<Placement>(text, {"out", "in", "both"});
     }},
    {"Data", "-c,--check", "N",
     "0 verifies nothing. Otherwise every call is verified, and\nN single calls follow the timed ones [1]",
     [](TestOptions& o, Text text) { o.measure.checks = whole_number(text, 0); }},
    {"Data", "--check-every", "", "Fill, time and verify one call at a time, not in batches",
     [](TestOptions& o, Text) { o.sweep.method.checks_every = true; }},
    {"Data", "--seed", "N", "Seed of the test data [random, and printed]",
     [](TestOptions& o, Text text) { o.measure.seed = seed_number(text); }},
    {"Data", "-u,--unalign", "N", "Start the buffers this many elements off alignment [0]",
     set_number<&Method::misalignment, 0>},

    {"Timing", "-n,--iters", "N", "Timed iterations for each row [20]",
     [](TestOptions& o, Text text) { o.measure.iterations = whole_number(text, 1); }},
    {"Timing", "-w,--warmup_iters,--warmup-iters", "N", "Untimed iterations before the timed ones [1]",
     [](TestOptions& o, Text text) { o.measure.warmups = whole_number(text, 0); }},
    {"Timing", "-a,--average", "0|1|2|3", "Report rank 0's time, or the ranks' mean, min or max [1]",
     [](TestOptions& o, Text text) { o.measure.average = static_cast<Average>(whole_number(text, 0, 3)); }},
    {"Timing", "-m,--agg_iters,--agg-iters", "N", "Calls in an iteration, made as one NCCL group [1]",
     set_number<&Method::aggregated, 1, max_aggregated>},
    {"Timing", "-N,--run_cycles,--run-cycles", "N", "Go through the sizes this many times; 0 for ever [1]",
     set_number<&Method::cycles, 0>},
    {"Timing", "--duration", "TIME", "Soak: repeat the sweep for this long, such as 30m or 8h",
     [](TestOptions& o, Text text) { o.sweep.method.duration_s = parse_duration_s(text); }},
    {"Timing", "--summary-every", "TIME",
     "How often a soak prints and stores its rows\n[a tenth of it, and at most 10m]",
     [](TestOptions& o, Text text) { o.sweep.method.summary_s = std::max(parse_duration_s(text), 0.01); }},
    {"Timing", "-z,--blocking", "0|1|2|3",
     "After each iteration: 0 continue, 1 wait and barrier,\n2 only wait, 3 wait and an untimed barrier [0]",
     set_number<&Method::blocking, 0, 3>},
    {"Timing", "-C,--report_cputime,--report-cputime", "0|1", "Print the time that the host spends making a call [0]",
     set_switch<&Method::shows_cpu_time>},
    {"Timing", "-I,--per_iter_timing,--per-iter-timing", "0|1",
     "Time each iteration, and print min, max, p99 and CV [0]", set_switch<&Method::per_iteration>},
    {"Timing", "-K,--per_iter_skip,--per-iter-skip", "N", "Leave the first N iterations out of -I's figures [0]",
     set_number<&Method::skipped_iterations, 0>},

    {"On GPUs only", "-t,--nthreads", "N", "Threads in each process, each driving -g GPUs [1]",
     set_number<&Method::threads, 1, max_threads>},
    {"On GPUs only", "-p,--parallel_init,--parallel-init", "0|1", "Each thread creates its own communicators [0]",
     set_switch<&Method::parallel_init>},
    {"On GPUs only", "-G,--cudagraph", "N", "Capture the timed loop as a graph, and launch it N times [0]",
     set_number<&Method::graph_launches, 0>},
    {"On GPUs only", "-R,--local_register,--local-register", "0|1|2",
     "Register the buffers: no, locally, or as symmetric\nwindows [0]", set_number<&Method::registration, 0, 2>},
    {"On GPUs only", "-x,--cta_policy,--cta-policy", "0|1|2", "NCCL's CTA policy: default, efficiency or zero [unset]",
     set_number<&Method::cta_policy, -1, 2>},
    {"On GPUs only", "-y,--stream_null,--stream-null", "0|1", "Use the null stream [0]",
     set_switch<&Method::null_stream>},
    {"On GPUs only", "-D,--device_implementation,--device-implementation", "0",
     "Only 0, NCCL's own collectives, is supported", refuse_device_api},
    {"On GPUs only", "-H,--host_rma_implementation,--host-rma-implementation", "0",
     "Only 0, NCCL's own collectives, is supported", refuse_host_rma},
    {"On GPUs only", "-V,--device_cta_count,--device-cta-count", "N", "Has no effect, because it applies only to -D",
     [](TestOptions&, Text text) { whole_number(text, 0); }},

    {"Ranks", "--backend", "auto|nccl|mpi",
     "GPUs or host memory. auto chooses mpi only if no host\nseems to have a GPU [$ROLLCALL_BACKEND, else auto]",
     [](TestOptions& o, Text text) {
         o.backend = one_of<BackendKind>(text, {"auto", "nccl", "mpi"});
     },
     "ROLLCALL_BACKEND", "$ROLLCALL_BACKEND, else nccl; auto is nccl too"},
    {"Ranks", "-g,--ngpus", "N", "GPUs for each thread [all that a process alone sees, else 1]",
     [](TestOptions& o, Text text) { o.gpus_per_thread = whole_number(text, 1, max_gpus); }, "", "1"},
    {"Ranks", "--split", "host|rail|EXPR",
     "Run side by side in groups: by host, by a GPU's position on\nits host, or by rank as in 'MOD 8' (AND, OR, MOD, "
     "DIV)",
     [](TestOptions& o, Text text) { o.split = parse_split(text, false); }},
    {"Ranks", "--group-hosts", "N",
     "Run side by side in groups of N hosts, and end in SLOW if a\ngroup is slower than the others. --split divides "
     "each",
     [](TestOptions& o, Text text) { o.group_hosts = whole_number(text, 1); }},
    {"Ranks", "--share-gpus", "", "Let ranks share a GPU when there are too few",
     [](TestOptions& o, Text) { o.assignment.share_gpus = true; }},
    {"Ranks", "--expect-ranks", "N", "End in ERROR unless the job has this many ranks",
     [](TestOptions& o, Text text) { o.expect_ranks = whole_number(text, 1); }},

    {"Launching", "--launcher", "auto|mpirun|srun|torchrun|env|none",
     "What started the job. With none, each process is a\nseparate run [$ROLLCALL_LAUNCHER, else auto]",
     [](TestOptions& o, Text text) {
         o.launch.launcher = one_of<Launcher>(text, {"auto", "mpirun", "srun", "torchrun", "env", "none"});
     },
     "ROLLCALL_LAUNCHER"},
    {"Launching", "--rendezvous", "HOST:PORT",
     "Where process 0 listens if MPI cannot connect the job\n[$ROLLCALL_RENDEZVOUS, else from the launcher]",
     [](TestOptions& o, Text text) { o.launch.rendezvous = text; }, "ROLLCALL_RENDEZVOUS"},
    {"Launching", "--bind", "auto|none", "Keep each process on the CPUs near its GPUs [auto]",
     [](TestOptions& o, Text text) {
         o.binds = one_of<bool>(text, {"none", "auto"});
     }},
    {"Launching", "-T,--timeout", "SECONDS", "HUNG after this long without progress; 0 for never [120]",
     [](TestOptions& o, Text text) { o.timeout_s = limit(text); }},
    {"Launching", "--start-timeout", "SECONDS", "HUNG unless all processes start within this long [600]",
     [](TestOptions& o, Text text) { o.start_timeout_s = limit(text); }},

    {"Limits", "--min-busbw", "GB/S", "SLOW if the slowest rank's busbw at the largest size is\nunder this",
     [](TestOptions& o, Text text) { o.min_busbw = limit(text); }},
    {"Limits", "--max-latency", "US", "SLOW if the slowest rank's time at the smallest size is\nover this",
     [](TestOptions& o, Text text) {
         o.max_latency_us = limit(text);
         if (o.max_latency_us == 0)
             throw UsageError("a limit of 0 cannot be met. Give a positive number of microseconds.");
     }},
    {"Limits", "--group-tolerance", "PERCENT",
     "With --group-hosts, how much slower than the others a\nhealthy group may be [15, or 50 in host memory]",
     [](TestOptions& o, Text text) { o.group_tolerance = parse_tolerance_percent(text) / 100; }},
    {"Limits", "--baseline", "FILE",
     "SLOW if a size is slower than in this file's runs that\npassed, beyond their noise",
     [](TestOptions& o, Text text) { o.baseline.file = file_name(text); }},
    {"Limits", "--tolerance", "PERCENT",
     "The increase in time that --baseline always allows, and\nthe gain that --tune requires [5; 10 against a single "
     "run]",
     [](TestOptions& o, Text text) { o.baseline.tolerance_percent = parse_tolerance_percent(text); }},
    {"Limits", "--require-transport", "rdma|gdr|nvls",
     "ERROR unless NCCL uses RDMA between hosts, GPUDirect\nRDMA, or NVLink SHARP; may be a list, or repeated",
     [](TestOptions& o, Text text) { o.required_transport.add(text); }},

    {"Output", "--results", "FILE|none", "HDF5 file to append to [$ROLLCALL_RESULTS, else results.h5]",
     [](TestOptions& o, Text text) {
         o.results = text == "none" ? std::nullopt : std::optional(file_name(text));
         o.results_were_named = true;
     },
     "ROLLCALL_RESULTS", "$ROLLCALL_RESULTS, else none"},
    {"Output", "--csv", "FILE", "Also append the rows to this CSV file",
     [](TestOptions& o, Text text) { o.csv = file_name(text); }},
    {"Output", "-J,--output_file,--output-file", "FILE.json",
     "Also write JSON. If the file exists: FILE.json.0, and so on",
     [](TestOptions& o, Text text) { o.json = file_name(text); }},
    {"Output", "-S,--report_timestamps,--report-timestamps", "0|1", "End each row with the local time [0]",
     set_switch<&Method::shows_timestamps>},
    {"Output", "-U,--tuning", "0|1", "End each row with NCCL's algorithm, protocol and channels [0]",
     set_switch<&Method::shows_algorithm>},
    {"Output", "-M,--memory", "0|1", "Report the memory that each stage took [0]", set_switch<&Method::shows_memory>},
    {"Output", "--tag", "KEY=VALUE", "Store a label with the run; may be repeated", add_tag},
};

constexpr Variable variables[] = {
    {"NCCL_TESTS_SPLIT", "As --split EXPR, but by the number of the process",
     [](TestOptions& o, Text text) { o.split = parse_split(text, true); }, "", "NCCL_TESTS_SPLIT_MASK"},
    {"NCCL_TESTS_SPLIT_MASK", "Split by process number AND this hexadecimal mask",
     [](TestOptions& o, Text text) { o.split = parse_split_mask(text); }},
    {"NCCL_TESTS_DEVICE", "The process's first GPU",
     [](TestOptions& o, Text text) { o.first_gpu = whole_number(text, -1, max_gpus); }},
    {"NCCL_TESTS_MIN_BW", "SLOW if the average busbw is under 0.9 of this",
     [](TestOptions& o, Text text) { o.min_average_busbw = trim(text) == "-1" ? -1 : limit(text); }},
    {"NCCL_TESTS_ALLTOALLV_SPREAD", "From 0, equal shares, to 1, shares by distance [1]",
     [](TestOptions& o, Text text) { o.sweep.traffic.spread = real_number(text, 1); }, "alltoallv"},
    {"NCCL_TESTS_ALLTOALLV_MATRIX_FILE", "Bytes from each rank (a row) to each (a column)",
     [](TestOptions& o, Text text) { o.matrix_file = text; }, "alltoallv"},
    {"NCCL_TESTS_ALLTOALLV_MATRIX_SCALE", "Multiply the matrix's bytes by this [1]",
     [](TestOptions& o, Text text) { o.sweep.traffic.scale = real_number(text); }, "alltoallv"},
    {"NCCL_TESTS_ALLTOALLV_PRINT_SUMMARY", "With 1, print each rank's traffic",
     [](TestOptions& o, Text text) { o.prints_traffic = whole_number(text, 0) != 0; }, "alltoallv"},
};

}  // namespace

std::span<const Flag> test_flags() { return flags; }

Flag test_flag(std::string_view name) {
    for (const Flag& flag : flags) {
        if (flag.names.substr(flag.names.rfind(',') + 1) == name) return flag;
    }
    throw std::logic_error(fmt::format("there is no flag {}", name));
}

std::span<const Variable> test_variables() { return variables; }

}  // namespace rollcall
