#include "programs/fabric/search/stage.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "programs/fabric/search/shared_causes.hpp"

namespace rollcall::locate {

Stage::Stage(std::vector<Entrant> entrants, const Rules& rules)
    : rules_(rules), ledger_(std::move(entrants)), kinds_(ledger_.grouped_by(&Entrant::kind)), is_out_(ledger_.size()) {
    for (const std::vector<int>& kind : kinds_) {
        std::vector<int> nodes;
        nodes.reserve(kind.size());
        for (const int entrant : kind) nodes.push_back(ledger_[entrant].port.node);
        if (!std::ranges::is_sorted(nodes)) std::ranges::sort(nodes);
        nodes_.push_back(static_cast<int>(std::unique(nodes.begin(), nodes.end()) - nodes.begin()));
    }
    assess();
}

void Stage::record(std::span<const Match> matches) {
    ledger_.add(matches);
    ++rounds_;
    assess();
}

void Stage::withdraw(const std::vector<int>& entrants) {
    for (const int entrant : entrants) is_out_[entrant] = true;
    if (!entrants.empty()) assess();
}

int Stage::survey_rounds() const {
    return std::max(rules_.all_pairs ? pairer_.rounds_for_all_pairs() : 0, least_rounds);
}

int Stage::last_round() const { return rules_.all_pairs ? survey_rounds() + most_rounds : most_rounds; }

/// Whether the norm is that of the shortest paths, so that no pair can be well above it by design.
bool Stage::is_norm_the_fastest() const {
    if (rules_.scope == Scope::within) return false;
    if (!rules_.has_unlike_paths) return true;
    const auto is_near = [&](const Match& match) { return ledger_[match.a].circle == ledger_[match.b].circle; };
    return rules_.scope == Scope::rails && !rules_.all_pairs &&
           4 * std::ranges::count_if(ledger_.matches(), is_near) >= 3 * std::ssize(ledger_.matches());
}

void Stage::assess() {
    // Within a host, routes differ by design. A slow rail may be a few slow hosts, until those have met good ones.
    const bool is_within = rules_.scope == Scope::within;
    const std::size_t least_for_offset = is_within ? 2 : rounds_ < last_round() ? 20 : 3;
    speeds_.emplace(ledger_, kinds_, NormOptions{rules_.tolerance, least_for_offset});
    failures_ = judge_failures(ledger_, pairer_.pools(), is_out_);

    OutlierRules outlier_rules{.survey_rounds = survey_rounds(),
                               .may_start = rules_.all_pairs || rounds_ <= survey_rounds(),
                               .follows_all = rules_.all_pairs,
                               .follows_fast = is_norm_the_fastest()};
    for (const int nodes : nodes_) outlier_rules.is_built_alike.push_back(nodes >= (is_within ? 2 : 3));
    outliers_ = follow_outliers(ledger_, *speeds_, outlier_rules);

    is_settled_ = is_out_;
    for (const int entrant : failures_.condemned) is_settled_[entrant] = true;
    if (is_within) find_slow_pools();
}

/// A host whose GPUs are all slow has no witness among them, but is one part.
void Stage::find_slow_pools() {
    slow_pools_.clear();
    for (const std::vector<int>& pool : pairer_.pools()) {
        const auto is_open = [&](int entrant) { return speeds_->standing(entrant) == Standing::open; };
        if (pool.empty() || !std::ranges::all_of(pool, is_open)) continue;
        std::set<int> own;
        for (const int entrant : pool)
            own.insert(ledger_.matches_of(entrant).begin(), ledger_.matches_of(entrant).end());
        const std::vector<int> matches(own.begin(), own.end());
        if (!speeds_->are_slow(matches)) continue;
        slow_pools_.push_back(speed_fault(Claim::part, ledger_, *speeds_, pool, matches));
        for (const int entrant : pool) is_settled_[entrant] = true;
    }
}

bool Stage::needs_more(int entrant) const {
    if (speeds_->standing(entrant) == Standing::open) return true;
    const auto is_measured = [&](int m) { return ledger_.matches()[m].is_measured(); };
    return std::ranges::count_if(ledger_.matches_of(entrant), is_measured) < std::min(rounds_, 2);
}

std::vector<Pair> Stage::plan() const {
    if (rounds_ >= last_round()) return {};
    const bool keeps_to_schedule = rules_.all_pairs && rounds_ < pairer_.rounds_for_all_pairs();
    // All hosts must pair their GPUs alike, to have each other to compare with.
    // A few hosts had best all meet, since their first rounds may not even show which rate is the healthy one.
    const bool are_few = pairer_.rounds_for_all_pairs() < most_rounds && rounds_ < pairer_.rounds_for_all_pairs() &&
                         !rules_.has_unlike_paths;
    const bool adapts = rules_.scope != Scope::within && !keeps_to_schedule && !are_few;

    Wishes wishes{.roles = std::vector<Role>(ledger_.size(), Role::plain), .banned = failures_.banned};
    std::vector<bool> is_wanted(ledger_.size());
    for (int entrant = 0; entrant < ledger_.size(); ++entrant) {
        const Standing standing = speeds_->standing(entrant);
        Role& role = wishes.roles[entrant];
        if (is_settled_[entrant] || (standing == Standing::slow && adapts)) {
            role = is_settled_[entrant] ? Role::resting : Role::blamed;
            continue;
        }
        is_wanted[entrant] = standing != Standing::slow && needs_more(entrant);
        if (standing == Standing::cleared) role = Role::good;
        if (is_wanted[entrant] && adapts && (standing != Standing::cleared || rounds_ >= least_rounds))
            role = Role::suspect;
    }
    if (!keeps_to_schedule) {
        for (const int entrant : failures_.suspects) wishes.roles[entrant] = Role::suspect;
        wishes.retries = failures_.retries;
        wishes.retries.insert(wishes.retries.end(), outliers_.retries.begin(), outliers_.retries.end());
        if (outliers_.fast && !are_few) wishes.retries.push_back(*outliers_.fast);
    }

    std::vector<Pair> pairs = pairer_.pair_up(rounds_, wishes);
    const auto is_needed = [&](const Pair& pair) {
        return is_wanted[pair.first] || is_wanted[pair.second] || std::ranges::count(wishes.retries, pair) > 0;
    };
    return rounds_ < survey_rounds() || outliers_.fast || std::ranges::any_of(pairs, is_needed) ? pairs
                                                                                                : std::vector<Pair>{};
}

std::vector<int> Stage::matches_with_cleared(int entrant) const {
    const std::span<const int> all = ledger_.matches_of(entrant);
    std::vector<int> matches;
    std::ranges::copy_if(all, std::back_inserter(matches), [&](int m) {
        return !std::isnan(speeds_->residual(m)) &&
               speeds_->standing(ledger_.matches()[m].other(entrant)) == Standing::cleared;
    });
    return matches.size() < 3 ? std::vector<int>(all.begin(), all.end()) : matches;
}

std::vector<Fault> Stage::faults() const {
    std::vector<Fault> faults = failures_.faults;
    faults.insert(faults.end(), slow_pools_.begin(), slow_pools_.end());
    faults.insert(faults.end(), outliers_.faults.begin(), outliers_.faults.end());
    for (const std::vector<int>& kind : kinds_) add_faults_of_kind(kind, faults);
    for (Fault& fault : faults) fault.scope = rules_.scope;
    return faults;
}

void Stage::add_faults_of_kind(std::vector<int> entrants, std::vector<Fault>& faults) const {
    std::erase_if(entrants, [&](int entrant) { return is_settled_[entrant]; });
    if (entrants.empty()) return;
    const bool is_within = rules_.scope == Scope::within;
    std::set<int> nodes_left;
    for (const int entrant : entrants) {
        if (nodes_left.size() < 3) nodes_left.insert(ledger_[entrant].port.node);
    }
    // Two that are left can only be as fast as each other.
    const bool has_peers = is_within || (rules_.scope == Scope::rails ? std::ssize(nodes_left)
                                                                      : nodes_[ledger_[entrants.front()].kind]) >= 3;
    if (!is_within)
        std::ranges::move(slow_rails(ledger_, *speeds_, entrants, rules_.tolerance), std::back_inserter(faults));

    std::vector<int> rest;
    std::vector<int> unclear;
    std::vector<int> unmatched;
    std::vector<int> untested;
    for (const int entrant : entrants) {
        const Standing standing = speeds_->standing(entrant);
        const std::span<const int> own = ledger_.matches_of(entrant);
        if (standing == Standing::slow) {
            faults.push_back(speed_fault(Claim::part, ledger_, *speeds_, {&entrant, 1}, matches_with_cleared(entrant)));
        } else if (std::ranges::none_of(own, [&](int m) { return ledger_.matches()[m].is_measured(); })) {
            if (std::ranges::count(failures_.suspects, entrant) == 0) untested.push_back(entrant);
        } else {
            rest.push_back(entrant);
            if (!has_peers || standing == Standing::unjudged) {
                unmatched.push_back(entrant);
            } else if (standing == Standing::open) {
                unclear.push_back(entrant);
            }
        }
    }
    if (!unclear.empty()) {
        std::vector<int> matches;
        for (const int entrant : unclear) std::ranges::copy(ledger_.matches_of(entrant), std::back_inserter(matches));
        // They give the figures, but prove nothing.
        faults.emplace_back(speed_fault(Claim::unclear, ledger_, *speeds_, unclear, std::move(matches)))
            .evidence.clear();
    }
    if (!untested.empty()) faults.push_back({.claim = Claim::untested, .ports = ledger_.ports_of(untested)});
    if (rules_.limit > 0) {
        std::ranges::move(under_limit(ledger_, *speeds_, rest, rules_.limit), std::back_inserter(faults));
    } else if (!unmatched.empty()) {
        faults.push_back({.claim = Claim::unmatched, .ports = ledger_.ports_of(unmatched)});
    }
}

}  // namespace rollcall::locate
