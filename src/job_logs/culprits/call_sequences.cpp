#include "job_logs/culprits/call_sequences.hpp"

#include <algorithm>

namespace rollcall::job_logs {
namespace {

struct SequenceComparison {
    Divergence at;
    bool differ = false;
};

SequenceComparison compare_sequences(const JobRank& first, const JobRank& second) {
    const auto& a = first.summary->history;
    const auto& b = second.summary->history;
    Divergence at;
    while (at.first < a.size() && at.second < b.size()) {
        if (a[at.first].record < b[at.second].record) {
            ++at.first;
        } else if (a[at.first].record > b[at.second].record) {
            ++at.second;
        } else if (a[at.first].is_like(b[at.second])) {
            at = {at.first + 1, at.second + 1, at.agreed + 1};
        } else {
            return {at, true};
        }
    }
    // Dumps of only the unfinished calls may share no record, and still have one call at different records.
    if (a.empty() || b.empty() || (first.summary->has_finished_entries && second.summary->has_finished_entries))
        return {at, false};
    const auto is_moved = [](const RecordedCall& call, const std::vector<RecordedCall>& others) {
        bool is_elsewhere = false;
        for (const RecordedCall& other : others) {
            if (other.is_like(call) && other.record == call.record) return false;
            is_elsewhere |= other.is_like(call);
        }
        return is_elsewhere && call.group != RecordedCall::no_group;
    };
    return {{0, 0, at.agreed}, is_moved(a.back(), b) || is_moved(b.back(), a)};
}

/// For how many calls the history before `end` repeats an earlier step that went on with `next`. A repeat that does not
/// hold the `rival` call may only be that of a layer, and says nothing.
std::size_t longest_repeat(const std::vector<RecordedCall>& calls, std::size_t end, std::uint32_t next,
                           std::uint32_t rival) {
    std::size_t longest = 0;
    bool holds_rival = false;
    for (std::size_t earlier = end; earlier-- > longest;) {
        holds_rival |= calls[earlier].signature == rival;
        if (!holds_rival || calls[earlier].signature != next) continue;
        std::size_t length = 0;
        while (length < earlier && calls[earlier - length - 1].signature == calls[end - length - 1].signature) ++length;
        if (length == earlier || length >= end - earlier) longest = std::max(longest, length);
    }
    return longest;
}

}  // namespace

std::optional<Divergence> find_divergence(const JobRank& first, const JobRank& second) {
    const auto comparison = compare_sequences(first, second);
    return comparison.differ ? std::optional(comparison.at) : std::nullopt;
}

const JobRank* CallSequences::find_deviant(const JobRank& first, const JobRank& second) {
    if (questions_left_ <= 0) return nullptr;
    --questions_left_;
    if (const JobRank* deviant = ask_other_ranks(first, second)) return deviant;

    const auto at = find_divergence(first, second);
    if (!at || at->agreed == 0 || !first.summary->has_finished_entries) return nullptr;
    const auto& calls = first.summary->history;
    const std::uint32_t own = calls[at->first].signature;
    const std::uint32_t other = second.summary->history[at->second].signature;
    const std::size_t for_first = longest_repeat(calls, at->first, own, other);
    const std::size_t for_second = longest_repeat(calls, at->first, other, own);
    if (for_first == for_second) return nullptr;
    return for_first > for_second ? &second : &first;
}

const JobRank* CallSequences::ask_other_ranks(const JobRank& first, const JobRank& second) const {
    int for_first = 0;
    int for_second = 0;
    for (const JobRank& witness : job_.ranks()) {
        if (&witness == &first || &witness == &second || !witness.may_share_stage(first) ||
            !witness.may_share_stage(second))
            continue;
        const auto with_first = compare_sequences(witness, first);
        const auto with_second = compare_sequences(witness, second);
        if (with_second.differ && !with_first.differ && with_first.at.agreed > with_second.at.agreed) ++for_first;
        if (with_first.differ && !with_second.differ && with_second.at.agreed > with_first.at.agreed) ++for_second;
        if (for_first > 0 && for_second > 0) break;
    }
    if ((for_first > 0) == (for_second > 0)) return nullptr;
    return for_first > 0 ? &second : &first;
}

bool CallSequences::is_unique(std::uint32_t signature) {
    if (const auto known = is_unique_.find(signature); known != is_unique_.end()) return known->second;
    std::ptrdiff_t calls = 0;
    for (const JobRank& rank : job_.ranks()) {
        calls += std::ranges::count(rank.summary->history, signature, &RecordedCall::signature);
        if (calls > 1) break;
    }
    return is_unique_[signature] = calls == 1;
}

}  // namespace rollcall::job_logs
