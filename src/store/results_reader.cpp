#include "store/results_reader.hpp"

#include <fmt/format.h>
#include <sys/file.h>

#include <algorithm>

#include "core/blamed_parts.hpp"
#include "core/condensed.hpp"
#include "core/errors.hpp"
#include "core/secrets.hpp"
#include "core/text.hpp"
#include "store/run_table_reader.hpp"
#include "store/unstored.hpp"

namespace rollcall {
namespace {

namespace fs = std::filesystem;
using namespace store;

std::vector<Row> joined_rows(const RunEntry& entry, std::vector<Result> results, const std::vector<Timing>& timings,
                             const std::vector<GroupResult>& groups) {
    // Counted from the run's first timing, pointers still hold after other runs' rows were deleted.
    std::int64_t first = entry.timings.offset;
    if (entry.timings.count < 0 && !results.empty()) first = results.front().timings.span.offset;
    const bool all_there = entry.timings.count < 0 || entry.timings.count == std::ssize(timings);

    std::vector<Row> rows;
    rows.reserve(results.size());
    for (auto& [row, pointer] : results) {
        const bool usable = all_there && first >= 0 && pointer.span.offset >= first;
        const std::int64_t start = usable ? pointer.span.offset - first : std::ssize(timings);
        for (std::int64_t i = start; i < std::ssize(timings) && i - start < pointer.span.count; ++i) {
            auto& times = timings[i].iteration == Timing::loop_mean ? row.rank_times_us : row.iteration_times_us;
            times.push_back(timings[i].time_us);
        }
        rows.push_back(std::move(row));
    }
    for (const auto& [result, group] : groups) {
        if (result >= 0 && result < std::ssize(rows)) rows[result].groups.push_back(group);
    }
    return rows;
}

std::optional<Handle> open_unless_empty(const fs::path& file) {
    if (has_content(file)) {
        Handle opened = open_results(file, Access::read);
        // Keeps a job on another host from reusing the file as its spare.
        flock(descriptor_of(opened), LOCK_SH | LOCK_NB);
        return opened;
    }
    std::error_code ignored;
    if (!fs::exists(file, ignored))
        throw Failure(
            "there is no such file. Name a results file that a test has written. A matrix writes its results to "
            "reports/NAME-DATE-TIME.h5");
    return std::nullopt;
}

auto reading(const fs::path& file, const auto& read) {
    try {
        return read();
    } catch (const Failure& failure) {
        throw UsageError(one_line(fmt::format("cannot read {}: {}.", file.string(), failure.what())));
    }
}

}  // namespace

// An earlier version may have stored secrets, so all that is read here is redacted.
struct ResultsReader::Tables {
    explicit Tables(Handle opened) : file(std::move(opened)) {
        for (RunEntry& entry : entries) entry.run.command = redacted_command(entry.run.command);
    }

    Handle file;
    std::vector<RunEntry> entries = read_entries(file);
    RunTableReader<Rank> ranks{file, ranks_table, entries};
    RunTableReader<Result> results{file, results_table, entries};
    RunTableReader<Timing> timings{file, timings_table, entries};
    RunTableReader<Fact> facts{file, facts_table, entries};
    RunTableReader<Finding> findings{file, findings_table, entries};
    RunTableReader<GroupResult> groups{file, groups_table, entries};
    RunTableReader<CommunicatorRow> communicators{file, communicators_table, entries};
    RunTableReader<ExperimentRow> experiments{file, experiments_table, entries};
    RunTableReader<Part> parts{file, parts_table, entries};
    RunTableReader<GpuEvent> gpu_events{file, gpu_events_table, entries};
    RunTableReader<BurnRow> burn{file, burn_table, entries};
    RunTableReader<TelemetrySample> telemetry{file, telemetry_table, entries};
    RunTableReader<HostResult> hosts{file, hosts_table, entries};
    RunTableReader<ReplayRow> replay{file, replay_table, entries};
    RunTableReader<TuningRow> tuning{file, tuning_table, entries};
};

ResultsReader::ResultsReader(fs::path file) : file_(std::move(file)) {
    reading(file_, [&] {
        if (auto opened = open_unless_empty(file_)) tables_ = std::make_unique<Tables>(std::move(*opened));
    });
}

ResultsReader::~ResultsReader() = default;

std::size_t ResultsReader::size() const { return tables_ ? tables_->entries.size() : 0; }

const Run& ResultsReader::run(std::size_t number) const { return tables_->entries[number].run; }

const RunEntry& ResultsReader::entry(std::size_t number) const { return tables_->entries[number]; }

std::vector<Fact> ResultsReader::facts(std::size_t number) {
    std::vector<Fact> facts = reading(file_, [&] { return tables_->facts.read(tables_->entries[number]); });
    redact(facts);
    return facts;
}

std::vector<Fact> ResultsReader::run_wide_facts(std::size_t number) {
    std::vector<Fact> facts = reading(file_, [&] { return tables_->facts.read(tables_->entries[number]); });
    std::erase_if(facts, [](const Fact& fact) { return !fact.host.empty(); });
    redact(facts);
    return facts;
}

RunRecord ResultsReader::condensed_record(std::size_t number) {
    const RunEntry& entry = tables_->entries[number];
    return reading(file_, [&] {
        RunRecord record{.run = entry.run};
        record.ranks = tables_->ranks.read(entry);
        record.facts = tables_->facts.read(entry);
        record.rows = joined_rows(entry, tables_->results.read(entry), {}, {});
        record.findings = tables_->findings.read(entry);
        record.communicators = tables_->communicators.read(entry);
        if (!record.findings.empty()) record.parts = tables_->parts.read(entry);
        record.gpu_events = tables_->gpu_events.read(entry);
        record.host_results = tables_->hosts.read(entry);
        record.replay_rows = tables_->replay.read(entry);
        record.tuning_rows = tables_->tuning.read(entry);
        identify_blamed_parts(record);
        record = condensed(std::move(record));
        redact(record);
        return record;
    });
}

RunRecord ResultsReader::record(std::size_t number, Timings timings) {
    const RunEntry& entry = tables_->entries[number];
    return reading(file_, [&] {
        const auto times = timings == Timings::skip ? std::vector<Timing>() : tables_->timings.read(entry);
        RunRecord record{.run = entry.run};
        record.ranks = tables_->ranks.read(entry);
        record.facts = tables_->facts.read(entry);
        record.rows = joined_rows(entry, tables_->results.read(entry), times, tables_->groups.read(entry));
        record.findings = tables_->findings.read(entry);
        record.communicators = tables_->communicators.read(entry);
        record.experiments = tables_->experiments.read(entry);
        record.parts = tables_->parts.read(entry);
        record.gpu_events = tables_->gpu_events.read(entry);
        record.burn_rows = tables_->burn.read(entry);
        if (timings == Timings::read) record.telemetry = tables_->telemetry.read(entry);
        record.host_results = tables_->hosts.read(entry);
        record.replay_rows = tables_->replay.read(entry);
        record.tuning_rows = tables_->tuning.read(entry);
        identify_blamed_parts(record);
        redact(record);
        return record;
    });
}

void read_runs(const fs::path& file, const std::function<bool(const RunRecord&)>& is_wanted, Timings timings,
               const std::function<void(RunRecord)>& take) {
    ResultsWithLogs reader(file);
    for (std::size_t i = 0; i < reader.size(); ++i) {
        if (is_wanted({.run = reader.run(i), .facts = reader.facts(i)})) take(reader.record(i, timings));
    }
}

}  // namespace rollcall
