// Times `rollcall logs` on two cores, on the Flight Recorder dumps of a made-up job in which one rank has stopped.
// `logs_bench ROLLCALL FOLDER [--keep] [--small]` needs 8 GB in FOLDER. `--small` leaves out the job of 16,384 ranks.

#include <fmt/format.h>
#include <sched.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <filesystem>
#include <fstream>
#include <future>
#include <nlohmann/json.hpp>
#include <stdexcept>

#include "child_cost.hpp"
#include "file_bench.hpp"
#include "scoreboard.hpp"
#include "support/made_up_dump.hpp"

namespace rollcall::bench {
namespace {

namespace fs = std::filesystem;
using job_logs::CallState;
using job_logs::DumpEntry;
using job_logs::DumpGroup;
using job_logs::RankDump;

constexpr int tp_size = 8;
constexpr int pp_size = 16;
constexpr int entries_of_a_dump = 2000;
constexpr int frames_of_an_entry = 20;
constexpr int cores = 2;

enum Group : std::uint32_t { world, tp, pp, dp };
enum Shape : std::uint32_t { activations, send_on, receive, gradients, loss };

struct StepCall {
    Group group;
    Shape shape;
};

/// All ranks make these calls. The stages of the pipeline form a ring, as in an interleaved schedule.
std::vector<StepCall> calls_of_a_step() {
    std::vector<StepCall> calls;
    for (int microbatch = 0; microbatch < 4; ++microbatch) {
        calls.insert(calls.end(), {{pp, send_on}, {pp, receive}});
        calls.insert(calls.end(), 16, {tp, activations});
    }
    calls.insert(calls.end(), {{dp, gradients}, {world, loss}});
    return calls;
}

/// The culprit stops before the last tp call of a step. Its tp group waits there, the rest of its stage in the dp call,
/// and all other ranks in the last call.
struct StoppedJob {
    int ranks;
    bool is_json = false;

    int stage_size() const { return ranks / pp_size; }
    int culprit() const { return 5 * stage_size() + stage_size() / 2 + 3; }
    std::string name() const { return fmt::format("{} dumps as {}", ranks, is_json ? "JSON" : "pickles"); }

    int calls_not_made(int rank) const {
        if (rank == culprit()) return 3;
        if (rank / tp_size == culprit() / tp_size) return 2;
        return rank / stage_size() == culprit() / stage_size() ? 1 : 0;
    }

    std::vector<DumpGroup> groups_of(int rank) const {
        const auto group = [&](int number, const char* description, int size, int stride) {
            DumpGroup made{std::to_string(number), description};
            for (int nth = 0; nth < size; ++nth) made.ranks.push_back(rank + (nth - rank / stride % size) * stride);
            return made;
        };
        const int first_pp = 1 + ranks / tp_size;
        const int first_dp = first_pp + stage_size();
        return {
            group(0, "default_pg", ranks, 1), group(1 + rank / tp_size, "tp", tp_size, 1),
            group(first_pp + rank % stage_size(), "pp", pp_size, stage_size()),
            group(first_dp + rank / stage_size() * tp_size + rank % tp_size, "dp", stage_size() / tp_size, tp_size)};
    }

