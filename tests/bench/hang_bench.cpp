// How often the analysis of Flight Recorder dumps names the culprit of a simulated hang, and how often it names an
// innocent rank. It exits with 1 if any kind of fault misses the target.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "simulation_arguments.hpp"
#include "simulator/hang_simulator.hpp"
#include "support/blamed_ranks.hpp"

int main(int argc, char** argv) {
    using namespace rollcall;
    const auto arguments = bench::read_simulation_arguments({argv + 1, argv + argc}, {1}, 1);
    if (!arguments || argc > 2) {
        fmt::print(stderr, "usage: hang_bench [TRIALS]\n");
        return 2;
    }
    constexpr double least_named = 0.99;
    constexpr double most_innocent = 0.005;
    constexpr std::size_t most_seeds = 5;
    bool meets_target = true;
    fmt::print("{:<16} {:>7} {:>9} {:>7} {:>9}  first failed seeds\n", "fault", "trials", "culprits", "named",
               "innocent");
    for (const auto& [fault, name] : simulation::hang_faults) {
        simulation::HangTrials counts = simulation::run_hang_trials(fault, arguments->trials, 1, blamed_ranks);
        const bool misses =
            counts.named < least_named * counts.culprits || counts.with_innocent > most_innocent * counts.trials;
        meets_target = meets_target && !misses;
        counts.failed_seeds.resize(std::min(counts.failed_seeds.size(), most_seeds));
        fmt::print("{:<16} {:>7} {:>9} {:>7} {:>9}  {}{}\n", name, counts.trials, counts.culprits, counts.named,
                   counts.with_innocent, fmt::join(counts.failed_seeds, " "), misses ? "  MISSED" : "");
    }
    return meets_target ? 0 : 1;
}
