#include "launch/relaunch.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace rollcall {

std::vector<std::string> relaunch_words(const Environment& environment, const std::vector<Task>& tasks) {
    const std::vector<Host> hosts = hosts_of(tasks);
    std::vector<std::string> names;
    std::vector<std::string> slots;
    for (const Host& host : hosts) {
        names.push_back(host.name);
        slots.push_back(fmt::format("{}:{}", host.name, host.tasks.size()));
    }

    if (environment.contains("SLURM_STEP_ID") && !environment.contains("OMPI_COMM_WORLD_SIZE")) {
        std::vector<std::string> words{"srun", "--mpi=pmix", fmt::format("--nodelist={}", fmt::join(names, ",")),
                                       fmt::format("--nodes={}", hosts.size()),
                                       fmt::format("--ntasks={}", tasks.size())};
        if (tasks[0].allocated_gpus > 0) words.push_back(fmt::format("--gpus-per-node={}", tasks[0].allocated_gpus));
        return words;
    }
    if (tasks.size() == 1) return {};
    std::vector<std::string> words{"mpirun", "-np", std::to_string(tasks.size())};
    if (hosts.size() > 1) words.insert(words.end(), {"--host", fmt::format("{}", fmt::join(slots, ","))});
    return words;
}

}  // namespace rollcall
