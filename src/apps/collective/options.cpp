#include "collective/options.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/bytes.hpp"
#include "core/errors.hpp"
#include "core/text.hpp"

namespace rollcall {
namespace {

using Text = const std::string&;

template <class Number>
Number whole_number(Text text, Number least, Number most = std::numeric_limits<Number>::max()) {
    const auto number = to_number<Number>(trim(text));
    if (number && *number >= least && *number <= most) return *number;
    throw UsageError(fmt::format("'{}' is not a whole number from {} to {}.", text, least, most));
}

double limit(Text text) {
    const auto number = to_number<double>(trim(text));
    if (number && std::isfinite(*number) && *number >= 0) return *number;
    throw UsageError(fmt::format("'{}' is not a limit. Give a positive number with no unit, such as 12.5.", text));
}

/// The enumerator whose place in `names` `text` has.
template <class Choice>
Choice one_of(Text text, const std::vector<std::string>& names) {
    const auto found = std::ranges::find(names, to_lower(text));
    if (found == names.end()) throw UsageError(fmt::format("'{}' is not one of {}.", text, list_of(names)));
    return static_cast<Choice>(found - names.begin());
}

bool is_all(Text text) { return to_lower(text) == "all"; }

std::filesystem::path file_name(Text text) {
    if (text.empty()) throw UsageError("the file name is empty.");
    return text;
}

void add_tag(TestOptions& options, Text text) {
    const auto equals = text.find('=');
    if (equals == 0 || equals == std::string::npos) throw UsageError(fmt::format("'{}' is not KEY=VALUE.", text));
    options.tags[text.substr(0, equals)] = text.substr(equals + 1);
}

constexpr Flag flags[] = {
    {"Sizes", "-b,--minbytes", "SIZE", "Smallest size, such as 4096, 1.5M or 16GiB [8]",
     [](TestOptions& o, Text text) { o.sweep.sizes.min_bytes = parse_bytes(text); }},
    {"Sizes", "-e,--maxbytes", "SIZE", "Largest size [1G on GPUs, 64M in host memory, or what fits]",
     [](TestOptions& o, Text text) { o.sweep.sizes.max_bytes = parse_bytes(text); }},
    {"Sizes", "--size", "SIZE", "One size: both -b and -e",
     [](TestOptions& o, Text text) { o.sweep.sizes.min_bytes = o.sweep.sizes.max_bytes = parse_bytes(text); }},
    {"Sizes", "-i,--stepbytes", "SIZE", "Add this much at each step, rather than multiplying",
     [](TestOptions& o, Text text) { o.sweep.sizes.step_bytes = parse_bytes(text); }},
    {"Sizes", "-f,--stepfactor", "N", "Multiply by this at each step [2]",
     [](TestOptions& o, Text text) { o.sweep.sizes.step_factor = whole_number(text, 1); }},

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
    {"Data", "-c,--check", "N", "Verified calls for each row, after the timed ones [1]",
     [](TestOptions& o, Text text) { o.meter.checks = whole_number(text, 0); }},
    {"Data", "--seed", "N", "Seed of the test data [random, and printed]",
     [](TestOptions& o, Text text) { o.meter.seed = whole_number<std::uint64_t>(text, 0); }},

    {"Timing", "-n,--iters", "N", "Timed calls for each row [20]",
     [](TestOptions& o, Text text) { o.meter.iterations = whole_number(text, 1); }},
    {"Timing", "-w,--warmup_iters,--warmup-iters", "N", "Untimed calls before them [1]",
     [](TestOptions& o, Text text) { o.meter.warmups = whole_number(text, 0); }},
    {"Timing", "-a,--average", "0|1|2|3", "Report rank 0's time, or the ranks' mean, min or max [1]",
     [](TestOptions& o, Text text) { o.meter.average = static_cast<Average>(whole_number(text, 0, 3)); }},

    {"Ranks", "--backend", "auto|nccl|mpi",
     "GPUs or host memory. auto takes mpi only where there is\nno sign of a GPU [$ROLLCALL_BACKEND, else auto]",
     [](TestOptions& o, Text text) {
         o.backend = one_of<BackendKind>(text, {"auto", "nccl", "mpi"});
     },
     "ROLLCALL_BACKEND"},
    {"Ranks", "-g,--ngpus", "N", "GPUs for each process [all that it alone sees, else one]",
     [](TestOptions& o, Text text) { o.deal.gpus_per_task = whole_number(text, 1); }},
    {"Ranks", "--share-gpus", "", "Let processes share a GPU when there are too few",
     [](TestOptions& o, Text) { o.deal.share_gpus = true; }},
    {"Ranks", "--expect-ranks", "N", "End in ERROR unless the job has this many ranks",
     [](TestOptions& o, Text text) { o.expect_ranks = whole_number(text, 1); }},

    {"Launching", "--launcher", "NAME",
     "auto, mpirun, srun, torchrun, env, or none to keep each\nprocess a run of its own [$ROLLCALL_LAUNCHER, else "
     "auto]",
     [](TestOptions& o, Text text) {
         o.launch.launcher = one_of<Launcher>(text, {"auto", "mpirun", "srun", "torchrun", "env", "none"});
     },
     "ROLLCALL_LAUNCHER"},
    {"Launching", "--rendezvous", "HOST:PORT",
     "Where process 0 meets the others if MPI cannot join them\n[$ROLLCALL_RENDEZVOUS, else from the launcher]",
     [](TestOptions& o, Text text) { o.launch.rendezvous = text; }, "ROLLCALL_RENDEZVOUS"},
    {"Launching", "--bind", "auto|none", "Keep each process on the CPUs near its GPUs [auto]",
     [](TestOptions& o, Text text) {
         o.binds = one_of<bool>(text, {"none", "auto"});
     }},
    {"Launching", "-T,--timeout", "SECONDS", "HUNG after this long without progress; 0 for never [120]",
     [](TestOptions& o, Text text) { o.timeout_s = limit(text); }},
    {"Launching", "--start-timeout", "SECONDS", "The same, until all processes have arrived [600]",
     [](TestOptions& o, Text text) { o.start_timeout_s = limit(text); }},

    {"Limits", "--min-busbw", "GB/S", "SLOW if busbw at the largest size is under this",
     [](TestOptions& o, Text text) { o.min_busbw = limit(text); }},
    {"Limits", "--max-latency", "US", "SLOW if the time at the smallest size is over this",
     [](TestOptions& o, Text text) {
         o.max_latency_us = limit(text);
         if (o.max_latency_us == 0) throw UsageError("no time is under 0. Give a positive number of microseconds.");
     }},

    {"Output", "--results", "FILE|none", "HDF5 file to append to [$ROLLCALL_RESULTS, else results.h5]",
     [](TestOptions& o, Text text) {
         o.results = text == "none" ? std::nullopt : std::optional(file_name(text));
         o.results_were_named = true;
     },
     "ROLLCALL_RESULTS"},
    {"Output", "--csv", "FILE", "Also append the rows to this CSV file",
     [](TestOptions& o, Text text) { o.csv = file_name(text); }},
    {"Output", "--tag", "KEY=VALUE", "Store a label with the run; may be repeated", add_tag},
};

}  // namespace

std::span<const Flag> test_flags() { return flags; }

std::vector<std::string> repeat_flags(const TestOptions& options, BackendKind backend, const Point& point,
                                      const Call& call) {
    std::vector<std::string> words;
    const auto add = [&](const char* flag, const auto& value) {
        words.insert(words.end(), {flag, fmt::to_string(value)});
    };
    add("--backend", name_of(backend));
    if (options.deal.gpus_per_task) add("-g", *options.deal.gpus_per_task);
    if (options.deal.share_gpus) words.emplace_back("--share-gpus");
    add("--size", point.bytes);
    add("-d", name_of(point.arithmetic.type));
    if (point.arithmetic.op != ReduceOp::none) add("-o", name_of(point.arithmetic.op));
    if (point.root >= 0) add("-r", point.root);
    add("--placement", call.in_place ? "in" : "out");
    add("-w", options.meter.warmups);
    add("-n", options.meter.iterations);
    add("-c", options.meter.checks);
    add("--seed", options.meter.seed);
    add("--expect-ranks", call.ranks);
    return words;
}

}  // namespace rollcall
