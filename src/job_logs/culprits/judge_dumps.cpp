#include "job_logs/culprits/judge_dumps.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/text.hpp"
#include "job_logs/culprits/chain_heads.hpp"
#include "job_logs/culprits/likely_causes.hpp"

namespace rollcall::job_logs {
namespace {

using AwaitedCalls = std::vector<const AwaitedCall*>;

template <class Predicate>
AwaitedCalls calls_where(const WaitingJob& job, Predicate holds) {
    AwaitedCalls calls;
    for (const AwaitedCall& awaited : job.calls())
        if (holds(awaited)) calls.push_back(&awaited);
    return calls;
}

bool has_any(const std::vector<const JobRank*>& ranks, const ChainHeads& heads) {
    return std::ranges::any_of(ranks, [&](const JobRank* rank) { return heads.blamed.contains(rank->rank()); });
}

/// Calls that all of their ranks have reached, and that nothing found so far keeps from finishing.
AwaitedCalls calls_in_progress(const WaitingJob& job, const ChainHeads& heads) {
    std::set<const AwaitedCall*> explained = heads.mismatched;
    for (const auto& [number, blame] : heads.blamed)
        if (const JobRank* rank = job.find(number)) explained.insert(rank->inside);
    explained.erase(nullptr);
    return calls_where(job, [&](const AwaitedCall& awaited) {
        if (!awaited.has_everyone() || explained.contains(&awaited)) return false;
        const JobRank& rank = *awaited.inside.front();
        return std::ranges::none_of(first_batch(rank.open), [&](const OpenCall& call) {
            const JobRank* peer = job.find(rank.peer_of(call));
            return peer != nullptr && explained.contains(peer->inside);
        });
    });
}

/// A culprit's watchdog may be stuck with it, so only the other ranks count.
bool is_clearly_running(const WaitingJob& job, const ChainHeads& heads) {
    return std::ranges::any_of(job.ranks(), [&](const JobRank& rank) {
        return rank.is_dumped_early || (rank.summary->has_just_finished && !heads.blamed.contains(rank.rank()));
    });
}

/// Dumps that were taken one after another make ranks seem stopped at many different calls. Faults rarely do.
bool are_stops_scattered(const WaitingJob& job, const ChainHeads& heads) {
    constexpr std::size_t most_faults_at_once = 2;
    std::set<std::uint32_t> places;
    for (const auto& [number, blame] : heads.blamed) {
        if (blame.fault != DumpFault::frozen) continue;
        if (blame.waiter == nullptr && heads.blamed.size() > 1) return true;
        places.insert(job.find(number)->summary->open.front().record);
    }
    return places.size() > most_faults_at_once;
}

void word_culprit(DumpFault fault, const std::string& call, Culprit& culprit) {
    const auto set = [&](CulpritReason reason, std::string finding, const char* cause) {
        culprit.reason = reason;
        culprit.finding = std::move(finding);
        culprit.likely_cause = cause;
    };
    const std::string others = call.empty() ? "" : ". Other ranks wait for it in " + call;
    const bool is_transfer = culprit.call && culprit.call->peer >= 0;
    switch (fault) {
        case DumpFault::idle:
            set(CulpritReason::call_not_made,
                (is_transfer ? "never made the call that matches " : "never made ") + call,
                likely_causes::host_stopped);
            break;
        case DumpFault::frozen:
            set(CulpritReason::call_not_finished,
                "is stuck in an earlier call, which the other ranks have finished" + others,
                likely_causes::gpu_stopped);
            break;
        case DumpFault::not_started:
            set(CulpritReason::call_not_started, "made a call that its GPU never started" + others,
                likely_causes::gpu_stopped);
            break;
        case DumpFault::stopped_short:
            set(CulpritReason::call_not_finished, "stopped making calls earlier than its peers" + others,
                likely_causes::gpu_stopped);
            break;
        case DumpFault::host_short:
            set(CulpritReason::call_not_made, "stopped making calls earlier than its peers" + others,
                likely_causes::host_stopped);
            break;
        case DumpFault::different:
            set(CulpritReason::different_call,
                fmt::format("called {} where the others called {}",
                            culprit.own_call ? describe_without_group(*culprit.own_call) : "something else",
                            call.empty() ? "something else" : call),
                likely_causes::program_differs);
            break;
        case DumpFault::out_of_order:
            set(CulpritReason::different_call,
                fmt::format("made its calls in a different order than the other ranks: it is in {}, and they are in {}",
                            describe(*culprit.own_call), call),
                likely_causes::program_differs);
            break;
        case DumpFault::no_dump:
            set(CulpritReason::no_dump, "left no dump" + others, likely_causes::process_died);
            break;
    }
}

class DumpVerdict {
public:
    DumpVerdict(const WaitingJob& job, const KnownOfRanks& known) : job_(job), known_(known) {}

