// The host's kernels against memset and memcmp. docs/performance.md gives the method and the figures.

#include <benchmark/benchmark.h>
#include <fmt/format.h>

#include <algorithm>
#include <ctime>
#include <functional>
#include <stdexcept>

#include "core/bytes.hpp"
#include "kernels/host.hpp"
#include "kernels/host_path.hpp"
#include "scoreboard.hpp"

namespace rollcall::bench {
namespace {

using namespace kernels;

constexpr std::uint64_t buffer_bytes = 256 * MiB;
constexpr int rounds = 7;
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

/// Shows only each benchmark's medians, and holds them against the targets.
class MedianReporter : public benchmark::ConsoleReporter {
public:
    MedianReporter() : ConsoleReporter(OO_None) {}

    void ReportRuns(const std::vector<Run>& runs) override {
        for (const Run& run : runs) {
            if (run.aggregate_name != "median") continue;
            ConsoleReporter::ReportRuns({run});
            const std::string& name = run.run_name.function_name;
            for (const auto& [step, ratio] : run.counters) {
                if (name.starts_with("reduce/")) continue;
                scoreboard.add(target_for(name, step), fmt::format("{} {}", name, step), ratio);
            }
        }
    }

    Scoreboard scoreboard;

private:
    static Target target_for(const std::string& name, const std::string& step) {
        if (name.starts_with("ranks/")) return {"verify time, 16,384 ranks / 2 ranks", 1.1, true};
        const bool is_common = name.starts_with("libc/float/") || name.find("int32/") != std::string::npos;
        return {fmt::format("{}, {}", step.starts_with("verify") ? "verify / memcmp" : "fill / memset",
                            is_common ? "float and 32-bit integers" : "the other types"),
                is_common ? 0.9 : 0.5};
    }
};

/// A call is one round. Both sides of a ratio are timed in the same round, so drift cancels.
class Benchmark {
public:
    explicit Benchmark(const HostPath& path) : path_(path) {}

    /// The last rank's input is the dearest to make, where ranks differ at all.
    void against_libc(benchmark::State& state, DataType type, ReduceOp op) {
        const Pattern pattern = make_pattern(type, op, few_ranks, 1);
        const int input = few_ranks - 1;
        const int output = op == ReduceOp::none ? 0 : Origin::reduction;
        while (state.KeepRunning()) {
            const double set = seconds_for([&] { memset(data_.data(), 1, buffer_bytes); });
            const double compare = seconds_for([&] { require(memcmp(data_.data(), ones_.data(), buffer_bytes) == 0); });
            state.counters["fill"] = set / time_fill(pattern, input, FillMode::value);
            state.counters["verify_input"] = compare / time_verify(pattern, input);
            state.counters["poison"] = set / time_fill(pattern, output, FillMode::poison);
            time_fill(pattern, output, FillMode::value);
            state.counters["verify"] = compare / time_verify(pattern, output);
        }
    }

    void at_many_ranks(benchmark::State& state, DataType type, ReduceOp op) {
        const auto time_at = [&](int ranks) {
            const Pattern pattern = make_pattern(type, op, ranks, 1);
            time_fill(pattern, Origin::reduction, FillMode::value);
            return time_verify(pattern, Origin::reduction);
        };
        while (state.KeepRunning()) state.counters["time_ratio"] = time_at(many_ranks) / time_at(few_ranks);
    }

    /// The mpi back end's own sum, on a segment of the size that stays in a cache. It has no target.
    void sum(benchmark::State& state, const HostPath& path, DataType type) {
        constexpr std::uint64_t bytes = 128 * KiB;
        const std::uint64_t count = bytes / bytes_of(type);
        const Pattern pattern = make_pattern(type, ReduceOp::sum, few_ranks, 1);
        fill(pattern, {data_.data(), 2 * count, {0, 0, count}}, FillMode::value);
        while (state.KeepRunning()) {
            memcpy(&data_[2 * bytes], &data_[bytes], bytes);
            path.combine(type, ReduceOp::sum, data_.data(), &data_[2 * bytes], count);
        }
        state.SetBytesProcessed(static_cast<std::int64_t>(state.iterations() * bytes));
    }

private:
    static void require(bool is_right) {
        if (!is_right) throw std::logic_error("data that was just written is wrong");
    }

