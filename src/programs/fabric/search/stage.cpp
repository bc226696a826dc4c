#include "programs/fabric/search/stage.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "programs/fabric/search/common_slowness.hpp"

namespace rollcall::search {

Stage::Stage(std::vector<Candidate> candidates, const StageRules& rules)
    : rules_(rules),
      history_(std::move(candidates)),
      kinds_(history_.grouped_by(&Candidate::kind)),
      is_withdrawn_(history_.size()) {
    for (const std::vector<int>& kind : kinds_) {
        std::vector<int> nodes;
        nodes.reserve(kind.size());
        for (const int candidate : kind) nodes.push_back(history_[candidate].port.node);
        if (!std::ranges::is_sorted(nodes)) std::ranges::sort(nodes);
        node_counts_.push_back(static_cast<int>(std::unique(nodes.begin(), nodes.end()) - nodes.begin()));
    }
    assess();
}

void Stage::record(std::span<const PairResult> results) {
    history_.add(results);
    ++rounds_;
    assess();
}

void Stage::withdraw(const std::vector<int>& candidates) {
    for (const int candidate : candidates) is_withdrawn_[candidate] = true;
    if (!candidates.empty()) assess();
}

int Stage::initial_rounds() const {
    return std::max(rules_.all_pairs ? pairer_.rounds_for_all_pairs() : 0, least_rounds);
}

int Stage::last_round() const { return rules_.all_pairs ? initial_rounds() + most_rounds : most_rounds; }

/// Whether the expected rate is that of the shortest paths, so that no pair can be much faster by design.
bool Stage::expects_fastest_rate() const {
    if (rules_.scope == Scope::within_host) return false;
    if (!rules_.has_topology) return true;
    const auto is_near = [&](const PairResult& result) {
        return history_[result.a].first_set == history_[result.b].first_set;
    };
    return rules_.scope == Scope::rails && !rules_.all_pairs &&
           4 * std::ranges::count_if(history_.results(), is_near) >= 3 * std::ssize(history_.results());
}

void Stage::assess() {
    // Within a host, routes differ by design. Between hosts, a rail that looks slow may only have a few slow hosts, so
    // it needs many results before it gets an offset of its own.
    const bool is_within = rules_.scope == Scope::within_host;
    const std::size_t least_for_offset = is_within ? 2 : rounds_ < last_round() ? 20 : 3;
    speeds_.emplace(history_, kinds_, ExpectedRateOptions{rules_.tolerance, least_for_offset});
    failures_ = judge_failures(history_, pairer_.peer_sets(), is_withdrawn_);

    OutlierRules outlier_rules{.initial_rounds = initial_rounds(),
                               .may_start_retest = rules_.all_pairs || rounds_ <= initial_rounds(),
                               .retests_all = rules_.all_pairs,
                               .retests_fast = expects_fastest_rate()};
    for (const int nodes : node_counts_) outlier_rules.has_comparable_nodes.push_back(nodes >= (is_within ? 2 : 3));
    outliers_ = judge_outliers(history_, *speeds_, outlier_rules);

    is_decided_ = is_withdrawn_;
    for (const int candidate : failures_.faulty) is_decided_[candidate] = true;
    if (is_within) find_slow_hosts();
}

/// If all GPUs of a host are slow, none has a healthy partner. The host is then judged as a whole.
void Stage::find_slow_hosts() {
    slow_hosts_.clear();
    for (const std::vector<int>& peer_set : pairer_.peer_sets()) {
        const auto is_suspect = [&](int candidate) { return speeds_->status(candidate) == SpeedStatus::suspect; };
        if (peer_set.empty() || !std::ranges::all_of(peer_set, is_suspect)) continue;
        std::set<int> own;
        for (const int candidate : peer_set)
            own.insert(history_.results_of(candidate).begin(), history_.results_of(candidate).end());
        const std::vector<int> results(own.begin(), own.end());
        if (!speeds_->are_slow(results)) continue;
        slow_hosts_.push_back(speed_fault(Conclusion::part, history_, *speeds_, peer_set, results));
        for (const int candidate : peer_set) is_decided_[candidate] = true;
    }
}

bool Stage::needs_more(int candidate) const {
    if (speeds_->status(candidate) == SpeedStatus::suspect) return true;
    const auto is_measured = [&](int r) { return history_.results()[r].is_measured(); };
    return std::ranges::count_if(history_.results_of(candidate), is_measured) < std::min(rounds_, 2);
}

std::vector<Pair> Stage::plan() const {
    if (rounds_ >= last_round()) return {};
    const bool keeps_to_schedule = rules_.all_pairs && rounds_ < pairer_.rounds_for_all_pairs();
    // Within hosts the pairing never adapts, because hosts can be compared only if they pair their GPUs in the same
    // way. With few hosts every pair is tested first, because the first rounds may not show which rate is healthy.
    const bool tests_every_pair_first = pairer_.rounds_for_all_pairs() < most_rounds &&
                                        rounds_ < pairer_.rounds_for_all_pairs() && !rules_.has_topology;
    const bool adapts = rules_.scope != Scope::within_host && !keeps_to_schedule && !tests_every_pair_first;

    PairingConstraints constraints{.roles = std::vector<Role>(history_.size(), Role::ordinary),
                                   .banned = failures_.banned};
    std::vector<bool> is_wanted(history_.size());
    for (int candidate = 0; candidate < history_.size(); ++candidate) {
        const SpeedStatus status = speeds_->status(candidate);
        Role& role = constraints.roles[candidate];
        if (is_decided_[candidate] || (status == SpeedStatus::slow && adapts)) {
            role = is_decided_[candidate] ? Role::idle : Role::faulty;
            continue;
        }
        is_wanted[candidate] = status != SpeedStatus::slow && needs_more(candidate);
        if (status == SpeedStatus::cleared) role = Role::cleared;
        if (is_wanted[candidate] && adapts && (status != SpeedStatus::cleared || rounds_ >= least_rounds))
            role = Role::suspect;
    }
    if (!keeps_to_schedule) {
        for (const int candidate : failures_.suspects) constraints.roles[candidate] = Role::suspect;
        constraints.retries = failures_.retries;
        constraints.retries.insert(constraints.retries.end(), outliers_.retries.begin(), outliers_.retries.end());
        if (outliers_.fast && !tests_every_pair_first) constraints.retries.push_back(*outliers_.fast);
    }

    std::vector<Pair> pairs = pairer_.pair_up(rounds_, constraints);
    const auto is_needed = [&](const Pair& pair) {
        return is_wanted[pair.first] || is_wanted[pair.second] || std::ranges::count(constraints.retries, pair) > 0;
    };
    return rounds_ < initial_rounds() || outliers_.fast || std::ranges::any_of(pairs, is_needed) ? pairs
                                                                                                 : std::vector<Pair>{};
}

std::vector<int> Stage::results_with_cleared(int candidate) const {
    const std::span<const int> all = history_.results_of(candidate);
    std::vector<int> results;
    std::ranges::copy_if(all, std::back_inserter(results), [&](int r) {
        return !std::isnan(speeds_->residual(r)) &&
               speeds_->status(history_.results()[r].other(candidate)) == SpeedStatus::cleared;
    });
    return results.size() < 3 ? std::vector<int>(all.begin(), all.end()) : results;
}

std::vector<Fault> Stage::faults() const {
    std::vector<Fault> faults = failures_.faults;
    faults.insert(faults.end(), slow_hosts_.begin(), slow_hosts_.end());
    faults.insert(faults.end(), outliers_.faults.begin(), outliers_.faults.end());
    for (const std::vector<int>& kind : kinds_) add_faults_of_kind(kind, faults);
    for (Fault& fault : faults) fault.scope = rules_.scope;
    return faults;
}

void Stage::add_faults_of_kind(std::vector<int> candidates, std::vector<Fault>& faults) const {
    std::erase_if(candidates, [&](int candidate) { return is_decided_[candidate]; });
    if (candidates.empty()) return;
    const bool is_within = rules_.scope == Scope::within_host;
    std::set<int> nodes_left;
    for (const int candidate : candidates) {
        if (nodes_left.size() < 3) nodes_left.insert(history_[candidate].port.node);
    }
    // Two nodes can be compared only with each other, which shows nothing.
    const bool has_peers =
        is_within ||
        (rules_.scope == Scope::rails ? std::ssize(nodes_left) : node_counts_[history_[candidates.front()].kind]) >= 3;
    if (!is_within)
        std::ranges::move(slow_rails(history_, *speeds_, candidates, rules_.tolerance), std::back_inserter(faults));

    std::vector<int> rest;
    std::vector<int> inconclusive;
    std::vector<int> no_peers;
    std::vector<int> untested;
    for (const int candidate : candidates) {
        const SpeedStatus status = speeds_->status(candidate);
        const std::span<const int> own = history_.results_of(candidate);
        if (status == SpeedStatus::slow) {
            faults.push_back(
                speed_fault(Conclusion::part, history_, *speeds_, {&candidate, 1}, results_with_cleared(candidate)));
        } else if (std::ranges::none_of(own, [&](int r) { return history_.results()[r].is_measured(); })) {
            if (std::ranges::count(failures_.suspects, candidate) == 0) untested.push_back(candidate);
        } else {
            rest.push_back(candidate);
            if (!has_peers || status == SpeedStatus::unmeasured) {
                no_peers.push_back(candidate);
            } else if (status == SpeedStatus::suspect) {
                inconclusive.push_back(candidate);
            }
        }
    }
    if (!inconclusive.empty()) {
        std::vector<int> results;
        for (const int candidate : inconclusive)
            std::ranges::copy(history_.results_of(candidate), std::back_inserter(results));
        // These results give the figures, but are no proof of a fault.
        faults.emplace_back(speed_fault(Conclusion::inconclusive, history_, *speeds_, inconclusive, std::move(results)))
            .evidence.clear();
    }
    if (!untested.empty()) faults.push_back({.conclusion = Conclusion::untested, .ports = history_.ports_of(untested)});
    if (rules_.limit > 0) {
        std::ranges::move(under_limit(history_, *speeds_, rest, rules_.limit), std::back_inserter(faults));
    } else if (!no_peers.empty()) {
        faults.push_back({.conclusion = Conclusion::no_peers, .ports = history_.ports_of(no_peers)});
    }
}

}  // namespace rollcall::search
