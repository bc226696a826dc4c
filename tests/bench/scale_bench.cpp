// Measures how process 0's work grows with the job. `scale_bench FOLDER [STAGE...]` leaves nothing in FOLDER.

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <ctime>

#include "core/bytes.hpp"
#include "heap_meter.hpp"
#include "scale_stages.hpp"
#include "scoreboard.hpp"

namespace rollcall::bench {
namespace {

constexpr std::array job_sizes{1'024, 4'096, 16'384};

/// The limit on the growth of the cost per rank, from the smallest job to the largest. Linear cost gives 1 and
/// quadratic
/// 16. Sorting, and data that outgrows the caches, give between 1 and 2.
constexpr double max_growth = 3;

struct Cost {
    double cpu_ms = 0;
    double peak_mib = 0;
    std::size_t text_bytes = 0;
};

double cpu_ms() { return 1e3 * static_cast<double>(std::clock()) / CLOCKS_PER_SEC; }

/// The shortest of three attempts, because noise only adds time. A stage that takes over a second runs once.
Cost cost_of(const Work& work) {
    Cost cost;
    for (int attempt = 0; attempt < 3 && cost.cpu_ms < 1000; ++attempt) {
        const double start_ms = cpu_ms();
        cost.peak_mib = static_cast<double>(peak_bytes_of([&] { cost.text_bytes = work(); })) / MiB;
        const double spent_ms = cpu_ms() - start_ms;
        cost.cpu_ms = attempt == 0 ? spent_ms : std::min(cost.cpu_ms, spent_ms);
    }
    return cost;
}

void measure_stage(const Stage& stage, MadeUpJob job, Scoreboard& board) {
    std::vector<Cost> costs;
    for (const int ranks : job_sizes) {
        job.ranks = ranks;
        costs.push_back(cost_of(stage.prepare(job)));
    }
    const double times_the_ranks = static_cast<double>(job_sizes.back()) / job_sizes.front();
    const double time_growth = costs[2].cpu_ms / costs[0].cpu_ms / times_the_ranks;
    const double memory_growth = costs[2].peak_mib / costs[0].peak_mib / times_the_ranks;
    fmt::print("{:<16}{:8.1f}{:8.1f}{:8.1f}{:8.2f}  {:8.1f}{:8.1f}{:8.1f}{:8.2f}  {:10}\n", stage.name, costs[0].cpu_ms,
               costs[1].cpu_ms, costs[2].cpu_ms, time_growth, costs[0].peak_mib, costs[1].peak_mib, costs[2].peak_mib,
               memory_growth, costs[2].text_bytes);
    std::fflush(stdout);
    const std::string subject = fmt::format("{}, {} a process", stage.name, job.ranks_per_process);
    board.add({"time a rank at 16,384 / at 1,024", max_growth, true}, subject, time_growth);
    board.add({"memory a rank at 16,384 / at 1,024", max_growth, true}, subject, memory_growth);
}

std::vector<Stage> stages_named(const std::vector<std::string>& names) {
    std::vector<Stage> all = scale_stages();
    if (names.empty()) return all;
    std::vector<Stage> chosen;
    for (const std::string& name : names) {
        const auto stage = std::ranges::find(all, name, &Stage::name);
        if (stage == all.end()) throw std::invalid_argument(fmt::format("there is no stage '{}'", name));
        chosen.push_back(*stage);
    }
    return chosen;
}

bool run(const std::filesystem::path& folder, const std::vector<Stage>& stages) {
    Scoreboard board;
    for (const int ranks_per_process : {8, 1}) {
        fmt::print("\n{:<16}{:^32}  {:^32}  {:>10}\n", fmt::format("{} a process", ranks_per_process), "CPU time (ms)",
                   "peak memory (MiB)", "text (B)");
        fmt::print("{0:<16}{1:8}{2:8}{3:8}{4:>8}  {1:8}{2:8}{3:8}{4:>8}  {3:10}\n", "ranks", job_sizes[0], job_sizes[1],
                   job_sizes[2], "growth");
        for (const Stage& stage : stages) measure_stage(stage, {0, ranks_per_process, folder}, board);
    }
    return board.report();
}

}  // namespace
}  // namespace rollcall::bench

int main(int argc, char** argv) {
    if (argc < 2) {
        fmt::print(stderr, "usage: scale_bench FOLDER [STAGE...]\n");
        return 2;
    }
    const auto folder = std::filesystem::path(argv[1]) / "scale_bench.files";
    int code = 2;
    try {
        std::filesystem::create_directories(folder);
        code = rollcall::bench::run(folder, rollcall::bench::stages_named({argv + 2, argv + argc})) ? 0 : 1;
    } catch (const std::exception& error) {
        fmt::print(stderr, "error: {}\n", error.what());
    }
    std::error_code ignored;
    std::filesystem::remove_all(folder, ignored);
    return code;
}