    Region region(const Pattern& pattern, int rank) {
        return {data_.data(), buffer_bytes / bytes_of(pattern.type), {rank, 0, 0}};
    }

    double time_fill(const Pattern& pattern, int rank, FillMode fill_mode) {
        return seconds_for([&] { fill(path_, pattern, region(pattern, rank), fill_mode); });
    }

    double time_verify(const Pattern& pattern, int rank) {
        MismatchCount mismatch_count;
        const double seconds = seconds_for([&] { verify(path_, pattern, region(pattern, rank), 0, mismatch_count); });
        require(mismatch_count.wrong == 0);
        return seconds;
    }

    const HostPath& path_;
    std::vector<char> data_ = std::vector<char>(buffer_bytes, 1);
    std::vector<char> ones_ = data_;
};

auto* add_benchmark(const std::string& name, const std::function<void(benchmark::State&)>& body) {
    // NOLINTNEXTLINE(clang-analyzer-cplusplus.NewDeleteLeaks): the library keeps what is registered
    return benchmark::RegisterBenchmark(name.c_str(), body)->Unit(benchmark::kMillisecond)->Repetitions(rounds);
}

void add_benchmarks(Benchmark& bench) {
    for (const DataType type : all_data_types) {
        const auto add_against_libc = [&](ReduceOp op) {
            add_benchmark(fmt::format("libc/{}/{}", name_of(type), name_of(op)), [&bench, type, op](auto& state) {
                bench.against_libc(state, type, op);
            })->Iterations(1);
        };
        add_against_libc(ReduceOp::none);
        std::ranges::for_each(all_reduce_ops, add_against_libc);
    }
    for (const DataType type : {DataType::float32, DataType::int32, DataType::f8e5m2}) {
        for (const ReduceOp op : {ReduceOp::sum, ReduceOp::avg}) {
            add_benchmark(fmt::format("ranks/{}/{}", name_of(type), name_of(op)), [&bench, type, op](auto& state) {
                bench.at_many_ranks(state, type, op);
            })->Iterations(1);
        }
    }
    for (const DataType type : {DataType::half, DataType::bfloat16, DataType::f8e4m3, DataType::f8e5m2}) {
        for (const HostPath& path : host_paths()) {
            add_benchmark(fmt::format("reduce/{}/{}", name_of(type), path.name), [&bench, &path, type](auto& state) {
                bench.sum(state, path, type);
            })->MinTime(0.02);
        }
    }
}

const HostPath& path_named(std::string_view name) {
    const auto found = std::ranges::find(host_paths(), name, &HostPath::name);
    if (found == host_paths().end()) throw std::runtime_error(fmt::format("this processor has no path '{}'", name));
    return *found;
}

}  // namespace
}  // namespace rollcall::bench

int main(int argc, char** argv) try {
    // Another guest on the same core slows the fills for seconds on end, which must not take in all rounds of a case.
    std::string interleave = "--benchmark_enable_random_interleaving=true";
    std::vector<char*> words(argv, argv + argc);
    words.insert(words.begin() + 1, interleave.data());
    argv = words.data();
    benchmark::Initialize(&++argc, argv);
    const bool names_path = argc == 2 && argv[1][0] != '-';
    if (!names_path && benchmark::ReportUnrecognizedArguments(argc, argv)) return 2;
    const auto& path = names_path ? rollcall::bench::path_named(argv[1]) : rollcall::kernels::host_paths().front();
    benchmark::AddCustomContext("path", path.name);
    rollcall::bench::Benchmark bench(path);
    rollcall::bench::add_benchmarks(bench);
    rollcall::bench::MedianReporter reporter;
    if (benchmark::RunSpecifiedBenchmarks(&reporter) == 0) return 2;
    return reporter.scoreboard.report() ? 0 : 1;
} catch (const std::exception& error) {
    fmt::print(stderr, "error: {}\n", error.what());
    return 4;
}
