#include "compare/timed_run.hpp"

#include <algorithm>
#include <cmath>
#include <sstream>

#include "compare/noise.hpp"
#include "core/matrix_plan.hpp"
#include "core/programs.hpp"
#include "core/quantile.hpp"
#include "core/text.hpp"

namespace rollcall {
namespace {

std::string model_of(const std::vector<Rank>& ranks) {
    // Older drivers leave the maker out.
    constexpr std::string_view maker = "NVIDIA ";
    std::set<std::string> models;
    for (const Rank& rank : ranks) {
        if (!rank.model.empty()) models.insert(rank.model.substr(rank.model.starts_with(maker) ? maker.size() : 0));
    }
    return list_of({models.begin(), models.end()}, models.size());
}

std::map<CaseKey, double> times_of(const std::vector<Row>& rows) {
    std::map<CaseKey, std::vector<double>> cycles;
    for (const Row& row : rows) {
        const auto add = [&](const GroupRow& part) {
            if (part.bytes == 0 || !std::isfinite(part.time_us) || part.time_us <= 0) return;
            auto& times = cycles[{row.dtype, row.op, part.root, part.group, part.bytes, row.in_place, row.staged}];
            times.push_back(part.time_us);
        };
        // The job's time would hide one slow group among many.
        for (const GroupRow& group : row.groups) add(group);
        if (row.groups.empty()) add({.group = -1, .bytes = row.bytes, .root = row.root, .time_us = row.time_us});
    }
    std::map<CaseKey, double> times_us;
    for (const auto& [which, times] : cycles) times_us.emplace(which, lower_median(times));
    return times_us;
}

Arrangement arrangement_of(const RunRecord& record) {
    const auto tag = [&](const std::string& name) { return tag_in(record.facts, name); };
    const std::string hosts = count_of(record.run.hosts, "host");
    if (tag("matrix").empty()) return {hosts};
    std::string layout;
    std::string test;
    std::istringstream(tag("case")) >> layout >> test;
    return {hosts, "layout " + layout, "test " + test, tag("variant").empty() ? "" : "variant " + tag("variant")};
}

}  // namespace

TimedRun timed_run_of(const RunRecord& record) {
    const Run& run = record.run;
    const auto worst = std::ranges::max_element(record.findings, {}, &Finding::kind);
    const auto accepted = std::ranges::find(record.facts, baseline_accepted_key, &Fact::key);
    return {.id = run.run_id,
            .verdict = run.verdict,
            .failure = worst == record.findings.end() ? "" : worst->text,
            .setup = {run.test, run.backend, run.ranks, model_of(record.ranks), run.split},
            // The preflight makes a few calls only to verify data, so its times are mostly noise.
            .times_us = run.test == preflight_diagnostic.name ? std::map<CaseKey, double>{} : times_of(record.rows),
            .conditions = conditions_of(record),
            .arrangement = arrangement_of(record),
            .started = run.started,
            .is_undecided = run.verdict == Verdict::incomplete && record.findings.size() == 1 &&
                            std::ranges::count(record.facts, baseline_runs_needed_key, &Fact::key) > 0,
            .accepted_from = accepted == record.facts.end() ? "" : accepted->value};
}

bool may_match(const Setup& one, const Setup& other) {
    return one.test == other.test && one.backend == other.backend && one.ranks == other.ranks &&
           one.split == other.split && (one.model == other.model || one.model.empty() || other.model.empty());
}

}  // namespace rollcall
