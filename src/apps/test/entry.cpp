#include "apps/test/entry.hpp"

#include <fmt/format.h>

#include <csignal>

#include "apps/test/programs.hpp"
#include "programs/fabric/worker.hpp"
#include "runner/command_line.hpp"
#include "runner/rank_map.hpp"
#include "runner/test_run.hpp"
#include "system/suspension.hpp"

namespace rollcall {
namespace {

Program program_for(std::string_view test, const std::string& name, const std::filesystem::path& started_as) {
    const std::string alias = name + "_mpi";
    const std::string& shown = started_as.filename() == alias ? alias : name;
    for (const Program& diagnostic : diagnostic_programs()) {
        if (diagnostic.test == test) return diagnostic;
    }
    return collective_program(collective_named(test), shown);
}

/// `rollcall run` reads this, as it has no CUDA of its own.
int list_gpus(const Invocation& invocation) {
    const ProcessInfo info = inspect_process(invocation);
    fmt::print("Host: {}\n", info.host);
    for (const Gpu& gpu : info.gpus) fmt::print("GPU {}: {}\n", gpu.device, gpu.model);
    const bool should_have_gpus = !info.gpus.empty() || !info.gpu_evidence.empty();
    if (should_have_gpus && !info.gpu_problem.empty()) fmt::print("Problem: {}\n", info.gpu_problem);
    return 0;
}

}  // namespace

int test_main(const char* test, const char* program, int argc, char** argv) {
    // A reader that goes away (`| head`) or a file size limit must not end the run before it is stored.
    std::signal(SIGPIPE, SIG_IGN);
    std::signal(SIGXFSZ, SIG_IGN);
    watch_for_resumption();
    try {
        if (argc == 2 && std::string_view(argv[1]) == fabric::worker_flag) return fabric::serve_as_worker();
        if (argc == 2 && std::string_view(argv[1]) == "--list-gpus")
            return list_gpus(read_command_line(program_for(test, program, argv[0]), {argv[0]}, current_environment()));
        // Before MPI starts, which sets variables of its own.
        const Invocation invocation =
            read_command_line(program_for(test, program, argv[0]), {argv, argv + argc}, current_environment());
        if (invocation.help.empty()) return run_test(invocation);
        if (invocation.launch.process == 0) fmt::print("{}", invocation.help);
        return 0;
    } catch (const std::exception& error) {
        fmt::print(stderr, "error: {}\n", error.what());
        return exit_code(Verdict::error);
    }
}

}  // namespace rollcall
