#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <random>

#include "core/quantile.hpp"
#include "core/replay_rows.hpp"

namespace rollcall::testing {

/// A replay that never ran, of a layout in which tp is the innermost dimension and dp the outermost.
struct MadeUpReplay {
    int tp = 4;
    int pp = 3;
    int dp = 3;
    int ranks_per_host = 4;
    int periods = 1;
    int steps = 10;
    double group_noise = 0;  ///< the standard deviation of a healthy group's lasting difference, as a fraction
    double step_noise = 0;   ///< the same for each step
    double spike_rate = 0;   ///< the share of a group's steps that take three times as long
    unsigned seed = 1;
    /// By how much a group's time is multiplied. The row has its name and period.
    std::function<double(const ReplayRow&, const std::vector<int>& members)> factor;

    int ranks() const { return tp * pp * dp; }

    RunRecord record(const std::string& id = "replay") const {
        RunRecord made{.run = {.run_id = id,
                               .test = "replay",
                               .backend = "nccl",
                               .ranks = ranks(),
                               .hosts = ranks() / ranks_per_host,
                               .finished = "2026-01-31T12:00:00Z",
                               .verdict = Verdict::pass,
                               .program = "replay_test",
                               .command = "replay_test job.yaml"},
                       .facts = {{"", replay_facts::workload, "job"},
                                 {"", replay_facts::digest, "0123abcd"},
                                 {"", replay_facts::load, "none"},
                                 {"", replay_parts_key, "1"}}};
        for (int rank = 0; rank < ranks(); ++rank) {
            made.ranks.push_back({.rank = rank,
                                  .host = fmt::format("node{:02}", rank / ranks_per_host),
                                  .device = rank % ranks_per_host,
                                  .uuid = fmt::format("GPU-{}", rank),
                                  .model = "H100"});
        }
        std::mt19937 random(seed);
        for (int period = 0; period < periods; ++period) add_period(period, random, made.replay_rows);
        return made;
    }

private:
    struct Kind {
        const char* call;
        const char* group;
        int size;
        int stride;
        int calls;
        double time_us;
    };

    void add_period(int period, std::mt19937& random, std::vector<ReplayRow>& rows) const {
        const std::size_t step = rows.size();
        rows.push_back(
            {.period = period, .call = ReplayRow::whole_step, .ranks = ranks(), .calls_per_step = 1, .steps = steps});
        std::mt19937 lasting(seed);
        std::vector<std::size_t> totals;
        for (const Kind& kind : {Kind{"allreduce", "tp", tp, 1, 32, 400}, Kind{"send next", "pp", pp, tp, 8, 900},
                                 Kind{"reducescatter", "dp", dp, tp * pp, 2, 5000}}) {
            if (kind.size == 1) continue;
            ReplayRow all{period, kind.call, kind.group, "", kind.size, 1 << 24, "bfloat16", "sum", kind.calls, steps};
            double slowest_us = 0;
            for (int first = 0; first < ranks(); ++first) {
                if (first / kind.stride % kind.size != 0) continue;
                std::vector<int> members(kind.size);
                for (int nth = 0; nth < kind.size; ++nth) members[nth] = first + nth * kind.stride;
                ReplayRow row = all;
                row.members = members_text(members);
                set_times(row, kind.time_us * scatter(group_noise, lasting) * (factor ? factor(row, members) : 1),
                          random);
                all.time_us += row.time_us * kind.size / ranks();
                slowest_us = std::max(slowest_us, row.time_us);
                rows.push_back(std::move(row));
            }
            rows[step].time_us += slowest_us * kind.calls;
            totals.push_back(rows.size());
            rows.push_back(std::move(all));
        }
        ReplayRow& whole = rows[step];
        whole.time_low_us = whole.time_high_us = whole.time_max_us = whole.time_us;
        for (const std::size_t nth : totals)
            rows[nth].share_percent =
                100 * rows[nth].time_us * static_cast<double>(rows[nth].calls_per_step) / whole.time_us;
    }

    static double scatter(double deviation, std::mt19937& random) {
        return std::exp(deviation * std::normal_distribution<double>()(random));
    }

    void set_times(ReplayRow& row, double usual_us, std::mt19937& random) const {
        std::vector<double> times(steps);
        for (double& time_us : times)
            time_us =
                usual_us * scatter(step_noise, random) * (std::bernoulli_distribution(spike_rate)(random) ? 3 : 1);
        row.time_us = quantile(times, 0.5);
        row.time_low_us = quantile(times, 0.25);
        row.time_high_us = quantile(times, 0.75);
        row.time_max_us = std::ranges::max(times);
    }
};

/// Multiplies the time of the groups that hold `rank` and have one of those names.
inline auto slow_rank(int rank, double factor, const std::vector<std::string>& names = {"tp", "pp", "dp"}) {
    return [=](const ReplayRow& row, const std::vector<int>& members) {
        return std::ranges::count(members, rank) > 0 && std::ranges::count(names, row.group) > 0 ? factor : 1;
    };
}

}  // namespace rollcall::testing
