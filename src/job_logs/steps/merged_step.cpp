#include "job_logs/steps/merged_step.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <limits>
#include <tuple>
#include <utility>

#include "core/errors.hpp"
#include "job_logs/steps/repetition.hpp"
#include "workload/limits.hpp"

// Runs the ranks as the job did. A call is ready when it is the next call of all who take part.

namespace rollcall::job_logs::steps {
namespace {

/// What comes from a call up to the rank's next transfer.
struct Outlook {
    std::uint64_t hash = 0;
    bool is_last = true;  ///< no transfer follows
};

std::vector<Outlook> outlooks_of(const std::vector<RecordedCall>& calls) {
    std::vector<Outlook> outlooks(calls.size() + 1);
    for (std::size_t at = calls.size(); at-- > 0;) {
        const Outlook& next = outlooks[at + 1];
        const std::uint64_t hash =
            mixed(mixed(mixed(next.hash, calls[at].group), static_cast<int>(calls[at].name)), calls[at].count);
        outlooks[at] = calls[at].is_transfer() ? Outlook{0, false} : Outlook{hash, next.is_last};
    }
    return outlooks;
}

bool are_counterparts(const RecordedCall& one, const RecordedCall& other) {
    if (one.group != other.group || one.type != other.type) return false;
    if (!one.is_transfer()) return one.name == other.name;
    return other.is_transfer() && one.name != other.name && one.peer == -other.peer;
}

class RankMerger {
public:
    RankMerger(const JobCalls& calls, const JobLayout& layout) : families_(layout.families) {
        for (const RankCalls& each : calls.by_rank) {
            std::vector<Outlook>& outlooks = outlooks_[each.get()];
            if (outlooks.empty()) outlooks = outlooks_of(*each);
            ranks_.push_back({each.get(), &outlooks});
        }
        for (const GroupFamily& family : families_) arrived_.emplace_back(family.groups.size());
    }

    MergedStep merge() {
        for (int rank = 0; rank < std::ssize(ranks_); ++rank) advance(rank);
        for (Batches next = next_batches(); !next.empty(); next = next_batches()) {
            for (const auto& [key, batch] : next) {
                write(key.call, batch.leaders);
                for (const Place& place : batch.places) finish(place);
            }
            for (const auto& [key, batch] : next)
                for (const Place& place : batch.places) advance(place.rank);
        }
        return std::move(merged_);
    }

private:
    struct Progress {
        const std::vector<RecordedCall>* calls;
        const std::vector<Outlook>* outlooks;
        std::size_t next = 0;
        bool is_waiting = false;            ///< its next call is counted as arrived
        std::set<std::size_t> taken_early;  ///< calls after `next` that are ready or written
    };
    struct Place {
        int rank;
        std::size_t at;
    };
    struct BatchKey {
        RecordedCall call;
        std::uint64_t outlook = 0;
        bool is_last = false;
        auto operator<=>(const BatchKey&) const = default;
    };
    /// Ready calls that can share a line.
    struct Batch {
        int lowest_rank = std::numeric_limits<int>::max();
        std::vector<Place> leaders;  ///< the sender or the first member of each call
        std::vector<Place> places;
    };

    using Batches = std::map<BatchKey, Batch>;

    Batches next_batches() {
        if (ready_.empty()) {
            take_from_ahead();
            return std::exchange(ready_, {});
        }
        // A stage's collectives stay together, and the ends of all stages come last, where they can be merged.
        Batches first;
        first.insert(ready_.extract(std::ranges::min_element(ready_, {}, [](const auto& each) {
            return std::tuple(each.first.is_last, each.first.call.is_transfer(), each.second.lowest_rank);
        })));
        return first;
    }

    const RecordedCall& call_at(const Place& place) const { return (*ranks_[place.rank].calls)[place.at]; }
    const std::vector<int>& members_of(const RecordedCall& call, int rank) const {
        return families_[call.group].groups[families_[call.group].group_of[rank]];
    }
    int peer_of(const RecordedCall& call, int rank) const {
        return members_of(call, rank)[families_[call.group].member_of(rank) + call.peer];
    }
    std::size_t& arrived(const RecordedCall& call, int rank) {
        return arrived_[call.group][families_[call.group].group_of[rank]];
    }

