#include <fmt/format.h>

#include "compare/comparison.hpp"
#include "core/bytes.hpp"
#include "core/errors.hpp"
#include "core/programs.hpp"
#include "programs/fabric/fabric_run.hpp"
#include "programs/fabric/options.hpp"
#include "programs/fabric/program.hpp"
#include "programs/fabric/step.hpp"
#include "programs/fabric/worker.hpp"
#include "runner/values.hpp"

namespace rollcall {
namespace {

using namespace fabric;

FabricOptions& fabric_options(TestOptions& options) { return options.own_as<FabricOptions>(); }

constexpr Flag fabric_flags[] = {
    {"Experiments", "--size", "SIZE",
     "Size of each transfer or collective [256M on GPUs, 16M in\nhost memory; less if that does not fit]",
     [](TestOptions& o, const std::string& text) {
         constexpr std::uint64_t beyond_any_memory = GiB << 30;
         const std::uint64_t bytes = parse_bytes(text);
         if (bytes < sizeof(float)) throw UsageError("that is smaller than one float. Give 4 bytes or more.");
         if (bytes > beyond_any_memory) throw UsageError("that is larger than any memory. Give a size such as 256M.");
         fabric_options(o).bytes = bytes - bytes % sizeof(float);
     }},
    {"Experiments", "-n,--iters", "N",
     "Timed transfers each way, and calls of each collective;\nthe median is used [9]",
     [](TestOptions& o, const std::string& text) { o.measure.iterations = whole_number(text, 1, 100'000); }},
    {"Experiments", "-w,--warmup_iters,--warmup-iters", "N", "Untimed transfers or calls before the timed ones [1]",
     [](TestOptions& o, const std::string& text) { o.measure.warmups = whole_number(text, 0); }},
    {"Search", "--tolerance", "PERCENT", "How much slower than its peers a healthy part may be [5]",
     [](TestOptions& o, const std::string& text) {
         const double percent = parse_tolerance_percent(text);
         if (percent <= 0 || percent >= 100) throw UsageError("give a percentage above 0 and below 100.");
         fabric_options(o).search.tolerance = percent / 100;
     }},
    {"Search", "--min-busbw", "GB/S", "SLOW if a rail is slower than this, or on one host if a\npair of GPUs is",
     [](TestOptions& o, const std::string& text) { o.min_busbw = fabric_options(o).search.min_busbw = limit(text); }},
    {"Search", "--all-pairs", "", "Measure every pair of hosts, in about as many rounds as\nthere are hosts",
     [](TestOptions& o, const std::string&) { fabric_options(o).search.all_pairs = true; }},
    {"Search", "--allow-no-peers", "",
     "Let one host, or two of one kind, pass without a\ncomparison of their network speed",
     [](TestOptions& o, const std::string&) { fabric_options(o).search.allows_no_peers = true; }},
    {"Search", "--topology", "FILE", "Slurm's topology.conf or topology.yaml: test within and across switches",
     [](TestOptions& o, const std::string& text) { fabric_options(o).topology = file_name(text); }},
    {"Search", "-T,--timeout", "SECONDS",
     "Time without progress after which a pair or group has hung,\nor a host is lost; 0 for no timeout [30]",
     [](TestOptions& o, const std::string& text) { o.timeout_s = limit(text); }},
    {"Output", "--bad-hosts", "FILE", "Write the faulty hosts here, for sbatch --exclude",
     [](TestOptions& o, const std::string& text) { fabric_options(o).bad_hosts = file_name(text); }},
    {"Output", "--good-hosts", "FILE", "Write the hosts that passed here, as a hostfile",
     [](TestOptions& o, const std::string& text) { fabric_options(o).good_hosts = file_name(text); }},
};

}  // namespace

Program fabric_program() {
    Program program{
        .test = std::string(fabric_diagnostic.name),
        .name = "fabric_test",
        .summary = std::string(fabric_diagnostic.summary),
        .epilogue =
            "Pairs of ranks send to each other first. Then groups run allreduce, allgather, reducescatter and\n"
            "alltoall, with your own NCCL settings. Every call is verified.\n\n"
            "Examples:\n"
            "  srun -N64 --gpus-per-node=8 fabric_test --bad-hosts bad.txt --good-hosts good.txt\n"
            "  srun -N64 --gpus-per-node=8 fabric_test --topology /etc/slurm/topology.conf --min-busbw 40\n"
            "  mpirun -hostfile hosts -npernode 1 --bind-to none fabric_test --backend mpi --all-pairs\n",
        .flags = {std::begin(fabric_flags), std::end(fabric_flags)},
        .defaults = {.measure = {.iterations = 9}, .timeout_s = 30, .own = FabricOptions{}},
        .make_test = make_fabric_run,
        .before_store = write_host_files,
        .survives_broken_hosts = true,
        .gpu_survey_timeouts = extra_start_timeouts + 1,
        .worker_flag = worker_flag,
        .run_worker = serve_as_worker};
    const auto add_common_flag = [&](const char* name) -> Flag& { return program.flags.emplace_back(test_flag(name)); };
    add_common_flag("--seed").group = "Experiments";
    add_common_flag("--start-timeout").help = "HUNG unless all processes start within this time [600]";
    for (const char* name : {"--backend", "--ngpus", "--share-gpus", "--expect-ranks", "--launcher", "--rendezvous",
                             "--bind", "--results", "--tag"}) {
        add_common_flag(name);
    }
    return program;
}

}  // namespace rollcall
