#include <algorithm>

#include "job_logs/culprits/call_sequences.hpp"
#include "job_logs/culprits/chain_heads.hpp"

// A healthy host stops making calls where the program waits for the GPU, or when the GPU's queue is full. Both happen
// at the same place on ranks that run the same program, so a rank that stops alone at another place has a fault.

namespace rollcall::job_logs {
namespace {

/// In a running job, one host can be this many calls behind the others by chance.
constexpr std::size_t usual_lag_calls = 3;

std::size_t count_calls(std::span<const OpenCall> calls) {
    std::size_t count = 0;
    for (; !calls.empty(); calls = calls.subspan(first_batch(calls).size())) ++count;
    return count;
}

/// Whether a host with so many unfinished calls is not held back by a full queue. A queue holds about a thousand
/// kernels, so the number of calls in a full one varies a little between ranks.
bool has_room(std::size_t calls, std::size_t deepest_queue) {
    constexpr std::size_t too_few_to_fill_a_queue = 4;
    return calls <= too_few_to_fill_a_queue || 3 * calls <= 2 * deepest_queue;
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
        if (!has_room(calls, deepest_queue_)) return false;
        // Ranks that wait further down a chain show that the job is at rest.
        const bool has_chain = job_.calls().size() > (rank.open.front().is_transfer() ? 2U : 1U);
        if (stop.is_passed_from_same_call)
            return has_chain || count_calls(stop.passed_by->open) > calls + usual_lag_calls;
        return has_chain && (stop.passed_by != nullptr || is_passed_at_other_end(rank));
    }

    /// Whether the rank's last call is a transfer, and the host at the other end went on. A program that waits for a
    /// transfer on the host does so at both ends.
    bool is_passed_at_other_end(const JobRank& rank) const {
        const OpenCall& last = rank.open.back();
        const JobRank* peer = job_.find(rank.peer_of(last));
        const OpenCall* answer = peer == nullptr ? nullptr : answer_to(rank, last, *peer);
        return answer != nullptr && count_calls(peer->open.subspan(answer - peer->open.data())) > 1;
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
    std::map<CallPlace, std::vector<const JobRank*>> by_oldest_call;
    for (const JobRank& rank : job.ranks())
        if (!rank.open.empty()) by_oldest_call[place_of(rank.open.front())].push_back(&rank);
    const auto last_record = [](const JobRank* rank) { return rank->summary->history.back().record; };
    for (auto& [place, peers] : by_oldest_call) {
        std::ranges::stable_sort(peers, {}, last_record);
        const JobRank& rank = *peers.front();
        if (peers.size() < 2 || last_record(&rank) == last_record(peers[1])) continue;
        if (rank.inside == nullptr || rank.inside->has_everyone()) continue;
        // No unfinished call can hold its host back if the peer's host went on with the same calls unfinished.
        const auto is_passed_by = [&](const JobRank* peer) {
            return peer->open.size() > rank.open.size() && has_room(count_calls(rank.open), count_calls(peer->open)) &&
                   !find_divergence(rank, *peer) &&
                   std::ranges::includes(peer->open, rank.open, {}, place_of, place_of);
        };
        if (std::any_of(peers.begin() + 1, peers.end(), is_passed_by))
            heads.blame(rank.rank(), DumpFault::host_short, nullptr);
    }
}

}  // namespace rollcall::job_logs
