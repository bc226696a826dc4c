// compare_rates FILE [DRAWS [SIZE]] prints how `rollcall compare` judges subsets of the runs in FILE, which must all be
// repeats of one command. With SIZE, in bytes, only that size counts. docs/comparing.md has the figures.

#include <fmt/format.h>

#include <algorithm>
#include <cstdio>
#include <random>

#include "compare/comparison.hpp"
#include "store/results_reader.hpp"

namespace rollcall {
namespace {

struct RunCounts {
    std::size_t base = 0;
    std::size_t fresh = 0;
};

class MismatchCount {
public:
    /// Compares the first runs of `drawn` with the next ones, whose times it multiplies by `factor`.
    void add(std::span<const TimedRun> drawn, RunCounts counts, double factor) {
        const auto chosen = drawn.subspan(counts.base, counts.fresh);
        std::vector<TimedRun> fresh(chosen.begin(), chosen.end());
        for (TimedRun& run : fresh) {
            for (auto& entry : run.times_us) entry.second *= factor;
        }
        const std::vector<Finding> findings = compare_runs(drawn.first(counts.base), fresh).findings;
        const bool is_slow = std::ranges::count(findings, Verdict::slow, &Finding::kind) > 0;
        verdicts_.push_back(is_slow ? Verdict::slow : verdict_of(findings));
    }

    std::string cell() const { return fmt::format(" {:.1f}% ({:.1f}%) |", share(Verdict::slow), share(Verdict::pass)); }

private:
    double share(Verdict verdict) const {
        return 100.0 * static_cast<double>(std::ranges::count(verdicts_, verdict)) /
               static_cast<double>(verdicts_.size());
    }

    std::vector<Verdict> verdicts_;
};

std::vector<TimedRun> read_pool(const char* file, std::uint64_t only_bytes) {
    std::vector<TimedRun> pool;
    read_runs(
        file, [](const RunRecord& record) { return record.run.verdict == Verdict::pass; }, Timings::skip,
        [&](RunRecord record) {
            std::erase_if(record.rows, [&](const Row& row) { return only_bytes != 0 && row.bytes != only_bytes; });
            record.run.started.clear();  // or the judge would sort a random draw by date
            record.facts.clear();
            pool.push_back(timed_run_of(record));
        });
    return pool;
}

std::string at_random(std::vector<TimedRun> pool, RunCounts counts, int draws, double factor) {
    std::mt19937_64 random(1);
    MismatchCount mismatch_count;
    for (int draw = 0; draw < draws; ++draw) {
        std::ranges::shuffle(pool, random);
        mismatch_count.add(pool, counts, factor);
    }
    return mismatch_count.cell();
}

std::string in_order(std::span<const TimedRun> pool, RunCounts counts) {
    MismatchCount mismatch_count;
    for (std::size_t first = 0; first + counts.base + counts.fresh <= pool.size(); ++first) {
        mismatch_count.add(pool.subspan(first), counts, 1);
    }
    return mismatch_count.cell();
}

void print_rates(const std::vector<TimedRun>& pool, int draws) {
    fmt::print("{} runs. Each cell is the share that ends SLOW, and in brackets the share that passes.\n", pool.size());
    fmt::print("| runs | unchanged | unchanged, in order | × 1.5 | × 3 | × 10 |\n|---|---|---|---|---|---|\n");
    for (const RunCounts counts : {RunCounts{1, 1}, {2, 2}, {3, 3}, {5, 5}, {10, 10}, {2, 1}, {5, 1}, {20, 1}}) {
        if (counts.base + counts.fresh > pool.size()) continue;
        fmt::print("| {} and {} |{}{}", counts.base, counts.fresh, at_random(pool, counts, draws, 1),
                   in_order(pool, counts));
        for (const double factor : {1.5, 3.0, 10.0}) {
            fmt::print("{}", at_random(pool, counts, std::max(draws / 5, 1), factor));
        }
        fmt::print("\n");
    }
}

}  // namespace
}  // namespace rollcall

int main(int argc, char** argv) {
    try {
        if (argc < 2) throw std::runtime_error("usage: compare_rates FILE [DRAWS [SIZE]]");
        rollcall::print_rates(rollcall::read_pool(argv[1], argc > 3 ? std::stoull(argv[3]) : 0),
                              argc > 2 ? std::stoi(argv[2]) : 1000);
    } catch (const std::exception& error) {
        std::fprintf(stderr, "error: %s\n", error.what());
        return 2;
    }
}
