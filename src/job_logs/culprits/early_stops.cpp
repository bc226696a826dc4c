#include <algorithm>
#include <tuple>

#include "job_logs/culprits/chain_heads.hpp"

// A healthy host stops making calls where the program waits for the GPU, or when the GPU's queue is full. Both happen
// at the same place on ranks that run the same program, so a rank that stops alone at another place has a fault.

namespace rollcall::job_logs {
namespace {

/// In a running job, one host can be this many calls behind the others by chance.
constexpr std::size_t usual_lag_calls = 3;

using CallPlace = std::tuple<std::uint32_t, std::uint32_t, std::int64_t>;

CallPlace place_of(const OpenCall& call) { return {call.record, call.signature, call.number}; }

std::size_t count_calls(std::span<const OpenCall> calls) {
    std::size_t count = 0;
    for (; !calls.empty(); calls = calls.subspan(first_batch(calls).size())) ++count;
    return count;
}

/// The last call of some hosts.
struct HostStop {
    std::vector<const JobRank*> stopped;
    const JobRank* passed_by = nullptr;  ///< a rank that has this call and later ones unfinished
    bool is_passed_from_same_call = false;
};

class EarlyStops {
public:
    explicit EarlyStops(const WaitingJob& job) : job_(job) {
        for (const JobRank& rank : job.ranks()) {
            deepest_queue_ = std::max(deepest_queue_, count_calls(rank.open));
            if (!rank.open.empty() && rank.open.back().record == rank.summary->history.back().record)
                stops_[place_of(rank.open.back())].stopped.push_back(&rank);
        }
        for (const JobRank& rank : job.ranks()) note_passes(rank);
    }

    void blame_in_stalled_calls(bool has_job_failed, ChainHeads& heads) const {
        std::vector<const JobRank*> ranks;
        for (const auto& [place, stop] : stops_) {
            const JobRank& rank = *stop.stopped.front();
            if (is_alone(stop) && rank.inside->has_everyone() && !rank.open.front().is_started &&
                !heads.mismatched.contains(rank.inside) && has_failed_gpu(rank, stop))
                ranks.push_back(&rank);
        }
        // The hosts of a running job are all at different places.
        if (ranks.size() > 1 && !has_job_failed) return;
        for (const JobRank* rank : ranks) heads.blame(rank->rank(), DumpFault::stopped_short, partner_of(*rank));
    }

    void blame_in_waiting_calls(ChainHeads& heads) const {
        for (const auto& [place, stop] : stops_)
            if (is_alone(stop) && !stop.stopped.front()->inside->has_everyone() && stop.is_passed_from_same_call)
                heads.blame(stop.stopped.front()->rank(), DumpFault::host_short, nullptr);
    }

private:
    void note_passes(const JobRank& rank) {
        for (auto calls = rank.open; !calls.empty();) {
            const auto batch = first_batch(calls);
            calls = calls.subspan(batch.size());
            if (calls.empty()) break;

            const auto stop = stops_.find(place_of(batch.back()));
            if (stop == stops_.end()) continue;
            stop->second.passed_by = &rank;
            stop->second.is_passed_from_same_call |=
                place_of(rank.open.front()) == place_of(stop->second.stopped.front()->open.front());
        }
    }

    static bool is_alone(const HostStop& stop) {
        return stop.stopped.size() == 1 && stop.stopped.front()->inside != nullptr;
    }

    bool has_failed_gpu(const JobRank& rank, const HostStop& stop) const {
        const std::size_t calls = count_calls(rank.open);
        // Ranks that wait further down a chain show that the job is at rest.
        const bool has_chain = job_.calls().size() > (rank.open.front().is_transfer() ? 2U : 1U);
        if (stop.is_passed_from_same_call)
            return has_chain || count_calls(stop.passed_by->open) > calls + usual_lag_calls;
        // Its peers' GPUs are further on, so it must be shown that its queue is not full.
        const bool has_room = 3 * calls <= 2 * deepest_queue_;
        // A program that waits for a transfer on the host does so at both ends.
        const JobRank* peer = job_.find(rank.peer_of(rank.open.front()));
        const bool is_passed =
            stop.passed_by != nullptr || (calls == 1 && peer != nullptr && count_calls(peer->open) > 1);
        return has_chain && has_room && is_passed;
    }

    const JobRank* partner_of(const JobRank& rank) const {
        for (const JobRank* other : rank.inside->inside)
            if (other != &rank) return other;
        const JobRank* peer = job_.find(rank.peer_of(rank.open.front()));
        return peer != nullptr && !peer->open.empty() ? peer : nullptr;
    }

    const WaitingJob& job_;
    std::map<CallPlace, HostStop> stops_;
    std::size_t deepest_queue_ = 0;
};

}  // namespace

void blame_early_stops_in_stalled_calls(const WaitingJob& job, bool has_job_failed, ChainHeads& heads) {
    EarlyStops(job).blame_in_stalled_calls(has_job_failed, heads);
}

void blame_early_stops_in_waiting_calls(const WaitingJob& job, ChainHeads& heads) {
    EarlyStops(job).blame_in_waiting_calls(heads);
}

}  // namespace rollcall::job_logs
