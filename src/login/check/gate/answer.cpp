#include "login/check/gate/answer.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "core/diagnosis.hpp"
#include "core/fact_keys.hpp"
#include "core/text.hpp"
#include "judge/faults.hpp"

namespace rollcall::gate {
namespace {

constexpr std::size_t load_index = 1;
constexpr std::size_t speed_index = 2;

std::string cut_to(std::string text, std::size_t length) {
    constexpr std::string_view dots = "...";
    if (text.size() > length) text.replace(length - dots.size(), std::string::npos, dots);
    return text;
}

/// The next step is left out unless all of it fits.
Answer with_next_step(Status status, const std::string& text, const std::string& next_step) {
    Answer brief = make_answer(status, text);
    if (next_step.empty() || brief.line.size() + 2 + next_step.size() > max_line_length) return brief;
    return make_answer(status, fmt::format("{}; {}", text, next_step));
}

Answer describe_fault(const Fault& fault) {
    return with_next_step(Status::faulty, fault_text(fault), fault.diagnosis.next_step);
}

Answer describe_doubt(const Finding& finding) {
    // Nobody can look the finding up, so the line has the message of a failed call. The rank and host before it are
    // cut.
    if (finding.kind == Verdict::error && finding.diagnosis.cause.empty()) {
        const std::size_t colon = finding.text.find(": ");
        return make_answer(Status::unknown, finding.text.substr(colon == std::string::npos ? 0 : colon + 2));
    }
    if (finding.diagnosis.symptom.empty()) return make_answer(Status::unknown, finding.text);
    return with_next_step(Status::unknown, finding.diagnosis.symptom, finding.diagnosis.next_step);
}

/// The slow parts of one finding: their names, or an empty name for the host.
std::set<std::string> names_blamed_by(const Finding& finding) {
    std::set<std::string> names;
    for (const Part& part : finding.parts) names.insert(part.name);
    return names.empty() ? std::set<std::string>{""} : names;
}

bool shows_as_slow(const RunRecord& record, const std::set<std::string>& names) {
    return std::ranges::any_of(record.findings, [&](const Finding& finding) {
        return finding.kind == Verdict::slow &&
               std::ranges::any_of(names_blamed_by(finding), [&](const auto& name) { return names.contains(name); });
    });
}

void discount_slowness(RunRecord& record, const RunRecord& other) {
    for (Finding& finding : record.findings) {
        const std::set<std::string> names = names_blamed_by(finding);
        if (finding.kind != Verdict::slow || shows_as_slow(other, names)) continue;
        const std::string part = names.begin()->empty() ? "the host" : *names.begin();
        finding.kind = Verdict::incomplete;
        finding.text += " A second test did not confirm this.";
        finding.diagnosis = unknown_cause(part + " seemed slow, but this is not confirmed", "run burn_test");
        record.run.verdict = verdict_of(record.findings);
    }
}

bool has_verified(const RunRecord& load, int rank, std::string_view phase) {
    return std::ranges::any_of(load.burn_rows, [&](const BurnRow& row) {
        return row.rank == rank && row.phase == phase && row.operations > 0;
    });
}

/// A verdict of PASS is not enough: the records must show the work.
Answer describe_pass(const std::vector<RunRecord>& records) {
    const auto has_passed = [](const RunRecord& each) {
        return each.run.verdict == Verdict::pass && !each.run.finished.empty();
    };
    if (records.size() <= load_index || !std::ranges::all_of(records, has_passed))
        return make_answer(Status::unknown, "the tests did not finish");
    const RunRecord& load = records[load_index];
    const std::size_t ranks = load.ranks.size();
    if (ranks == 0 || ranks != records.front().ranks.size() || load.run.backend != records.front().run.backend)
        return make_answer(Status::unknown, "the preflight and the load test saw different GPUs");
    for (const Rank& rank : load.ranks) {
        for (const std::string_view phase : {BurnRow::compute, BurnRow::memory, BurnRow::collectives}) {
            if (!has_verified(load, rank.rank, phase) && (ranks > 1 || phase != BurnRow::collectives))
                return make_answer(Status::unknown,
                                   fmt::format("the {} phase did not run on rank {}", phase, rank.rank));
        }
    }
    if (load.ranks.front().device < 0)
        return make_answer(Status::healthy, "no GPU; the preflight and a load in host memory passed");
    return make_answer(Status::healthy, fmt::format("{} passed the preflight{}", count_of(ranks, "GPU"),
                                                    ranks > 1 ? ", the load and the collectives" : " and the load"));
}

}  // namespace

Answer make_answer(Status status, std::string_view text) {
    constexpr std::string_view words[] = {"OK", "FAULT", "USAGE", "UNKNOWN"};
    std::string line = fmt::format("{}: {}", words[static_cast<int>(status)], one_line(text));
    // Callers count bytes, and a cut must not split a character.
    std::ranges::replace_if(
        line, [](unsigned char byte) { return byte < ' ' || byte > '~'; }, '?');
    return {status, cut_to(std::move(line), max_line_length)};
}

Answer with_remark(Answer answer, std::string_view remark) {
    const std::string ending = fmt::format(" ({})", remark);
    answer.line = cut_to(std::move(answer.line), max_line_length - ending.size()) + ending;
    return answer;
}

std::string time_ran_out(const GateRuns& runs) {
    const bool has_load = runs.records.size() > load_index &&
                          std::ranges::count(runs.records[load_index].facts, burn_started_key, &Fact::key) > 0;
    return fmt::format("time ran out during {}; raise --time-limit", has_load ? "the load" : "start-up");
}

bool needs_speed_test(const GateRuns& runs) {
    if (runs.records.size() != speed_index) return false;
    const std::vector<Fault> faults = faults_of(runs.records[load_index]);
    return !faults.empty() && faults.front().kind == Verdict::slow;
}

std::vector<RunRecord> confirmed_records(const GateRuns& runs) {
    std::vector<RunRecord> records = runs.records;
    if (records.size() > speed_index) {
        discount_slowness(records[load_index], runs.records[speed_index]);
        discount_slowness(records[speed_index], runs.records[load_index]);
    } else if (records.size() > load_index) {
        discount_slowness(records[load_index], {});
    }
    return records;
}

Answer decide(const GateRuns& runs) {
    const std::vector<RunRecord> records = confirmed_records(runs);
    std::vector<Fault> faults;
    std::vector<Finding> findings;
    for (const RunRecord& record : records) {
        std::ranges::move(faults_of(record), std::back_inserter(faults));
        std::ranges::copy(record.findings, std::back_inserter(findings));
    }
    if (!faults.empty()) return describe_fault(*std::ranges::max_element(faults, {}, &Fault::kind));

    for (const std::string_view cause : {Diagnosis::busy, Diagnosis::setup}) {
        const auto found = std::ranges::find(findings, cause, [](const Finding& each) { return each.diagnosis.cause; });
        if (found != findings.end()) return describe_doubt(*found);
    }
    // A GPU that seemed slow matters more than the lack of time to confirm it.
    const bool seemed_slow = needs_speed_test(runs) || records.size() > speed_index;
    if (!runs.interruption.empty() && !seemed_slow) return make_answer(Status::unknown, runs.interruption);
    return findings.empty() ? describe_pass(records) : describe_doubt(findings.front());
}

}  // namespace rollcall::gate
