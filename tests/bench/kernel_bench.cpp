// The host's kernels against memset and memcmp. docs/performance.md gives the method and the figures.

#include <benchmark/benchmark.h>
#include <fmt/format.h>

#include <algorithm>
#include <ctime>
#include <functional>
#include <map>
#include <stdexcept>

#include "core/bytes.hpp"
#include "kernels/host.hpp"
#include "kernels/host_path.hpp"
#include "scoreboard.hpp"

namespace rollcall::bench {
namespace {

using namespace kernels;

constexpr std::uint64_t buffer_bytes = 256 * MiB;
constexpr int rounds = 5;
constexpr int few_ranks = 2;
constexpr int many_ranks = 16384;

/// This thread's CPU time, which leaves out what other programs take of its core.
double seconds_for(const std::function<void()>& work) {
    timespec begin{};
    timespec end{};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &begin);
    work();
    benchmark::ClobberMemory();
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &end);
    return static_cast<double>(end.tv_sec - begin.tv_sec) + 1e-9 * static_cast<double>(end.tv_nsec - begin.tv_nsec);
}

/// A ratio from each round, by name. Both sides of a ratio are timed in the same round, so drift cancels.
class Ratios {
public:
    void add(const std::string& name, double ratio) { samples_[name].push_back(ratio); }

    /// Shows the median in the benchmark's row, and returns it.
    double publish(const std::string& name, benchmark::State& state) {
        std::vector<double>& samples = samples_.at(name);
        std::sort(samples.begin(), samples.end());
        return state.counters[name] = samples[samples.size() / 2];
    }

private:
    std::map<std::string, std::vector<double>> samples_;
};

class Bench {
public:
    /// The last rank's input is the dearest to make, where ranks differ at all.
    void against_libc(benchmark::State& state, DataType type, ReduceOp op) {
        const Pattern pattern = make_pattern(type, op, few_ranks, 1);
        const int input = few_ranks - 1;
        const int output = op == ReduceOp::none ? 0 : Origin::reduction;
        Ratios ratios;
        while (state.KeepRunning()) {
            const double set = seconds_for([&] { memset(data_.data(), 1, buffer_bytes); });
            const double compare = seconds_for([&] { require(memcmp(data_.data(), ones_.data(), buffer_bytes) == 0); });
            ratios.add("fill", set / time_fill(pattern, input, Ink::value));
            ratios.add("verify_input", compare / time_verify(pattern, input));
            ratios.add("poison", set / time_fill(pattern, output, Ink::poison));
            time_fill(pattern, output, Ink::value);
            ratios.add("verify", compare / time_verify(pattern, output));
        }
        const bool is_common = bytes_of(type) == 4;
        for (const std::string step : {"fill", "poison", "verify", "verify_input"}) {
            const Target target{fmt::format("{}, {}", step.starts_with("verify") ? "verify / memcmp" : "fill / memset",
                                            is_common ? "float and 32-bit integers" : "the other types"),
                                is_common ? 0.9 : 0.5};
            scoreboard.add(target, fmt::format("{} {} {}", name_of(type), name_of(op), step),
                           ratios.publish(step, state));
        }
    }

    void at_many_ranks(benchmark::State& state, DataType type, ReduceOp op) {
        const auto time_at = [&](int ranks) {
            const Pattern pattern = make_pattern(type, op, ranks, 1);
            time_fill(pattern, Origin::reduction, Ink::value);
            return time_verify(pattern, Origin::reduction);
        };
        Ratios ratios;
        while (state.KeepRunning()) ratios.add("time_ratio", time_at(many_ranks) / time_at(few_ranks));
        scoreboard.add({"verify time, 16,384 ranks / 2 ranks", 1.1, true},
                       fmt::format("{} {}", name_of(type), name_of(op)), ratios.publish("time_ratio", state));
    }

