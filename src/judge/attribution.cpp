#include "judge/attribution.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

namespace rollcall {
namespace {

using Mismatches = std::vector<const Mismatch*>;
using AttributionKind = Attribution::Kind;

/// Only a rank's first and last failed calls are known, so any call between them may have failed too.
bool may_fail_with(const Mismatch& one, const Mismatch& other) {
    return other.failed_verifications > 0 && other.first_call <= one.first_call && one.first_call <= other.last_call;
}

/// Returns the sender's rank in the job, or -1 in a reduction, whose data comes from all ranks.
int source_of(const Mismatch& wrong_output, const Group& group) {
    return wrong_output.sender < 0 ? -1 : group.ranks[wrong_output.sender];
}

/// Removes from `wrong_outputs` the entries that a changed input explains.
void attribute_changed_inputs(const Mismatches& all, const Group& group, Mismatches& wrong_outputs,
                              std::vector<Attribution>& attributions) {
    std::multimap<std::pair<int, std::int64_t>, const Mismatch*> unexplained;  // by source and call
    for (const Mismatch* wrong_output : wrong_outputs)
        unexplained.emplace(std::pair(source_of(*wrong_output, group), wrong_output->first_call), wrong_output);
    std::set<const Mismatch*> explained;
    for (const Mismatch* owner : all) {
        if (owner->input.wrong == 0) continue;
        Mismatches affected;
        for (const int source : {-1, owner->rank}) {
            auto next = unexplained.lower_bound({source, owner->first_call});
            while (next != unexplained.end() && next->first.first == source && may_fail_with(*next->second, *owner)) {
                affected.push_back(next->second);
                next = unexplained.erase(next);
            }
        }
        explained.insert(affected.begin(), affected.end());
        attributions.push_back({AttributionKind::changed_input, owner, std::move(affected), owner->rank});
    }
    std::erase_if(wrong_outputs, [&](const Mismatch* wrong_output) { return explained.contains(wrong_output); });
}

bool is_every_receiver_of_one_sender(const Mismatches& wrong_outputs, const Group& group) {
    const Mismatch& first = *wrong_outputs.front();
    const auto follows_first = [&](const Mismatch* wrong_output) {
        return wrong_output->has_one_sender && wrong_output->sender == first.sender &&
               wrong_output->first_call == first.first_call;
    };
    if (!std::ranges::all_of(wrong_outputs, follows_first)) return false;
    const auto receivers =
        wrong_outputs.size() - std::ranges::count(wrong_outputs, group.ranks[first.sender], &Mismatch::rank);
    return receivers >= 2 && receivers == group.ranks.size() - 1;
}

std::vector<Mismatches> group_by_wrong_value(const Mismatches& wrong_outputs, bool shares_output) {
    std::vector<Mismatches> kinds;
    std::map<std::tuple<int, std::int64_t, std::uint64_t, std::uint64_t>, std::size_t> index_of;
    for (const Mismatch* one : wrong_outputs) {
        const std::tuple key(shares_output ? -1 : one->rank, one->first_call, one->output.offset_bytes,
                             one->output.actual_bits);
        const auto [entry, is_new] = index_of.emplace(key, kinds.size());
        if (is_new) kinds.emplace_back();
        kinds[entry->second].push_back(one);
    }
    return kinds;
}

/// For each rank of a group, the range from its first to its last failed call. The ends are sorted, so that a query
/// need not visit every rank.
class FailedCallRanges {
public:
    FailedCallRanges(const Mismatches& all, const Group& group) : group_(group) {
        for (const Mismatch* one : all) {
            if (!may_fail_with(*one, *one)) continue;
            of_rank_.emplace(one->rank, one);
            firsts_.push_back(one->first_call);
            lasts_.push_back(one->last_call);
        }
        std::ranges::sort(firsts_);
        std::ranges::sort(lasts_);
    }

    /// Whether no other rank can have had wrong data in the same call.
    bool is_alone(const Mismatch& wrong_output) const {
        const std::ptrdiff_t failed_ranges =
            count_under(firsts_, wrong_output.first_call + 1) - count_under(lasts_, wrong_output.first_call);
        return failed_ranges == (may_fail_with(wrong_output, wrong_output) ? 1 : 0);
    }

    /// Whether an input that the wrong data came from may have changed in a call whose details were not kept.
    bool source_may_have_changed(const Mismatch& wrong_output) const {
        if (wrong_output.sender < 0)
            return count_under(firsts_, wrong_output.first_call) > count_under(lasts_, wrong_output.first_call);
        const auto source = of_rank_.find(source_of(wrong_output, group_));
        return source != of_rank_.end() && source->second->first_call < wrong_output.first_call &&
               may_fail_with(wrong_output, *source->second);
    }

private:
    static std::ptrdiff_t count_under(const std::vector<std::int64_t>& calls, std::int64_t call) {
        return std::ranges::lower_bound(calls, call) - calls.begin();
    }

    const Group& group_;
    std::map<int, const Mismatch*> of_rank_;
    std::vector<std::int64_t> firsts_;
    std::vector<std::int64_t> lasts_;
};

/// In a reduction, any contributing rank can cause zeros, flipped bits or a copy of an input. Only the rank that gets
/// the result can show its own poison value, an earlier result, or another part of the result.
bool can_only_be_local(const DamageDiagnosis& diagnosis, bool in_place) {
    return diagnosis.damage == Damage::stale || (diagnosis.damage == Damage::misplaced && diagnosis.source < 0) ||
           (diagnosis.damage == Damage::never_written && !in_place);
}

Attribution attribute_output(const Mismatch& wrong_output, const FailedCallRanges& failed_ranges, const Group& group,
                             const MismatchContext& context) {
    const bool is_alone = failed_ranges.is_alone(wrong_output);
    const bool is_at_fault =
        context.shares_output ? is_alone
        : context.reduces     ? group.ranks.size() == 1 || can_only_be_local(wrong_output.diagnosis, context.in_place)
                              : !failed_ranges.source_may_have_changed(wrong_output);
    return {is_alone ? AttributionKind::only_this_rank : AttributionKind::different_wrong_values,
            &wrong_output,
            {&wrong_output},
            is_at_fault ? wrong_output.rank : -1};
}

}  // namespace

std::vector<Attribution> attribute_mismatches(const Mismatches& mismatches, const Group& group,
                                              const MismatchContext& context) {
    std::vector<Attribution> attributions;
    Mismatches wrong_outputs;
    for (const Mismatch* one : mismatches) {
        if (one->overrun.bytes > 0) attributions.push_back({AttributionKind::overrun, one, {}, one->rank});
        if (one->output.wrong > 0) wrong_outputs.push_back(one);
    }
    attribute_changed_inputs(mismatches, group, wrong_outputs, attributions);
    if (wrong_outputs.empty()) return attributions;

    if (!context.shares_output && is_every_receiver_of_one_sender(wrong_outputs, group)) {
        attributions.push_back(
            {AttributionKind::every_receiver, wrong_outputs[0], wrong_outputs, group.ranks[wrong_outputs[0]->sender]});
        return attributions;
    }
    const FailedCallRanges failed_ranges(mismatches, group);
    for (const Mismatches& alike : group_by_wrong_value(wrong_outputs, context.shares_output)) {
        attributions.push_back(alike.size() > 1 ? Attribution{AttributionKind::same_wrong_value, alike[0], alike}
                                                : attribute_output(*alike[0], failed_ranges, group, context));
        attributions.back().inputs_are_intact =
            !(context.reduces && context.in_place) && !failed_ranges.source_may_have_changed(*alike[0]);
    }
    return attributions;
}

}  // namespace rollcall
