#include "apps/test/entry.hpp"

#include <fmt/format.h>

#include <csignal>
#include <cstdio>

#include "core/local_hostname.hpp"
#include "generated/diagnostic_programs.hpp"
#include "programs/sweep/program.hpp"
#include "runner/command_line.hpp"
#include "runner/rank_map.hpp"
#include "runner/test_run.hpp"
#include "system/suspension.hpp"

namespace rollcall {
namespace {

Program program_for(std::string_view test, const std::string& name, const std::filesystem::path& started_as) {
    for (const Program& diagnostic : diagnostic_programs()) {
        if (diagnostic.test == test) return diagnostic;
    }
    // all_reduce_perf_mpi is a link to all_reduce_perf, and prints its own name.
    const std::string alias = name + "_mpi";
    return collective_program(collective_named(test), started_as.filename() == alias ? alias : name);
}

/// `rollcall run` parses this output, because it does not link CUDA.
int list_gpus(const Invocation& invocation) {
    // This line goes out first, so that a stuck driver does not look like a host that cannot be reached.
    fmt::print("Host: {}\n", local_hostname());
    std::fflush(stdout);
    const ProcessInfo info = inspect_process(invocation);
    for (const Gpu& gpu : info.gpus) fmt::print("GPU {}: {}\n", gpu.device, gpu.model);
    const bool should_have_gpus = !info.gpus.empty() || !info.gpu_evidence.empty();
    if (should_have_gpus && !info.gpu_problem.empty()) fmt::print("Problem: {}\n", info.gpu_problem);
    return 0;
}

}  // namespace

int test_main(const char* test, const char* name, int argc, char** argv) {
    // A reader that goes away (`| head`) or a file size limit must not end the run before it is stored.
    std::signal(SIGPIPE, SIG_IGN);
    std::signal(SIGXFSZ, SIG_IGN);
    watch_for_resumption();
    try {
        const Program program = program_for(test, name, argv[0]);
        const std::string_view only_argument = argc == 2 ? argv[1] : "";
        if (program.run_worker != nullptr && only_argument == program.worker_flag) return program.run_worker();
        if (only_argument == "--list-gpus")
            return list_gpus(read_command_line(program, {argv[0]}, current_environment()));

        // The environment is read before MPI starts, because MPI sets variables of its own.
        const Invocation invocation = read_command_line(program, {argv, argv + argc}, current_environment());
        if (invocation.help.empty()) return run_test(invocation);
        if (invocation.launch.process == 0) fmt::print("{}", invocation.help);
        return 0;
    } catch (const std::exception& error) {
        fmt::print(stderr, "error: {}\n", error.what());
        return exit_code(Verdict::error);
    }
}

}  // namespace rollcall
