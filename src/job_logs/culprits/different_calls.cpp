#include <algorithm>

#include "job_logs/culprits/call_sequences.hpp"
#include "job_logs/culprits/chain_heads.hpp"

namespace rollcall::job_logs {
namespace {

/// Each takes a pass over all calls of the job. With more, the fault is not that of a few ranks.
constexpr std::size_t max_disputes = 64;

/// Also finds a finished call: a rank with too small a buffer can finish a call in which the others stay.
const RecordedCall* find_collective(const JobRank& rank, const JobGroup& group, std::int64_t number) {
    const std::int64_t enqueued = rank.enqueued_in(group);
    const auto& history = rank.summary->history;
    if (enqueued < number || enqueued - number > static_cast<std::int64_t>(history.size())) return nullptr;
    for (std::size_t i = history.size(); i-- > 0;)
        if (history[i].group != RecordedCall::no_group && rank.groups[history[i].group] == &group &&
            history[i].number == static_cast<std::uint16_t>(number))
            return &history[i];
    return nullptr;
}

/// Whether the two ranks make equal calls again after the one in which they differ, as far as both have come.
bool agree_again(const JobRank& first, const JobRank& second) {
    const auto at = find_divergence(first, second);
    if (!at) return true;
    const auto& a = first.summary->history;
    const auto& b = second.summary->history;
    if (at->first + 1 < a.size() && at->second + 1 < b.size()) return a[at->first + 1].is_like(b[at->second + 1]);
    return true;
}

/// Whether the rank has another unfinished call of the same size in the group, as an allgather after a reducescatter.
bool fits_other_call(const JobRank& rank, const JobGroup& group, std::int64_t number) {
    const auto size_of = [&](const OpenCall& call) {
        const CallShape& shape = rank.summary->shapes[call.shape];
        return std::max(shape.input_count, shape.output_count);
    };
    const OpenCall* own = rank.open_collective(group, number);
    return own != nullptr && own->shape >= 0 && std::ranges::any_of(rank.open, [&](const OpenCall& call) {
               return &call != own && call.group == own->group && call.shape >= 0 && size_of(call) == size_of(*own);
           });
}

class CallComparer {
public:
    CallComparer(const WaitingJob& job, ChainHeads& heads) : job_(job), heads_(heads), sequences_(job) {}

    void compare_members(const AwaitedCall& awaited) {
        const std::int64_t number = awaited.call().number;
        std::map<std::uint32_t, std::vector<const JobRank*>> by_signature;
        std::size_t callers = 0;
        for (const int member : awaited.group->members) {
            const JobRank* rank = job_.find(member);
            const RecordedCall* call = rank == nullptr ? nullptr : find_collective(*rank, *awaited.group, number);
            if (call == nullptr) continue;
            by_signature[call->signature].push_back(rank);
            ++callers;
        }
        if (by_signature.size() < 2) return;
        heads_.mismatched.insert(&awaited);

        auto right = std::ranges::max_element(by_signature, {}, [](const auto& side) { return side.second.size(); });
        if (2 * right->second.size() <= callers) {
            const auto a = by_signature.begin();
            const auto b = std::next(a);
            const JobRank* deviant = by_signature.size() == 2 ? break_tie(awaited, *a->second.front(), a->first,
                                                                          *b->second.front(), b->first)
                                                              : nullptr;
            if (deviant == nullptr) {
                heads_.disputed.push_back(&awaited);
                return;
            }
            right = deviant == a->second.front() ? b : a;
        }
        const JobRank* waiter = right->second.front();
        const OpenCall* call = waiter->open_collective(*awaited.group, number);
        for (const auto& [signature, ranks] : by_signature) {
            if (signature == right->first) continue;
            for (const JobRank* rank : ranks)
                heads_.blamed[rank->rank()] = {DumpFault::different, call == nullptr ? nullptr : waiter, call,
                                               rank->open_collective(*awaited.group, number)};
        }
    }