    HangAnalysis decide() && {
        if (job_.calls().empty()) return {};
        find_heads();
        const AwaitedCalls in_progress = calls_in_progress(job_, heads_);
        if (!known_.has_job_failed && is_clearly_running(job_, heads_)) {
            analysis_.finding = "The dumps were taken while the job was making progress.";
        } else if (!known_.has_job_failed && !heads_.blamed.empty() &&
                   (!in_progress.empty() || are_stops_scattered(job_, heads_))) {
            blame_nobody(HangOutcome::cannot_tell, in_progress,
                         "The job seems to have been running when the dumps were written: some ranks had not stopped.",
                         "If the job hung, give its output too, which shows the timeouts.");
            analysis_.suspects.clear();
        } else if (heads_.blamed.size() > 1 && 2 * heads_.blamed.size() > job_.ranks().size()) {
            report_stopped_majority();
        } else if (!heads_.blamed.empty()) {
            report_culprits();
        } else {
            report_without_culprit(in_progress);
        }
        return std::move(analysis_);
    }

private:
    void find_heads() {
        blame_stopped_ranks(job_, heads_);
        blame_different_calls(job_, heads_);
        blame_early_stops_in_stalled_calls(job_, known_.has_job_failed, heads_);
        const bool has_calls_in_progress = !calls_in_progress(job_, heads_).empty();
        if (heads_.blamed.empty() && heads_.mismatched.empty() && !has_calls_in_progress)
            blame_different_orders(job_, heads_);

        if (known_.failed.empty()) {
            const bool has_other_cause = !heads_.blamed.empty() || !heads_.disputed.empty() || has_calls_in_progress;
            blame_missing_dumps(job_, known_.cleared, has_other_cause, heads_);
            blame_without_dump(known_.silent);
        } else {
            // A launcher ends the other ranks of a host on which one has failed, so those leave no dump either.
            blame_without_dump(known_.failed);
        }
        if (!heads_.blamed.empty() && heads_.mismatched.empty()) blame_early_stops_in_waiting_calls(job_, heads_);
    }

    void blame_without_dump(const std::set<int>& ranks) {
        for (const bool is_head : {true, false})
            for (const AwaitedCall& awaited : job_.calls())
                for (const int rank : awaited.without_dump)
                    if (ranks.contains(rank) && (awaited.absent.empty() || !is_head))
                        heads_.blame(rank, DumpFault::no_dump, awaited.inside.front());
    }

    static bool lacks_only_dumps(const AwaitedCall& awaited) {
        return awaited.absent.empty() && !awaited.without_dump.empty();
    }

    void report_culprits() {
        analysis_.outcome = HangOutcome::culprits;
        std::map<const OpenCall*, std::pair<GroupCall, std::string>> described;
        for (const auto& [number, blame] : heads_.blamed) {
            Culprit& culprit = analysis_.culprits.emplace_back(Culprit{.rank = number});
            const bool has_lists = analysis_.culprits.size() <= max_culprits_with_lists;
            auto& [call, text] = described[blame.call];
            if (blame.call != nullptr) {
                if (text.empty()) text = describe(call = blame.waiter->describe(*blame.call));
                if (!has_lists) call.members = std::vector<int>();
                culprit.call = call;
                if (has_lists) culprit.waiting = waiting_in(blame);
            }
            if (blame.own_call != nullptr) culprit.own_call = job_.find(number)->describe(*blame.own_call);
            word_culprit(blame.fault, text, culprit);
            if (!has_lists && culprit.own_call) culprit.own_call->members = std::vector<int>();
        }

        std::set<const AwaitedCall*> named;
        for (const auto& [number, blame] : heads_.blamed)
            if (blame.waiter != nullptr && blame.call == &blame.waiter->open.front())
                named.insert(blame.waiter->inside);
        list_waiting(calls_where(job_, [&](const AwaitedCall& awaited) {
            const auto is_blamed = [&](int rank) { return heads_.blamed.contains(rank); };
            return named.contains(&awaited) || has_any(awaited.absent, heads_) ||
                   std::ranges::any_of(awaited.without_dump, is_blamed);
        }));
    }

    std::vector<int> waiting_in(const DumpBlame& blame) const {
        if (blame.call != &blame.waiter->open.front() || blame.waiter->inside == nullptr) return {blame.waiter->rank()};
        std::vector<int> ranks = numbers_of(blame.waiter->inside->inside);
        std::erase_if(ranks, [&](int rank) { return heads_.blamed.contains(rank); });
        return ranks;
    }

