// How often the analysis names the culprit of a simulated hang, and how often it names an innocent rank. It exits with
// 1 if all kinds of fault together miss the target, from the dumps alone or with the job's output.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "core/text.hpp"
#include "simulator/hang_simulator.hpp"
#include "support/blamed_ranks.hpp"

namespace {

using namespace rollcall::simulation;

void print_counts(std::string_view name, HangTrials counts) {
    constexpr std::size_t most_seeds = 5;
    counts.failed_seeds.resize(std::min(counts.failed_seeds.size(), most_seeds));
    fmt::print("{:<16} {:>7} {:>9} {:>7} {:>9}  {}\n", name, counts.trials, counts.culprits, counts.named,
               counts.with_innocent, fmt::join(counts.failed_seeds, " "));
}

bool meets_target(JobFiles files, int trials, int first_seed) {
    fmt::print("{}\n{:<16} {:>7} {:>9} {:>7} {:>9}  first failed seeds\n",
               files == JobFiles::dumps ? "From the dumps alone" : "With the job's output", "fault", "trials",
               "culprits", "named", "innocent");
    HangTrials total;
    for (const auto& [fault, name] : hang_faults) {
        const HangTrials counts = run_hang_trials(fault, files, trials, first_seed, rollcall::blamed_ranks);
        print_counts(name, counts);
        total += counts;
    }
    print_counts("all", total);
    const bool is_met = total.named >= 0.99 * total.culprits && total.with_innocent <= 0.005 * total.trials;
    fmt::print("{:.2f}% named{}\n\n", 100.0 * total.named / total.culprits, is_met ? "" : "  MISSED");
    return is_met;
}

}  // namespace

int main(int argc, char** argv) {
    const int trials = argc > 1 ? rollcall::to_number<int>(argv[1]).value_or(0) : 1000;
    const int first_seed = argc > 2 ? rollcall::to_number<int>(argv[2]).value_or(0) : 1;
    if (trials < 1 || first_seed < 1 || argc > 3) {
        fmt::print(stderr, "usage: hang_bench [TRIALS [FIRST_SEED]]\n");
        return 2;
    }
    const bool from_dumps = meets_target(JobFiles::dumps, trials, first_seed);
    return meets_target(JobFiles::dumps_and_output, trials, first_seed) && from_dumps ? 0 : 1;
}
