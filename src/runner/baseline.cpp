#include "runner/baseline.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "compare/comparison.hpp"
#include "core/errors.hpp"
#include "core/text.hpp"
#include "store/results_reader.hpp"

namespace rollcall {

void Baseline::load(const BaselineOptions& options, std::string_view test) {
    options_ = options;
    if (!options.file) {
        if (options.tolerance_percent) throw UsageError("--tolerance needs --baseline or --tune.");
        return;
    }
    bool has_runs = false;
    const auto is_wanted = [&](const RunRecord& record) {
        has_runs = true;
        return record.run.test == test;
    };
    try {
        read_runs(*options.file, is_wanted, Timings::skip,
                  [&](const RunRecord& record) { runs_.push_back(timed_run_of(record)); });
    } catch (const UsageError& error) {
        throw UsageError(fmt::format("--baseline: {}", error.what()));
    }
    if (has_runs) return;
    throw UsageError(
        fmt::format("--baseline: {} holds no runs. Store some there first, with --results.", options.file->string()));
}

std::vector<Fact> Baseline::facts() const {
    if (!options_.file) return {};
    std::vector<Fact> facts{{"", baseline_key, std::filesystem::absolute(*options_.file).string()}};
    if (options_.tolerance_percent)
        facts.push_back({"", "baseline.tolerance_percent", fmt::to_string(*options_.tolerance_percent)});
    return facts;
}

std::string Baseline::shape_of(const RunRecord& record, std::string_view model, std::string_view type) const {
    if (runs_.empty()) return "";
    const Setup setup = timed_run_of(record).setup;
    std::string shape;
    for (const TimedRun& run : runs_) {
        if (run.verdict != Verdict::pass || !may_match(run.setup, setup)) continue;
        for (const auto& [which, time_us] : run.times_us) {
            if (which.dtype == type && model.ends_with(which.model)) shape = which.shape;
        }
    }
    return shape;
}

Baseline::Judgement Baseline::judge(const RunRecord& record, const std::vector<Finding>& limit_findings) const {
    if (!options_.file) return {};
    const SideFiles files{options_.file->string(), options_.results.value_or("").string()};
    Comparison comparison = compare_live(runs_, timed_run_of(record), options_.tolerance_percent, files);
    const bool is_slower = std::ranges::count(comparison.findings, Verdict::slow, &Finding::kind) > 0;
    const Verdict verdict = is_slower ? Verdict::slow : verdict_of(comparison.findings);
    if (std::ranges::count(limit_findings, Verdict::slow, &Finding::kind) > 0)
        move_unclear_findings_to_notes(comparison);
    Judgement judgement{comparison.findings, {{"", baseline_verdict_key, std::string(name_of(verdict))}}};
    for (const ComparedSetup& compared : comparison.setups) {
        if (compared.cases.empty()) continue;
        const std::vector<std::string>& ids = compared.base_runs;
        judgement.facts.push_back({"", "baseline.runs", list_of(ids, 100)});
        if (compared.runs_needed > 0) {
            judgement.facts.push_back({"", baseline_runs_needed_key, fmt::to_string(compared.runs_needed)});
        }
        judgement.facts.push_back(
            {"", baseline_note_key,
             fmt::format("speed was compared with {} in {}.", count_of(ids.size(), "run"), options_.file->string())});
    }
    for (const std::string& note : comparison.notes) judgement.facts.push_back({"", baseline_note_key, note});
    return judgement;
}

}  // namespace rollcall