    /// Where all who take part make this call, with the leader first, if none has more than `reach` calls before it.
    std::vector<Place> places_of(const Place& own, std::size_t reach) const {
        const RecordedCall& call = call_at(own);
        std::vector<Place> places;
        const auto find_in = [&](int rank) {
            const Progress& other = ranks_[rank];
            for (std::size_t at = other.next; at < other.calls->size() && at - other.next <= reach; ++at) {
                if (!are_counterparts(call, (*other.calls)[at]) || other.taken_early.contains(at)) continue;
                places.push_back({rank, at});
                return true;
            }
            return false;
        };
        if (!call.is_transfer())
            return std::ranges::all_of(members_of(call, own.rank), find_in) ? places : std::vector<Place>();
        if (!find_in(peer_of(call, own.rank))) return {};
        places.insert(call.name == CallName::send ? places.begin() : places.end(), own);
        return places;
    }

    void add_ready(const std::vector<Place>& places) {
        if (places.empty()) return;
        const Place& leader = places.front();
        const Outlook& outlook = (*ranks_[leader.rank].outlooks)[leader.at];
        BatchKey key{call_at(leader), outlook.hash, outlook.is_last};
        // The send from the last member to the first goes with those to the next member, to make a ring.
        if (key.call.is_transfer() && key.call.peer < 0)
            key.call.peer += static_cast<int>(members_of(key.call, leader.rank).size());
        Batch& batch = ready_[key];
        batch.lowest_rank = std::min(batch.lowest_rank, leader.rank);
        batch.leaders.push_back(leader);
        for (const Place& place : places) {
            batch.places.push_back(place);
            if (place.at > ranks_[place.rank].next) ranks_[place.rank].taken_early.insert(place.at);
        }
    }

    void finish(const Place& place) {
        Progress& progress = ranks_[place.rank];
        if (place.at != progress.next || !progress.is_waiting) return;
        if (!call_at(place).is_transfer()) --arrived(call_at(place), place.rank);
        progress.is_waiting = false;
        ++progress.next;
    }

    void advance(int rank) {
        Progress& progress = ranks_[rank];
        if (progress.is_waiting) return;
        const auto is_skipped = [&] {
            return progress.taken_early.erase(progress.next) > 0 ||
                   families_[call_at({rank, progress.next}).group].group_of[rank] < 0;
        };
        while (progress.next < progress.calls->size() && is_skipped()) ++progress.next;
        if (progress.next == progress.calls->size()) return;
        progress.is_waiting = true;
        const RecordedCall& call = call_at({rank, progress.next});
        if (call.is_transfer() ? ranks_[peer_of(call, rank)].is_waiting
                               : ++arrived(call, rank) == members_of(call, rank).size())
            add_ready(places_of({rank, progress.next}, 0));
    }

    /// The calls that need the fewest others to be passed over, with sends before receives.
    std::vector<std::vector<Place>> nearest_calls() const {
        std::vector<std::vector<Place>> nearest;
        std::size_t least = std::numeric_limits<std::size_t>::max();
        std::set<std::tuple<const std::vector<int>*, CallName, DataType>> collectives;
        for (int rank = 0; rank < std::ssize(ranks_); ++rank) {
            if (!ranks_[rank].is_waiting) continue;
            const Place own{rank, ranks_[rank].next};
            const RecordedCall& call = call_at(own);
            if (!call.is_transfer() && !collectives.emplace(&members_of(call, rank), call.name, call.type).second)
                continue;
            std::vector<Place> places = places_of(own, least / 2);
            if (places.empty()) continue;
            std::size_t cost = 0;
            for (const Place& place : places) cost = std::max(cost, 2 * (place.at - ranks_[place.rank].next));
            cost += call.name == CallName::send ? 0 : 1;
            if (cost < least) nearest.clear();
            least = std::min(least, cost);
            if (cost == least) nearest.push_back(std::move(places));
        }
        return nearest;
    }

