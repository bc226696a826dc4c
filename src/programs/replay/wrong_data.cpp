#include "programs/replay/wrong_data.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <utility>

#include "measure/rows.hpp"
#include "programs/groups/group_communicators.hpp"

namespace rollcall::replay {
namespace {

/// Later wrong data is still counted in the rows.
constexpr std::size_t max_wrong_data_findings = 64;

}  // namespace

std::string describe_call(const workload::WorkloadPlan& plan, int call, int rank) {
    const workload::CallKind& kind = plan.kinds[plan.step[call].kind];
    const Partition& partition = plan.partitions[kind.partition];
    return fmt::format("the {} of line {} (call {} of {}) in group {}", kind.calls.front().collective->name,
                       plan.step[call].line, call + 1, plan.step.size(),
                       rank < 0 ? partition.name : name_group(partition, rank));
}

std::vector<Finding> WrongDataJudge::judge(const std::vector<PartResult>& results) {
    std::map<int, std::vector<Mismatch>> by_call;
    for (const PartResult& result : results) {
        for (const auto& [call, mismatch] : result.wrong_calls) by_call[call].push_back(mismatch);
    }
    // Of a later call, some ranks' wrong data may be missing, and the others would then be blamed for it.
    while (by_call.size() > PartResult::max_described_calls) by_call.erase(std::prev(by_call.end()));

    std::vector<Finding> findings = judge_alignment(results);
    for (const auto& [call, mismatches] : by_call)
        std::ranges::move(judge_call(call, mismatches), std::back_inserter(findings));
    return findings;
}

std::vector<Finding> WrongDataJudge::judge_call(int call, const std::vector<Mismatch>& mismatches) {
    const workload::CallKind& kind = plan_.kinds[plan_.step[call].kind];
    const std::vector<Rank>& ranks = plan_.partitions[kind.partition].ranks;
    std::map<int, std::vector<Mismatch>> by_group;
    for (const Mismatch& mismatch : mismatches) by_group[ranks[mismatch.rank].group].push_back(mismatch);

    std::vector<Finding> findings;
    for (const auto& [group, of_group] : by_group) {
        if (findings_ >= max_wrong_data_findings) break;
        const Call& made = kind.call_for(static_cast<int>(std::ranges::count(ranks, group, &Rank::group)));
        const std::size_t known = reported_.size();
        for (const Mismatch& each : of_group) reported_.emplace(kind.partition, made.collective->name, each.rank);
        if (reported_.size() == known) continue;
        const MismatchContext context{.reduces = made.collective->reduces,
                                      .shares_output = made.collective->shares_output,
                                      .order = order_,
                                      .repeat_command = repeat_command_,
                                      .activity = "in " + describe_call(plan_, call, of_group.front().rank)};
        for (Finding& finding : judge_mismatches(make_row(made, {0}, Average::max), of_group, ranks, context)) {
            findings.push_back(std::move(finding));
            ++findings_;
        }
    }
    return findings;
}

std::vector<Finding> WrongDataJudge::judge_alignment(const std::vector<PartResult>& results) {
    std::vector<Mismatch> mismatches;
    for (const PartResult& result : results) std::ranges::copy(result.wrong_alignments, std::back_inserter(mismatches));
    if (mismatches.empty() || std::exchange(has_reported_alignment_, true)) return {};
    return judge_mismatches({.bytes = 1, .dtype = "uint8", .op = "max", .in_place = true}, mismatches,
                            plan_.partitions.front().ranks, {.repeat_command = repeat_command_});
}

}  // namespace rollcall::replay