    void report_stopped_majority() {
        std::vector<int> stopped;
        stopped.reserve(heads_.blamed.size());
        for (const auto& [rank, blame] : heads_.blamed) stopped.push_back(rank);
        heads_ = {};
        const AwaitedCalls calls = calls_where(job_, [](const AwaitedCall&) { return true; });
        blame_nobody(HangOutcome::cannot_tell, calls,
                     fmt::format("Most of the job has not joined {}: {}.", describe(calls.front()->describe()),
                                 name_ranks(stopped)),
                     "Only some ranks make this call, or the others wait in something that a dump does not show, such "
                     "as creating a communicator or a file system.");
        analysis_.suspects = std::move(stopped);
    }

    void report_without_culprit(const AwaitedCalls& in_progress) {
        const AwaitedCalls without_dumps = calls_where(job_, lacks_only_dumps);
        if (!heads_.disputed.empty()) {
            blame_nobody(HangOutcome::cannot_tell, heads_.disputed,
                         fmt::format("The ranks of {} made different calls there, and nothing shows which is wrong.",
                                     describe(heads_.disputed.front()->describe())),
                         likely_causes::program_differs);
            analysis_.suspects.clear();
        } else if (!in_progress.empty()) {
            report_same_call(in_progress);
        } else if (!without_dumps.empty()) {
            std::set<int> missing;
            for (const AwaitedCall* awaited : without_dumps)
                missing.insert(awaited->without_dump.begin(), awaited->without_dump.end());
            blame_nobody(HangOutcome::cannot_tell, without_dumps,
                         fmt::format("Other ranks wait for {}, whose dumps are missing or cannot be read.",
                                     name_ranks({missing.begin(), missing.end()})),
                         likely_causes::collect_dumps);
            analysis_.suspects.assign(missing.begin(), missing.end());
        } else {
            blame_nobody(HangOutcome::cannot_tell, calls_where(job_, [](const AwaitedCall&) { return true; }),
                         "The ranks wait for each other in different calls, and nothing shows which rank is wrong.",
                         "The program may make its calls in different orders on different ranks. If it has run "
                         "before, test the hosts.");
        }
    }

    void report_same_call(const AwaitedCalls& calls) {
        const AwaitedCall& first = *calls.front();
        const bool is_transfer = first.call().is_transfer();
        std::string finding =
            fmt::format("{} inside {}", is_transfer ? "Both ends are" : "All ranks are", describe(first.describe()));
        const bool has_partly_ended = !is_transfer && first.inside.size() < first.group->members.size();
        if (has_partly_ended)
            finding = fmt::format("All ranks made {}, but it has not ended on {}", describe(first.describe()),
                                  name_ranks(numbers_of(first.inside)));
        if (!is_transfer && calls.size() > 1)
            finding += fmt::format(". The same holds for {}", count_of(calls.size() - 1, "more call"));
        blame_nobody(HangOutcome::same_call, calls, finding + ".",
                     first.group->records_starts ? likely_causes::network_or_gpu : likely_causes::network_or_unstarted);
        if (!known_.has_job_failed) analysis_.notes.emplace_back("The dumps of a running job can look the same.");

        std::set<int> suspects(analysis_.suspects.begin(), analysis_.suspects.end());
        for (const AwaitedCall* awaited : calls)
            if (!awaited->call().is_transfer())
                suspects.insert(awaited->group->members.begin(), awaited->group->members.end());
        analysis_.suspects.assign(suspects.begin(), suspects.end());
    }

    void blame_nobody(HangOutcome outcome, const AwaitedCalls& calls, std::string finding, const char* cause) {
        heads_.blamed.clear();
        analysis_.outcome = outcome;
        analysis_.finding = std::move(finding);
        analysis_.likely_cause = cause;
        list_waiting(calls);
        analysis_.suspects = analysis_.waiting_directly;
    }

    void list_waiting(const AwaitedCalls& calls) {
        for (const AwaitedCall* awaited : calls)
            if (analysis_.calls.size() < max_culprits_with_lists) analysis_.calls.push_back(awaited->describe());
        const std::set<const AwaitedCall*> heads(calls.begin(), calls.end());
        for (const JobRank& rank : job_.ranks())
            if (!rank.open.empty() && !heads_.blamed.contains(rank.rank()))
                (heads.contains(rank.inside) ? analysis_.waiting_directly : analysis_.waiting_indirectly)
                    .push_back(rank.rank());
    }

    const WaitingJob& job_;
    const KnownOfRanks& known_;
    ChainHeads heads_;
    HangAnalysis analysis_;
};

}  // namespace

HangAnalysis judge_dumps(const WaitingJob& job, const KnownOfRanks& known) { return DumpVerdict(job, known).decide(); }

}  // namespace rollcall::job_logs
