#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "core/records.hpp"
#include "store/columns.hpp"
#include "store/table.hpp"

// The tables of a results file. Within a format version, tables and columns are added, but never changed or removed.

namespace rollcall::store {

constexpr std::int64_t format_version = 1;

/// Where a run's rows lie when /runs does not say.
constexpr Span unknown_span{0, -1};

/// A row of /runs.
struct RunEntry {
    Run run;
    bool partial = false;  ///< stored from the log of a job that had reached no verdict
    Span ranks = unknown_span;
    Span results = unknown_span;
    Span timings = unknown_span;
    Span facts = unknown_span;
    Span findings = unknown_span;
    Span groups = unknown_span;
    Span communicators = unknown_span;
    Span experiments = unknown_span;
    Span parts = unknown_span;
    Span gpu_events = unknown_span;
    Span burn = unknown_span;
    Span telemetry = unknown_span;
    Span hosts = unknown_span;
    Span replay = unknown_span;
    Span tuning = unknown_span;

    static void fields(auto& self, auto&& visit) {
        Run::fields(self.run, visit);
        visit("partial", self.partial);
        visit("ranks_offset", self.ranks.offset);
        visit("ranks_count", self.ranks.count);
        visit("results_offset", self.results.offset);
        visit("results_count", self.results.count);
        visit("timings_offset", self.timings.offset);
        visit("timings_count", self.timings.count);
        visit("facts_offset", self.facts.offset);
        visit("facts_count", self.facts.count);
        visit("findings_offset", self.findings.offset);
        visit("findings_count", self.findings.count);
        visit("groups_offset", self.groups.offset);
        visit("groups_count", self.groups.count);
        visit("communicators_offset", self.communicators.offset);
        visit("communicators_count", self.communicators.count);
        visit("experiments_offset", self.experiments.offset);
        visit("experiments_count", self.experiments.count);
        visit("parts_offset", self.parts.offset);
        visit("parts_count", self.parts.count);
        visit("gpu_events_offset", self.gpu_events.offset);
        visit("gpu_events_count", self.gpu_events.count);
        visit("burn_offset", self.burn.offset);
        visit("burn_count", self.burn.count);
        visit("telemetry_offset", self.telemetry.offset);
        visit("telemetry_count", self.telemetry.count);
        visit("hosts_offset", self.hosts.offset);
        visit("hosts_count", self.hosts.count);
        visit("replay_offset", self.replay.offset);
        visit("replay_count", self.replay.count);
        visit("tuning_offset", self.tuning.offset);
        visit("tuning_count", self.tuning.count);
    }
};

struct TimingsPointer {
    Span span;

    static void fields(auto& self, auto&& visit) {
        visit("timings_offset", self.span.offset);
        visit("timings_count", self.span.count);
    }
};

struct Result {
    Row row;
    TimingsPointer timings;

    static void fields(auto& self, auto&& visit) {
        Row::fields(self.row, visit);
        TimingsPointer::fields(self.timings, visit);
    }
};

struct Timing {
    static constexpr std::int32_t loop_mean = -1;

    std::int32_t rank = 0;
    std::int32_t iteration = loop_mean;
    double time_us = 0;

    static void fields(auto& self, auto&& visit) {
        visit("rank", self.rank);
        visit("iteration", self.iteration);
        visit("time_us", self.time_us);
    }
};

struct GroupResult {
    std::int64_t result = 0;  ///< which of the run's rows in /results, from 0
    GroupRow row;

    static void fields(auto& self, auto&& visit) {
        visit("result", self.result);
        GroupRow::fields(self.row, visit);
    }
};

struct RunKey {
    std::string run_id;

    static void fields(auto& self, auto&& visit) { visit("run_id", self.run_id); }
};

/// A row of any table but /runs.
template <class Record>
struct Keyed {
    RunKey key;
    Record record;

    static void fields(auto& self, auto&& visit) {
        RunKey::fields(self.key, visit);
        Record::fields(self.record, visit);
    }
};

constexpr const char* runs_table = "runs";

/// A table other than /runs. Each run has a span of its rows.
struct RunTable {
    using TakeCells = std::function<void(Cells)>;

    const char* table;
    Span RunEntry::*span;
    Columns (*columns)();
    /// Passes the run's rows in batches, because the cells of millions of rows would take gigabytes.
    void (*cells)(const RunRecord& record, const RunEntry& placed, const TakeCells& take);
};

extern const RunTable ranks_table;
extern const RunTable results_table;
extern const RunTable timings_table;
extern const RunTable facts_table;
extern const RunTable findings_table;
extern const RunTable groups_table;
extern const RunTable communicators_table;
extern const RunTable experiments_table;
extern const RunTable parts_table;
extern const RunTable gpu_events_table;
extern const RunTable burn_table;
extern const RunTable telemetry_table;
extern const RunTable hosts_table;
extern const RunTable replay_table;
extern const RunTable tuning_table;

inline constexpr std::array all_run_tables{&ranks_table,    &results_table,    &timings_table,       &facts_table,
                                           &findings_table, &groups_table,     &communicators_table, &experiments_table,
                                           &parts_table,    &gpu_events_table, &burn_table,          &telemetry_table,
                                           &hosts_table,    &replay_table,     &tuning_table};

}  // namespace rollcall::store
