#include "importer/import_plan.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "core/text.hpp"
#include "importer/logged_run.hpp"
#include "importer/run_identity.hpp"
#include "system/lines.hpp"

namespace rollcall {
namespace {

/// The id that Rollcall printed above the table; empty in any other log.
std::string printed_id_of(const RunRecord& record) {
    const auto fact = std::ranges::find(record.facts, import_key::run_id, &Fact::key);
    return fact == record.facts.end() ? "" : fact->value;
}

std::string describe_unused(const LineCounts& unused) {
    std::vector<std::string> parts;
    if (unused.nccl_log > 0) parts.push_back(fmt::format("{} of NCCL's own log", unused.nccl_log));
    if (unused.overlong > 0)
        parts.push_back(fmt::format("{} longer than {} bytes", unused.overlong, longest_line_bytes));
    if (unused.unknown > 0) {
        parts.push_back(fmt::format("{} not understood, the first at line {}", unused.unknown, unused.first_unknown));
    }
    return fmt::format("{} not used{}", count_of(unused.total(), "line"), parts.empty() ? "" : ": " + list_of(parts));
}

std::string describe_imported(const RunRecord& record) {
    const Run& run = record.run;
    const bool has_later_failure =
        run.verdict == Verdict::pass && std::ranges::count(record.facts, import_key::later_failure, &Fact::key) > 0;
    return fmt::format(
        "{}  {}, {}, {}, {}{}", run.run_id, run.test,
        run.ranks == 0 ? "ranks not listed" : count_of(run.ranks, "rank") + " on " + count_of(run.hosts, "host"),
        count_of(record.rows.size(), "row"), name_of(run.verdict),
        has_later_failure ? " (a failure follows its footer)" : "");
}

class KnownRuns {
public:
    KnownRuns(const std::vector<NamedLog>& logs, const std::vector<RunRecord>& stored) {
        for (const RunRecord& record : stored) {
            by_id_[record.run.run_id] = &record;
            by_start_.emplace(start_of_id(record.run.run_id), &record);
        }
        for (const NamedLog& named : logs) {
            for (const RunRecord& record : named.log.runs) by_start_.emplace(start_of_id(record.run.run_id), &record);
        }
    }

    /// Returns why `record` is a duplicate. If it is not, this remembers the run and returns an empty string.
    std::string add_if_new(const RunRecord& record) {
        for (const std::string& id : {record.run.run_id, printed_id_of(record)}) {
            const auto same = by_id_.find(id);
            if (id.empty() || same == by_id_.end()) continue;
            const std::string& test = same->second->run.test;
            return fmt::format("stored already{}{}", id == record.run.run_id ? "" : " as " + id,
                               test == record.run.test ? "" : ", where its test is still " + test);
        }
        const RunRecord* const whole =
            find_related(record, [&](const RunRecord& other) { return is_cut_from(record, other); });
        if (whole != nullptr) return "skipped, since it is only the start of " + whole->run.run_id;
        by_id_[record.run.run_id] = &record;
        return "";
    }

    const RunRecord* stored_start_of(const RunRecord& record) const {
        return find_related(record, [&](const RunRecord& other) {
            return by_id_.contains(other.run.run_id) && is_cut_from(other, record);
        });
    }

private:
    const RunRecord* find_related(const RunRecord& record, const std::function<bool(const RunRecord&)>& test) const {
        for (auto [other, end] = by_start_.equal_range(start_of_id(record.run.run_id)); other != end; ++other) {
            if (test(*other->second)) return other->second;
        }
        return nullptr;
    }

    std::map<std::string, const RunRecord*> by_id_;
    std::multimap<std::string_view, const RunRecord*> by_start_;
};

std::string hints_for(const std::vector<RunRecord>& runs) {
    const auto unnamed =
        std::ranges::count_if(runs, [](const RunRecord& each) { return each.run.test == unknown_test; });
    const auto undated = std::ranges::count_if(runs, [](const RunRecord& each) { return each.run.started.empty(); });
    std::string text;
    if (unnamed > 0)
        text +=
            fmt::format("The log does not name the collective of {}. Give it with --test.\n", count_of(unnamed, "run"));
    if (undated > 0)
        text += fmt::format("The log does not give the date of {}. Give it with --date.\n", count_of(undated, "run"));
    return text;
}

}  // namespace

std::function<bool(const std::string&)> related_run_filter(const std::vector<NamedLog>& logs) {
    std::set<std::string, std::less<>> keys;
    for (const NamedLog& named : logs) {
        for (const RunRecord& record : named.log.runs) {
            keys.emplace(start_of_id(record.run.run_id));
            keys.insert(printed_id_of(record));
        }
    }
    keys.erase("");
    return
        [keys = std::move(keys)](const std::string& id) { return keys.contains(id) || keys.contains(start_of_id(id)); };
}

ImportPlan plan_import(std::vector<NamedLog> logs, const std::vector<RunRecord>& stored) {
    ImportPlan plan;
    KnownRuns known(logs, stored);
    std::vector<RunRecord*> new_runs;
    for (NamedLog& named : logs) {
        plan.description += fmt::format("{}: {}; {}.\n", one_line(named.name), count_of(named.log.runs.size(), "run"),
                                        describe_unused(named.log.unused));
        for (RunRecord& record : named.log.runs) {
            std::string remark = known.add_if_new(record);
            if (!remark.empty()) {
                ++plan.known;
            } else {
                new_runs.push_back(&record);
                if (const RunRecord* const start = known.stored_start_of(record)) {
                    record.facts.push_back({"", import_key::continues, start->run.run_id});
                    remark = fmt::format("continues the stored run {}, which is kept too", start->run.run_id);
                }
            }
            plan.description +=
                "  " + one_line(describe_imported(record) + (remark.empty() ? "" : ": " + remark)) + "\n";
        }
    }
    for (RunRecord* const record : new_runs) plan.runs.push_back(std::move(*record));
    plan.description += hints_for(plan.runs);
    return plan;
}

}  // namespace rollcall
