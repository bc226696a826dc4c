#include "store/schema.hpp"

#include <utility>

namespace rollcall::store {
namespace {

using TakeCells = RunTable::TakeCells;

constexpr std::size_t cells_in_batch = 1 << 16;

template <class Record>
void keyed_cells(const RunRecord& whole, const std::vector<Record>& records, const TakeCells& take) {
    Cells cells;
    for (const auto& record : records) {
        cells.emplace_back(whole.run.run_id);
        for_each_column(record, [&](const char* /*name*/, const auto& member) { cells.push_back(cell_of(member)); });
        if (cells.size() >= cells_in_batch) take(std::exchange(cells, {}));
    }
    take(std::move(cells));
}

template <auto member>
void member_cells(const RunRecord& record, const RunEntry& /*placed*/, const TakeCells& take) {
    keyed_cells(record, record.*member, take);
}

void result_cells(const RunRecord& record, const RunEntry& placed, const TakeCells& take) {
    std::vector<Result> results;
    Span timings{placed.timings.offset, 0};
    for (const auto& row : record.rows) {
        timings = {timings.end(), std::ssize(row.rank_times_us) + std::ssize(row.iteration_times_us)};
        results.push_back({row, {timings}});
    }
    keyed_cells(record, results, take);
}

void timing_cells(const RunRecord& record, const RunEntry& /*placed*/, const TakeCells& take) {
    std::vector<Timing> timings;
    for (const auto& row : record.rows) {
        std::int32_t rank = 0;
        for (const double time_us : row.rank_times_us) timings.push_back({.rank = rank++, .time_us = time_us});
        const std::size_t iterations = std::max<std::size_t>(row.iterations(), 1);
        for (std::size_t i = 0; i < row.iteration_times_us.size(); ++i) {
            timings.push_back({static_cast<std::int32_t>(i / iterations), static_cast<std::int32_t>(i % iterations),
                               row.iteration_times_us[i]});
        }
    }
    keyed_cells(record, timings, take);
}

void group_cells(const RunRecord& record, const RunEntry& /*placed*/, const TakeCells& take) {
    std::vector<GroupResult> results;
    for (std::int64_t result = 0; result < std::ssize(record.rows); ++result) {
        for (const GroupRow& row : record.rows[result].groups) results.push_back({result, row});
    }
    keyed_cells(record, results, take);
}

}  // namespace

const RunTable ranks_table{"ranks", &RunEntry::ranks, columns_of<Keyed<Rank>>, member_cells<&RunRecord::ranks>};
const RunTable results_table{"results", &RunEntry::results, columns_of<Keyed<Result>>, result_cells};
const RunTable timings_table{"timings", &RunEntry::timings, columns_of<Keyed<Timing>>, timing_cells};
const RunTable facts_table{"facts", &RunEntry::facts, columns_of<Keyed<Fact>>, member_cells<&RunRecord::facts>};
const RunTable findings_table{"findings", &RunEntry::findings, columns_of<Keyed<Finding>>,
                              member_cells<&RunRecord::findings>};
const RunTable groups_table{"groups", &RunEntry::groups, columns_of<Keyed<GroupResult>>, group_cells};
const RunTable communicators_table{"communicators", &RunEntry::communicators, columns_of<Keyed<CommunicatorRow>>,
                                   member_cells<&RunRecord::communicators>};
const RunTable experiments_table{"experiments", &RunEntry::experiments, columns_of<Keyed<ExperimentRow>>,
                                 member_cells<&RunRecord::experiments>};
const RunTable parts_table{"parts", &RunEntry::parts, columns_of<Keyed<Part>>, member_cells<&RunRecord::parts>};
const RunTable gpu_events_table{"gpu_events", &RunEntry::gpu_events, columns_of<Keyed<GpuEvent>>,
                                member_cells<&RunRecord::gpu_events>};
const RunTable burn_table{"burn", &RunEntry::burn, columns_of<Keyed<BurnRow>>, member_cells<&RunRecord::burn_rows>};
const RunTable telemetry_table{"telemetry", &RunEntry::telemetry, columns_of<Keyed<TelemetrySample>>,
                               member_cells<&RunRecord::telemetry>};
const RunTable hosts_table{"hosts", &RunEntry::hosts, columns_of<Keyed<HostResult>>,
                           member_cells<&RunRecord::host_results>};
const RunTable replay_table{"replay", &RunEntry::replay, columns_of<Keyed<ReplayRow>>,
                            member_cells<&RunRecord::replay_rows>};
const RunTable tuning_table{"tuning", &RunEntry::tuning, columns_of<Keyed<TuningRow>>,
                            member_cells<&RunRecord::tuning_rows>};

}  // namespace rollcall::store
