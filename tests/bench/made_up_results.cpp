// made_up_results FILE RUNS RANKS [ITERATIONS] fills a results file with synthetic runs, for timing its readers.
// ITERATIONS adds that many times for each rank and row, as `-I 1` does.

#include "../unit/report/made_up.hpp"
#include "core/text.hpp"
#include "store/run_writer.hpp"

int main(int argc, char** argv) try {
    using namespace rollcall;
    const auto number = [&](int nth) { return nth < argc ? to_number<int>(argv[nth]).value_or(-1) : 0; };
    const int runs = number(2);
    const int ranks = number(3);
    const int iterations = number(4);
    if (runs < 1 || ranks < 1 || iterations < 0) throw std::invalid_argument("give FILE RUNS RANKS [ITERATIONS].");
    std::vector<RunRecord> records(runs);
    for (int nth = 0; nth < runs; ++nth) {
        records[nth] = rollcall::testing::made_up_run(ranks, nth);
        for (Row& row : records[nth].rows)
            row.iteration_times_us.assign(row.rank_times_us.size() * iterations, row.time_us);
    }
    store_runs(argv[1], records);
} catch (const std::exception& error) {
    std::fprintf(stderr, "error: %s\n", error.what());
    return 2;
}
