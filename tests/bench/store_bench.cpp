// Times appending to and reading a large results file. `store_bench ROLLCALL FOLDER` leaves nothing in FOLDER, unless
// `--keep` follows; then the next run finds its files there.

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <filesystem>

#include "core/text.hpp"
#include "file_bench.hpp"
#include "scoreboard.hpp"
#include "store/results_reader.hpp"
#include "store/run_writer.hpp"

namespace rollcall::bench {
namespace {

namespace fs = std::filesystem;

constexpr int ranks_of_a_run = 16;
constexpr int runs_in_large = 10'000;
constexpr int runs_in_small = 100;

/// A sweep of 28 sizes, in both placements.
RunRecord sweep_on(int ranks) {
    RunRecord record{.run = {.run_id = new_run_id(),
                             .test = "allreduce",
                             .backend = "nccl",
                             .ranks = ranks,
                             .hosts = ranks / 8,
                             .started = utc_now(),
                             .finished = utc_now(),
                             .verdict = Verdict::pass,
                             .program = "allreduce_test",
                             .command = "allreduce_test -b 8 -e 1G"}};
    for (int rank = 0; rank < ranks; ++rank) {
        record.ranks.push_back({rank, fmt::format("node{:03}", rank / 8), rank % 8, fmt::format("GPU-{:036}", rank),
                                "0000:1b:00", "NVIDIA H100 80GB HBM3", rank, 4000 + rank});
    }
    for (int i = 0; i < 40; ++i) record.facts.push_back({"", fmt::format("tag.key{}", i), "some value"});
    for (int i = 0; i < 56; ++i) {
        record.rows.push_back({.bytes = std::uint64_t{8} << (i / 2),
                               .dtype = "float",
                               .op = "sum",
                               .in_place = i % 2 == 1,
                               .time_us = 10.0 + i,
                               .wrong = 0,
                               .rank_times_us = std::vector(ranks, 10.0 + i)});
    }
    return record;
}

/// All that a test does to the file.
void append_as_a_test(const fs::path& file) {
    static RunRecord record = sweep_on(ranks_of_a_run);
    record.run.run_id = new_run_id();
    require_appendable(file);
    RunWriter(file, {.run = record.run}).publish(record);
}

// One at a time, as that scatters each table through the file.
void fill(const fs::path& file, int runs) {
    for (auto held = fs::exists(file) ? std::ssize(ResultsReader(file)) : 0; held < runs; ++held) {
        store_runs(file, {sweep_on(ranks_of_a_run)});
    }
}

double seconds_of(const auto& work) {
    const auto start = std::chrono::steady_clock::now();
    work();
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

double median_of(std::vector<double> values) {
    std::ranges::sort(values);
    return values[values.size() / 2];
}

double timed(const std::string& name, const auto& work) {
    const double seconds = median_of({seconds_of(work), seconds_of(work), seconds_of(work)});
    fmt::print("{:<46} {:.3f} s\n", name, seconds);
    return seconds;
}

void time_appends(const fs::path& small, const fs::path& large, Scoreboard& board) {
    constexpr int pairs = 21;
    std::vector<double> to_small;
    std::vector<double> to_large;
    for (int i = 0; i < pairs; ++i) {
        to_small.push_back(seconds_of([&] { append_as_a_test(small); }));
        to_large.push_back(seconds_of([&] { append_as_a_test(large); }));
    }
    fmt::print("{:<46} {:.4f} s\n{:<46} {:.4f} s\n", "append to the small file", median_of(to_small),
               "append to the large file", median_of(to_large));
    board.add({"append to 1 GB / append to 10 MB", 2, true}, "one run", median_of(to_large) / median_of(to_small));
    timed("append to the large file, by a full copy", [&] {
        fs::permissions(large, fs::status(large).permissions());
        append_as_a_test(large);
    });
}

void time_show(const std::string& tool, const fs::path& large, Scoreboard& board) {
    for (const std::string options : {"", "--run last", "--tag 'key0=some value'"}) {
        const std::string command = fmt::format("{} {} >/dev/null", shell_line({tool, "show", large}), options);
        const double seconds = timed("show " + options, [&] {
            if (std::system(command.c_str()) != 0) throw std::runtime_error(command + " failed");
        });
        board.add({"show on 1 GB / 1 s", 1, true}, "show " + options, seconds);
    }
}

void read_all(const fs::path& file, Timings timings) {
    read_runs(
        file, [](const RunRecord&) { return true; }, timings, [](const RunRecord&) {});
}

bool run(const std::string& tool, const fs::path& folder, bool /*keeps*/) {
    const fs::path small = folder / "small.h5";
    const fs::path large = folder / "large.h5";
    const fs::path wide = folder / "wide.h5";
    fill(small, runs_in_small);
    fill(large, runs_in_large);
    if (!fs::exists(wide)) store_runs(wide, {sweep_on(4096)});
    for (const auto& file : {small, large, wide}) {
        fmt::print("{}: {} MB, {}\n", file.filename().string(), fs::file_size(file) / 1'000'000,
                   count_of(ResultsReader(file).size(), "run"));
    }
    Scoreboard board;
    time_appends(small, large, board);
    time_show(tool, large, board);
    timed("read every run of the large file, less timings", [&] { read_all(large, Timings::skip); });
    timed("read a run of 4,096 ranks", [&] { read_all(wide, Timings::read); });
    return board.report();
}

}  // namespace
}  // namespace rollcall::bench

int main(int argc, char** argv) {
    return rollcall::bench::run_file_bench("store_bench", {argv + 1, argv + argc}, rollcall::bench::run);
}
