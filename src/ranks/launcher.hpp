#pragma once

#include <optional>

#include "core/environment.hpp"
#include "core/records.hpp"

namespace rollcall {

/// `env` is plain variables, such as RANK and WORLD_SIZE. With `none`, each process is a run of its own.
enum class Launcher { automatic, mpirun, srun, torchrun, env, none };

/// The MPI library that the program is linked with. Each joins processes only under some launchers.
enum class MpiImplementation { open_mpi, mpich };

/// Where the processes meet when MPI cannot join them.
struct Rendezvous {
    std::string host;                  ///< process 0's; a loopback address when all are on one host
    std::vector<std::uint16_t> ports;  ///< process 0 takes the first that is free, and the others try each
    std::string identity;              ///< the same in every process of this job, and in no other job
    bool spans_hosts = false;          ///< the launcher says so, even if this host spells `host` as loopback
};

struct LaunchOptions {
    Launcher launcher = Launcher::automatic;
    std::string rendezvous;  ///< `HOST:PORT`, or empty
};

/// How this process was started, as far as its environment tells before MPI starts.
struct Launch {
    Launcher launcher = Launcher::none;
    std::string description = "no launcher";  ///< such as `srun (pmix)`
    int process = 0;
    int processes = 1;               ///< 1 also under a launcher that tells the count only to MPI
    int local_process = 0;           ///< among those of its host; 0 when unknown
    std::optional<int> gpu_slot;     ///< NCCL_TESTS_COMM_LOCAL_RANK: the process is to take the nth set of -g GPUs
    std::vector<std::string> hosts;  ///< that the launcher says the processes are on; empty when unknown

    bool mpi_joins = false;  ///< MPI_Init should make one world of the processes; else it must not see the launcher
    std::string mpi_fix;     ///< a sentence on how to launch so that it would
    std::optional<Rendezvous> rendezvous_point;

    std::vector<Finding> findings;  ///< what this way of starting leaves untested
};

/// Throws UsageError when the options or the launcher's variables make no sense.
Launch detect_launch(const Environment& environment, const LaunchOptions& options, MpiImplementation implementation);

/// Whether it is one of `NCCL_TESTS_COMM_*`, which describe one launch and are no settings of NCCL.
bool is_nccl_tests_launch_variable(std::string_view name);

/// The variables to unset so that MPI_Init makes this process a world of its own, rather than abort or join others.
std::vector<std::string> variables_that_mislead_mpi(const Environment& environment);

}  // namespace rollcall