    /// The mpi back end's own sum, on a segment of the size that stays in a cache. It has no target.
    void sum(benchmark::State& state, const HostPath& path, DataType type) {
        constexpr std::uint64_t bytes = 128 * KiB;
        const std::uint64_t count = bytes / bytes_of(type);
        const Pattern pattern = make_pattern(type, ReduceOp::sum, few_ranks, 1);
        fill(pattern, {data_.data(), 2 * count, {0, 0, count}}, Ink::value);
        while (state.KeepRunning()) {
            memcpy(&data_[2 * bytes], &data_[bytes], bytes);
            path.combine(type, ReduceOp::sum, data_.data(), &data_[2 * bytes], count);
        }
        state.SetBytesProcessed(static_cast<std::int64_t>(state.iterations() * bytes));
    }

    Scoreboard scoreboard;

private:
    static void require(bool is_right) {
        if (!is_right) throw std::logic_error("data that was just written is wrong");
    }

    Region region(const Pattern& pattern, int rank) {
        return {data_.data(), buffer_bytes / bytes_of(pattern.type), {rank, 0, 0}};
    }

    double time_fill(const Pattern& pattern, int rank, Ink ink) {
        return seconds_for([&] { fill(pattern, region(pattern, rank), ink); });
    }

    double time_verify(const Pattern& pattern, int rank) {
        Tally tally;
        const double seconds = seconds_for([&] { verify(pattern, region(pattern, rank), 0, tally); });
        require(tally.wrong == 0);
        return seconds;
    }

    std::vector<char> data_ = std::vector<char>(buffer_bytes, 1);
    std::vector<char> ones_ = data_;
};

auto* add_benchmark(const std::string& name, const std::function<void(benchmark::State&)>& body) {
    // NOLINTNEXTLINE(clang-analyzer-cplusplus.NewDeleteLeaks): the library keeps what is registered
    return benchmark::RegisterBenchmark(name.c_str(), body)->Unit(benchmark::kMillisecond);
}

void add_benchmarks(Bench& bench) {
    for (const DataType type : all_data_types) {
        const auto add_against_libc = [&](ReduceOp op) {
            add_benchmark(fmt::format("libc/{}/{}", name_of(type), name_of(op)), [&bench, type, op](auto& state) {
                bench.against_libc(state, type, op);
            })->Iterations(rounds);
        };
        add_against_libc(ReduceOp::none);
        std::ranges::for_each(all_reduce_ops, add_against_libc);
    }
    for (const DataType type : {DataType::float32, DataType::int32, DataType::f8e5m2}) {
        for (const ReduceOp op : {ReduceOp::sum, ReduceOp::avg}) {
            add_benchmark(fmt::format("ranks/{}/{}", name_of(type), name_of(op)), [&bench, type, op](auto& state) {
                bench.at_many_ranks(state, type, op);
            })->Iterations(2 * rounds - 1);
        }
    }
    for (const DataType type : {DataType::half, DataType::bfloat16, DataType::f8e4m3, DataType::f8e5m2}) {
        for (const HostPath& path : host_paths()) {
            add_benchmark(fmt::format("reduce/{}/{}", name_of(type), path.name), [&bench, &path, type](auto& state) {
                bench.sum(state, path, type);
            })->MinTime(0.1);
        }
    }
}

}  // namespace
}  // namespace rollcall::bench

int main(int argc, char** argv) try {
    benchmark::Initialize(&argc, argv);
    if (benchmark::ReportUnrecognizedArguments(argc, argv)) return 2;
    benchmark::AddCustomContext("path", rollcall::kernels::host_paths().front().name);
    rollcall::bench::Bench bench;
    rollcall::bench::add_benchmarks(bench);
    if (benchmark::RunSpecifiedBenchmarks() == 0) return 2;
    return bench.scoreboard.report() ? 0 : 1;
} catch (const std::exception& error) {
    fmt::print(stderr, "error: {}\n", error.what());
    return 4;
}