    RankDump dump_of(int rank) const {
        constexpr int steps = 30;
        const int stage = rank / stage_size();
        RankDump dump{.rank = rank, .groups = groups_of(rank)};
        dump.shapes = {{"all_reduce", "nccl", -1, 1 << 24, 1 << 24, "BFloat16", "BFloat16"},
                       {"send", "nccl", (stage + 1) % pp_size, 1 << 21, 1 << 21, "BFloat16", "BFloat16"},
                       {"recv", "nccl", (stage + pp_size - 1) % pp_size, 1 << 21, 1 << 21, "BFloat16", "BFloat16"},
                       {"all_reduce", "nccl", -1, 1 << 28, 1 << 28, "Float", "Float"},
                       {"all_reduce", "nccl", -1, 1, 1, "Float", "Float"}};
        const std::vector<StepCall> step = calls_of_a_step();
        const std::int64_t made = steps * std::ssize(step) - calls_not_made(rank);
        std::array<std::int64_t, 4> numbers{};
        for (std::int64_t nth = 0; nth < made; ++nth) {
            const auto [group, shape] = step[nth % step.size()];
            const std::int64_t number = ++numbers.at(group);
            const bool waits = nth + 1 == made && rank != culprit();
            const std::int64_t now_ns = 1'798'675'189'000'000'000 + nth * 10'000'000 + rank;
            dump.groups[group].last_enqueued = number;
            if (!waits) dump.groups[group].last_completed = number;
            if (nth < made - entries_of_a_dump) continue;
            dump.entries.push_back(DumpEntry{group, shape, nth, group == pp ? 0 : number, group == pp ? number : 0,
                                             number, group == pp, !waits,
                                             waits ? CallState::scheduled : CallState::completed, 600'000, now_ns, -1,
                                             waits ? -1 : now_ns + 5'000'000});
        }
        return dump;
    }
};

void write_dumps(const StoppedJob& job, const fs::path& folder) {
    const auto write_share = [&](int first) {
        for (int rank = first; rank < job.ranks; rank += cores) {
            const RankDump dump = job.dump_of(rank);
            std::ofstream file(folder / fmt::format("rank_{}{}", rank, job.is_json ? ".json" : ""));
            file << (job.is_json ? testing::dump_as_json(dump) : testing::dump_as_pickle(dump, frames_of_an_entry));
            if (!file.flush()) throw std::runtime_error(fmt::format("cannot write in {}", folder.c_str()));
        }
    };
    std::array<std::future<void>, cores> shares;
    for (int first = 0; first < cores; ++first) shares.at(first) = std::async(std::launch::async, write_share, first);
    for (auto& share : shares) share.get();
}

/// The children inherit it.
void limit_cores() {
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) != 0) throw std::runtime_error("cannot read the CPU affinity");
    for (int cpu = CPU_SETSIZE - 1; CPU_COUNT(&allowed) > cores; --cpu) CPU_CLR(cpu, &allowed);
    if (sched_setaffinity(0, sizeof allowed, &allowed) != 0) throw std::runtime_error("cannot set the CPU affinity");
}

/// A reader that skipped dumps would be quick too, but it would blame their ranks.
void require_culprit(const fs::path& output, int rank) {
    const auto culprits = nlohmann::json::parse(std::ifstream(output)).at("culprits");
    if (culprits.size() != 1 || culprits[0].at("rank") != rank || culprits[0].at("reason") != "call_not_made")
        throw std::runtime_error(
            fmt::format("the culprit is rank {}, but the command gave {:.400}", rank, culprits.dump()));
}

struct JobCost {
    double wall_s;
    Cost cost;
};

JobCost measure(const std::string& tool, const fs::path& parent, const StoppedJob& job, bool keeps) {
    const fs::path folder = parent / fmt::format("{}{}", job.is_json ? "json" : "pickle", job.ranks);
    const fs::path output = folder.string() + ".output";
    if (!fs::exists(output)) {
        fs::create_directories(folder);
        cost_in_child("writing " + folder.string(), [&] { write_dumps(job, folder); });
    }
    const auto start = std::chrono::steady_clock::now();
    const Cost cost = cost_of_command({tool, "logs", "--format", "json", folder}, output);
    const std::chrono::duration<double> wall = std::chrono::steady_clock::now() - start;
    cost_in_child("checking the culprit", [&] { require_culprit(output, job.culprit()); });

    double bytes = 0;
    for (const auto& file : fs::directory_iterator(folder)) bytes += static_cast<double>(file.file_size());
    fmt::print("{:<22} {:5.1f} GB {:6.1f} s {:6.1f} s of CPU time ({:.2f} us for each entry) {:5.0f} MB of memory\n",
               job.name(), bytes / 1e9, wall.count(), cost.cpu_s, cost.cpu_s * 1e6 / job.ranks / entries_of_a_dump,
               cost.memory_mb);
    if (!keeps) fs::remove_all(folder);
    return {wall.count(), cost};
}

bool run(const std::string& tool, const fs::path& folder, bool keeps, bool is_small) {
    limit_cores();
    for (const bool is_json : {false, true}) measure(tool, folder, {1024, is_json}, keeps);
    if (is_small) return true;
    const StoppedJob largest{16'384};
    const auto [wall_s, cost] = measure(tool, folder, largest, keeps);
    Scoreboard board;
    board.add({"time / 60 s", 1, true}, largest.name(), wall_s / 60);
    board.add({"memory / 2 GB", 1, true}, largest.name(), cost.memory_mb / 2000);
    return board.report();
}

}  // namespace
}  // namespace rollcall::bench

int main(int argc, char** argv) {
    std::vector<std::string> arguments(argv + 1, argv + argc);
    const bool is_small = std::erase(arguments, "--small") > 0;
    return rollcall::bench::run_file_bench("logs_bench", arguments,
                                           [&](const auto& tool, const auto& folder, bool keeps) {
                                               return rollcall::bench::run(tool, folder, keeps, is_small);
                                           });
}