    void compare_ends(const AwaitedCall& awaited) {
        const JobRank& sender = *awaited.inside.front();
        for (const OpenCall& send : first_batch(sender.open)) {
            const JobRank* receiver = job_.find(sender.peer_of(send));
            if (send.kind != CallKind::send || receiver == nullptr) continue;
            // A batch may hold several transfers between the same two ranks, and only the first ones are matched.
            if (&send != sender.open_transfer(*awaited.group, CallKind::send, receiver->rank())) continue;
            const OpenCall* receive = answer_to(sender, send, *receiver);
            if (receive == nullptr || receive > &first_batch(receiver->open).back()) continue;
            if (send.shape < 0 || receive->shape < 0) continue;
            const CallShape& sent = sender.summary->shapes[send.shape];
            const CallShape& expected = receiver->summary->shapes[receive->shape];
            if (sent.input_count == expected.input_count && sent.input_type == expected.input_type) continue;

            heads_.mismatched.insert({&awaited, receiver->inside});
            const bool is_sender = disputes_ < max_disputes && sequences_.is_unique(send.signature);
            const bool is_receiver = disputes_++ < max_disputes && sequences_.is_unique(receive->signature);
            if (is_sender == is_receiver)
                heads_.disputed.push_back(&awaited);
            else if (is_sender)
                heads_.blamed[sender.rank()] = {DumpFault::different, receiver, receive, &send};
            else
                heads_.blamed[receiver->rank()] = {DumpFault::different, &sender, &send, receive};
            return;
        }
    }

private:
    const JobRank* break_tie(const AwaitedCall& awaited, const JobRank& first, std::uint32_t first_call,
                             const JobRank& second, std::uint32_t second_call) {
        if (disputes_++ >= max_disputes) return nullptr;
        if (const JobRank* deviant = sequences_.find_deviant(first, second)) return deviant;
        // If one of them left a call out, the other's call may be rare and still be right.
        if (!agree_again(first, second)) return nullptr;
        const bool is_first = sequences_.is_unique(first_call);
        if (is_first != sequences_.is_unique(second_call)) return is_first ? &first : &second;
        const auto fits = [&](const JobRank& rank) {
            return fits_other_call(rank, *awaited.group, awaited.call().number);
        };
        if (!is_first || fits(first) == fits(second)) return nullptr;
        return fits(first) ? &second : &first;
    }

    const WaitingJob& job_;
    ChainHeads& heads_;
    CallSequences sequences_;
    std::size_t disputes_ = 0;
};

/// A rank that has made some calls of its own differs from the others ever after. Only a difference that starts in this
/// group is a fault, as far as the dumps show where it starts.
bool diverge_in(const JobGroup& group, const JobRank& first, const JobRank& second) {
    const auto at = find_divergence(first, second);
    if (!at) return false;
    if (at->agreed == 0 || !first.summary->has_finished_entries) return true;
    const auto is_of_group = [&](const JobRank& rank, std::size_t index) {
        const std::uint16_t own = rank.summary->history[index].group;
        return own != RecordedCall::no_group && rank.groups[own] == &group;
    };
    return is_of_group(first, at->first) || is_of_group(second, at->second);
}

}  // namespace

void blame_different_calls(const WaitingJob& job, ChainHeads& heads) {
    CallComparer comparer(job, heads);
    for (const AwaitedCall& awaited : job.calls()) {
        if (awaited.call().is_transfer())
            comparer.compare_ends(awaited);
        else
            comparer.compare_members(awaited);
    }
}

void blame_different_orders(const WaitingJob& job, ChainHeads& heads) {
    std::vector<const AwaitedCall*> calls;
    for (const AwaitedCall& awaited : job.calls())
        if (!awaited.call().is_transfer()) calls.push_back(&awaited);
    std::ranges::stable_sort(calls, {}, [](const AwaitedCall* awaited) { return awaited->group->members.size(); });

    CallSequences sequences(job);
    for (const AwaitedCall* awaited : calls) {
        std::map<int, const JobRank*> by_stage;
        for (const JobRank* rank : awaited->inside) by_stage.emplace(rank->stage, rank);
        for (const JobRank* absent : awaited->absent) {
            const auto found = by_stage.find(absent->stage);
            const JobRank* waiter = found == by_stage.end() ? by_stage.begin()->second : found->second;
            if (absent->open.empty() || !waiter->may_share_stage(*absent) ||
                !diverge_in(*awaited->group, *waiter, *absent))
                continue;
            const JobRank* deviant = sequences.find_deviant(*waiter, *absent);
            if (deviant == nullptr) continue;
            heads.blame(deviant->rank(), DumpFault::out_of_order, deviant == absent ? waiter : absent,
                        &deviant->open.front());
            // The other waits follow from this one.
            return;
        }
    }
}

}  // namespace rollcall::job_logs
