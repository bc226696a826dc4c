#include "login/results/accept_baseline.hpp"

#include <fmt/format.h>
#include <algorithm>
#include "compare/accepted_runs.hpp"
#include "core/errors.hpp"
#include "core/text.hpp"
#include "login/results/selection.hpp"
#include "store/run_writer.hpp"
#include "system/console.hpp"

namespace rollcall {
namespace {

/// With fewer runs, a baseline says little about the noise.
constexpr std::size_t advised_baseline_runs = 5;

/// The run numbered `first` and its later repeats, whole and oldest first. Throws UsageError if it cannot be a
/// baseline.
std::vector<RunRecord> runs_from(KnownRuns& reader, std::size_t first) {
    const TimedRun named = timed_run_of(reader.record(first, Timings::skip));
    if (!can_be_accepted(named)) {
        throw UsageError(fmt::format(
            "run {} cannot be a baseline, since {}. Name a run that passed or was only slow.", named.id,
            named.times_us.empty() ? "it has no times" : fmt::format("it ended {}", name_of(named.verdict))));
    }
    std::map<std::size_t, TimedRun> repeats;
    for (std::size_t number = 0; number < reader.size(); ++number) {
        if (reader.run(number).test != named.setup.test) continue;
        TimedRun run = timed_run_of(reader.record(number, Timings::skip));
        if (are_repeats(run, named) && can_be_accepted(run)) repeats.emplace(number, std::move(run));
    }
    std::vector<const TimedRun*> by_date;
    std::map<const TimedRun*, std::size_t> number_of;
    for (const auto& [number, run] : repeats) number_of.emplace(by_date.emplace_back(&run), number);
    sort_by_date(by_date);

    std::vector<RunRecord> records;
    for (const TimedRun* run : std::span(std::ranges::find(by_date, &repeats.at(first)), by_date.end())) {
        records.push_back(reader.record(number_of.at(run), Timings::read));
    }
    return records;
}

std::vector<RunRecord> read_runs_to_accept(const std::string& file, const Selection& selection) {
    KnownRuns reader(file);
    return runs_from(reader, numbers_selected(reader, selection).front());
}

}  // namespace

void accept_baseline(const AcceptOptions& options) {
    Selection selection;
    const std::string file = file_of_operand(options.operand, selection);
    if (selection.runs.empty()) {
        throw UsageError(fmt::format("'{}' names no run. Give the first run of the new baseline, as FILE:RUN or RUN.",
                                     options.operand));
    }
    const std::string baseline = options.baseline.value_or(file);
    std::vector<RunRecord> records = read_runs_to_accept(file, selection);
    if (!std::filesystem::exists(baseline)) {
        throw UsageError(
            fmt::format("--baseline: there is no file {}. Name the file that holds the baseline.", baseline));
    }
    require_appendable(baseline);

    const std::string first_id = records.front().run.run_id;
    const std::size_t count = records.size();
    RunRecord last = std::move(records.back());
    records.pop_back();
    std::erase_if(last.facts, [](const Fact& fact) { return fact.key == baseline_accepted_key; });
    last.facts.push_back({"", baseline_accepted_key, first_id});
    store_runs(baseline, records);
    replace_run(baseline, last);

    print(one_line(fmt::format("In {}, the baseline of {} now starts at run {}, and has {}.", baseline,
                               describe(timed_run_of(last).setup), first_id, count_of(count, "run"))) +
          "\n");
    if (count < advised_baseline_runs) {
        print(fmt::format("Store {} in that file, so that Rollcall can estimate the noise between runs.\n",
                          count_of(advised_baseline_runs - count, "more run")));
    }
}

}  // namespace rollcall
