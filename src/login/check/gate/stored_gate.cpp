#include "login/check/gate/stored_gate.hpp"

#include <algorithm>
#include <utility>

#include "core/matrix_plan.hpp"
#include "judge/faults.hpp"

namespace rollcall::gate {
namespace {

HostResult result_of_host(const std::vector<RunRecord>& records, const Answer& answer, const std::string& host) {
    std::vector<std::vector<HostResult>> results;
    std::ranges::transform(records, std::back_inserter(results), host_results_of);
    HostResult result = combine_host_results({host}, results).front();
    if (answer.status == Status::unknown) {
        result.status = HostResult::untested;
        result.reason = answer.line.substr(answer.line.find(' ') + 1);
    }
    return result;
}

}  // namespace

std::vector<RunRecord> records_to_store(const GateRuns& runs, Run own, const std::string& host) {
    const Answer answer = decide(runs);
    std::vector<RunRecord> records = confirmed_records(runs);
    MatrixPlan plan{.name = "gate", .hosts = {host}, .cases = {{.layout = "gate", .test = "burn"}}};
    if (records.size() > 2) plan.cases.push_back({.layout = "gate", .test = "burn", .variant = "again"});
    const Fact tag{"", std::string(Fact::tag_prefix) + "matrix", plan.name};

    RunRecord check{.run = std::move(own),
                    .facts = matrix_plan_facts(plan),
                    .host_results = {result_of_host(records, answer, host)}};
    check.facts.push_back(tag);
    Verdict gravest = answer.status == Status::unknown ? Verdict::incomplete : Verdict::pass;
    for (std::size_t number = 0; number < records.size(); ++number) {
        RunRecord& record = records[number];
        std::ranges::move(matrix_link_facts({check.run.run_id, number}), std::back_inserter(record.facts));
        record.facts.push_back(tag);
        gravest = std::max(gravest, record.run.verdict);
    }
    if (gravest != Verdict::pass) check.findings.push_back({gravest, -1, "", "the gate answered " + answer.line});
    check.run.test = matrix_test;
    check.run.program = check_program;
    check.run.hosts = 1;
    check.run.verdict = gravest;
    records.push_back(std::move(check));
    return records;
}

}  // namespace rollcall::gate