    /// Sends and receives that follow each other are usually one batch, and so have no order.
    bool passes_collective(const Place& place) const {
        for (std::size_t at = ranks_[place.rank].next; at < place.at; ++at)
            if (!call_at({place.rank, at}).is_transfer() || !call_at(place).is_transfer()) return true;
        return false;
    }

    /// Nothing is ready when ranks each send before they receive, as in a batch.
    void take_from_ahead() {
        const std::vector<std::vector<Place>> nearest = nearest_calls();
        // Calls that only pass over each other ran at the same time, and change no rank's order.
        std::vector<std::vector<Place>> mutual = nearest;
        for (bool has_changed = true; has_changed;) {
            std::vector<bool> moves(ranks_.size());
            for (const auto& places : mutual)
                for (const Place& place : places)
                    if (place.at == ranks_[place.rank].next) moves[place.rank] = true;
            has_changed =
                std::erase_if(mutual, [&](const auto& places) {
                    return std::ranges::any_of(places, [&](const Place& place) { return !moves[place.rank]; });
                }) > 0;
        }
        for (const auto& places : mutual.empty() ? nearest : mutual) {
            for (const Place& place : places) merged_.is_reordered |= passes_collective(place);
            add_ready(places);
        }
    }

    void write(const RecordedCall& call, const std::vector<Place>& leaders) {
        const GroupFamily& family = families_[call.group];
        std::vector<int> groups;
        std::map<int, std::map<int, std::vector<int>>> senders;  // by group, and by the distance to the receiver
        for (const Place& leader : leaders) {
            if (call.is_transfer())
                senders[family.group_of[leader.rank]][call_at(leader).peer].push_back(family.member_of(leader.rank));
            else
                groups.push_back(family.group_of[leader.rank]);
        }
        std::ranges::sort(groups);
        if (!groups.empty()) append({call, 0, std::move(groups)});

        std::map<std::tuple<CallName, int, int>, std::vector<int>> routes;
        for (auto& [group, by_distance] : senders) {
            const std::size_t others = family.groups[group].size() - 1;
            if (by_distance.size() == 2 && by_distance[1].size() == others) {
                routes[{CallName::sendrecv, 0, 0}].push_back(group);
                continue;
            }
            for (const auto& [distance, members] : by_distance) {
                if (members.size() == others)
                    routes[{CallName::shift, 0, distance}].push_back(group);
                else
                    for (const int member : members) routes[{CallName::send, member, distance}].push_back(group);
            }
        }
        for (auto& [route, of_groups] : routes) {
            MergedCall line{call, 0, std::move(of_groups)};
            std::tie(line.call.name, line.sender, line.call.peer) = route;
            append(std::move(line));
        }
    }

    void append(MergedCall line) {
        if (std::ssize(merged_.order) == workload::max_step_calls)
            throw UsageError(
                fmt::format("the step has more than the {} calls that a workload may have.", workload::max_step_calls));
        const auto [known, is_new] = indexes_.try_emplace(line, static_cast<int>(merged_.calls.size()));
        if (is_new) merged_.calls.push_back(std::move(line));
        merged_.order.push_back(known->second);
    }

    const std::vector<GroupFamily>& families_;
    std::map<const std::vector<RecordedCall>*, std::vector<Outlook>> outlooks_;
    std::vector<Progress> ranks_;
    std::vector<std::vector<std::size_t>> arrived_;  ///< by family and group, the members that wait in a collective
    Batches ready_;
    std::map<MergedCall, int> indexes_;
    MergedStep merged_;
};

}  // namespace

MergedStep merge_ranks(const JobCalls& calls, const JobLayout& layout) { return RankMerger(calls, layout).merge(); }

}  // namespace rollcall::job_logs::steps
