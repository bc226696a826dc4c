#include "collective/entry.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <csignal>

#include "collective/command_line.hpp"
#include "collective/test_run.hpp"
#include "job/mpi_job.hpp"

namespace rollcall {
namespace {

/// Help needs no job, so it asks the launcher which of its processes should print.
bool is_first_process(const Environment& environment) {
    for (const char* name : {"OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "RANK", "SLURM_PROCID"}) {
        if (const auto rank = integer_of(environment, name)) return *rank == 0;
    }
    return true;
}

}  // namespace

int collective_main(const char* collective, int argc, char** argv) {
    // A reader that goes away (`| head`) or a file size limit must not end the run before it is stored.
    std::signal(SIGPIPE, SIG_IGN);
    std::signal(SIGXFSZ, SIG_IGN);
    try {
        // Before MPI starts, which sets variables of its own.
        const Invocation invocation =
            read_command_line(collective_named(collective), {argv, argv + argc}, current_environment());
        if (!invocation.help.empty()) {
            if (is_first_process(invocation.environment)) fmt::print("{}", invocation.help);
            return 0;
        }
        const auto job = join_mpi_job();
        return run_test(*job, invocation);
    } catch (const std::exception& error) {
        fmt::print(stderr, "error: {}\n", error.what());
        return exit_code(Verdict::error);
    }
}

}  // namespace rollcall
