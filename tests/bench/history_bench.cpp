// Times `rollcall history`, `report` and the Prometheus export on years of made-up nightly checks.
// `history_bench ROLLCALL FOLDER` leaves nothing in FOLDER, unless `--keep` follows; then the next run finds its files.

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <nlohmann/json.hpp>
#include <stdexcept>

#include "child_cost.hpp"
#include "file_bench.hpp"
#include "scoreboard.hpp"
#include "store/check_writer.hpp"
#include "support/made_up_check.hpp"

namespace rollcall::bench {
namespace {

namespace fs = std::filesystem;

struct Nights {
    int count = 365;
    int hosts = 1024;

    std::string name() const { return fmt::format("{} nights of {} hosts", count, hosts); }
};

/// Only the last night has its whole runs in `results.h5.runs`, as if the older ones had been deleted.
void write_nights(const fs::path& file, Nights nights) {
    const int nights_of_a_batch = std::clamp(30'000 / nights.hosts, 1, 30);
    std::vector<RunRecord> batch;
    for (int night = 0; night + 1 < nights.count; ++night) {
        auto made = nights.hosts > max_hosts_stored_whole ? testing::made_up_condensed_check(night, nights.hosts)
                                                          : testing::made_up_check(night, nights.hosts);
        std::ranges::move(made.stages, std::back_inserter(batch));
        batch.push_back(std::move(made.check));
        if ((night + 1) % nights_of_a_batch != 0 && night + 2 < nights.count) continue;
        store_runs(file, batch);
        batch.clear();
    }
    testing::MadeUpCheck last = testing::made_up_check(nights.count - 1, nights.hosts);
    CheckWriter writer(file, last.check);
    for (RunRecord& stage : last.stages) writer.add_stage(std::move(stage));
    writer.publish(last.check);
}

/// A reader that skipped runs would be quick too.
void require_every_night(const nlohmann::json& history, Nights nights) {
    std::size_t expected = 0;
    for (int night = 0; night < nights.count; ++night) expected += testing::slow_hosts_in(night, nights.hosts).size();
    std::size_t blamed = 0;
    for (const auto& host : history.at("hosts")) {
        if (host.at("runs") != nights.count) throw std::runtime_error("the history of a host lacks nights");
        blamed += host.at("blamed").get<std::size_t>();
    }
    if (std::ssize(history.at("hosts")) != nights.hosts || blamed != expected)
        throw std::runtime_error("the history lacks hosts or faults");
}

struct Reader {
    std::string name;
    std::vector<std::string> arguments;
};

const std::vector<Reader>& readers() {
    static const std::vector<Reader> all{
        {"history", {"history", "--format", "json"}},
        {"report", {"report", "--format", "html"}},
        {"report --host", {"report", "--format", "html", "--host", testing::made_up_host_name(3)}},
        {"prometheus", {"export", "--format", "prometheus"}}};
    return all;
}

/// The median of three runs, or one run if that takes long.
Cost cost_of_reader(const std::string& tool, const Reader& reader, const fs::path& file, const fs::path& output) {
    std::vector<std::string> words{tool};
    words.insert(words.end(), reader.arguments.begin(), reader.arguments.end());
    words.push_back(file);
    constexpr double long_run_s = 10;
    std::vector<Cost> costs;
    while (costs.empty() || (costs.size() < 3 && costs[0].cpu_s < long_run_s)) {
        costs.push_back(cost_of_command(words, output));
    }
    std::ranges::sort(costs, {}, &Cost::cpu_s);
    return costs[costs.size() / 2];
}

double megabytes_in(const fs::path& folder) {
    std::error_code missing;
    double bytes = 0;
    for (const auto& entry : fs::directory_iterator(folder, missing)) {
        if (entry.is_regular_file()) bytes += static_cast<double>(entry.file_size());
    }
    return bytes / 1e6;
}

/// One cost for each of the `readers`.
std::vector<Cost> measure(const std::string& tool, const fs::path& parent, Nights nights, bool keeps) {
    const fs::path folder = parent / fmt::format("{}x{}", nights.count, nights.hosts);
    const fs::path file = folder / "results.h5";
    const fs::path output = folder / "output";
    if (!fs::exists(output)) {
        fs::remove_all(folder);
        fs::create_directories(folder);
        cost_in_child("writing " + file.string(), [&] { write_nights(file, nights); });
    }
    fmt::print("{}: {} MB, and {:.0f} MB in the last night's whole runs\n", nights.name(),
               fs::file_size(file) / 1'000'000, megabytes_in(folder / "results.h5.runs"));
    std::vector<Cost> costs;
    for (const Reader& reader : readers()) {
        costs.push_back(cost_of_reader(tool, reader, file, output));
        fmt::print("  {:<14} {:6.2f} s of CPU time {:6.0f} MB of memory {:7.2f} MB of output\n", reader.name,
                   costs.back().cpu_s, costs.back().memory_mb, static_cast<double>(fs::file_size(output)) / 1e6);
        if (reader.name != "history") continue;
        cost_in_child("checking the history",
                      [&] { require_every_night(nlohmann::json::parse(std::ifstream(output)), nights); });
    }
    if (!keeps) fs::remove_all(folder);
    return costs;
}

bool run(const std::string& tool, const fs::path& folder, bool keeps) {
    Scoreboard board;
    const auto judge = [&](Nights nights, const std::vector<Cost>& bases, const Target& time, const Target& memory) {
        std::vector<Cost> costs = measure(tool, folder, nights, keeps);
        for (std::size_t nth = 0; nth < costs.size(); ++nth) {
            const std::string subject = fmt::format("{}, {}", readers()[nth].name, nights.name());
            board.add(time, subject, costs[nth].cpu_s / bases[nth].cpu_s);
            board.add(memory, subject, costs[nth].memory_mb / bases[nth].memory_mb);
        }
        return costs;
    };
    const std::vector limits(readers().size(), Cost{10, 2000});
    const Target time{"a year's CPU time / 10 s", 1, true};
    const Target memory{"a year's memory / 2 GB", 1, true};
    const std::vector<Cost> year = judge({}, limits, time, memory);
    for (const Nights larger : {Nights{.count = 3650}, Nights{.hosts = 10'240}}) {
        judge(larger, year, {"CPU time at ten times the size / a year's", 12, true},
              {"memory at ten times the size / a year's", 12, true});
    }
    for (const int hosts : {64, max_hosts_stored_whole}) judge({.hosts = hosts}, limits, time, memory);
    return board.report();
}

}  // namespace
}  // namespace rollcall::bench

int main(int argc, char** argv) {
    return rollcall::bench::run_file_bench("history_bench", {argv + 1, argv + argc}, rollcall::bench::run);
}
