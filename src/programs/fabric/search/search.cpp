#include "programs/fabric/search/search.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <stdexcept>

#include "programs/fabric/search/diagnosis.hpp"
#include "programs/fabric/search/entrants.hpp"
#include "programs/fabric/search/stage.hpp"

namespace rollcall::locate {
namespace {

/// A rate that is no number would compare as under no limit, and slower than no peer.
Observation vetted(Observation seen) {
    const auto is_a_rate = [](double rate) { return std::isfinite(rate) && rate > 0; };
    if (seen.outcome != Outcome::measured || (is_a_rate(seen.forth) && is_a_rate(seen.back))) return seen;
    return {.outcome = Outcome::failed, .detail = "its timer gave no usable rate"};
}

}  // namespace

class Search::State {
public:
    State(Fabric given, const SearchOptions& options)
        : fabric(std::move(given)), options_(options), depth_(deepest_tier(fabric) + 1) {
        begin(entrants_within(fabric), Scope::within);
    }

    Round plan() {
        while (stage_ && (pairs_ = stage_->plan()).empty()) go_on();
        round_ = {};
        if (!stage_) return round_;
        round_.scope = stage_->rules().scope;
        round_.experiments.reserve(pairs_.size());
        for (const Pair& pair : pairs_) {
            if (round_.scope == Scope::uplinks) {
                const std::size_t hosts = std::min(tier_.hosts[pair.first].size(), tier_.hosts[pair.second].size());
                widths_[pair] = std::min(tier_.widths[pair.first], static_cast<int>(hosts));
            }
            for (int i = 0; i < width_of(pair); ++i)
                round_.experiments.push_back({port_for(pair.first, i), port_for(pair.second, i)});
        }
        return round_;
    }

    void observe(std::vector<Observation> observations) {
        if (observations.empty() || observations.size() != round_.experiments.size())
            throw std::invalid_argument("the observations are not those of the last plan");
        int trial = static_cast<int>(trials.size());
        ++rounds_;
        for (std::size_t i = 0; i < observations.size(); ++i) {
            trials.push_back({rounds_, round_.scope, round_.experiments[i], vetted(std::move(observations[i]))});
            if (trials.back().observation.culprit != Observation::Culprit::unknown) note_culprits();
        }
        round_.experiments.clear();

        std::vector<Match> matches;
        matches.reserve(pairs_.size());
        for (const Pair& pair : pairs_) {
            const Match match = match_for(pair, trial);
            if (match.outcome != Outcome::not_run) matches.push_back(match);
            trial += width_of(pair);
        }
        stage_->record(matches);
        withdraw_the_unfit();
    }

    void lose(int host) {
        if (!lost_.insert(host).second) return;
        Fault& fault = faults_.emplace_back(Fault{.symptom = Symptom::lost});
        for (int rail = 0; rail < fabric.hosts[host].rails; ++rail) fault.ports.push_back({host, rail});
        unfit_.insert(fault.ports.begin(), fault.ports.end());
        if (stage_) withdraw_the_unfit();
    }

    Diagnosis diagnose() const {
        std::vector<Fault> all = faults_;
        if (stage_) {
            // What is still open would have been looked into.
            std::ranges::copy_if(stage_->faults(), std::back_inserter(all),
                                 [](const Fault& fault) { return fault.symptom != Symptom::none; });
        }
        Diagnosis diagnosis = sum_up(fabric, std::move(all), trials);
        diagnosis.dips = dips_;
        if (stage_) diagnosis.good_hosts.clear();
        return diagnosis;
    }

    const Fabric fabric;
    std::vector<Trial> trials;

private:
    void begin(std::vector<Entrant> entrants, Scope scope) {
        const bool has_limit = scope == (fabric.hosts.size() == 1 ? Scope::within : Scope::rails);
        stage_ =
            std::make_unique<Stage>(std::move(entrants), Rules{.scope = scope,
                                                               .tolerance = -std::log(1 - options_.tolerance),
                                                               .limit = has_limit ? options_.min_busbw : 0,
                                                               .all_pairs = options_.all_pairs && scope == Scope::rails,
                                                               .has_unlike_paths = !fabric.switches.empty()});
        withdrawn_ = 0;
        withdraw_the_unfit();
    }

    void go_on() {
        const Scope scope = stage_->rules().scope;
        for (Fault& fault : stage_->faults()) keep(std::move(fault));
        dips_ += stage_->dips();
        if (scope == Scope::within) return begin(entrants_on_rails(fabric, options_.all_pairs), Scope::rails);
        if (scope == Scope::rails) rails_ = std::move(stage_);
        stage_.reset();
        if (--depth_ < 0) return;
        const std::vector<std::vector<bool>> doubts = ports_in_doubt(fabric, faults_, false);
        tier_ = tier_at(fabric, depth_, [&](const Port& port) { return !doubts[port.node][port.rail]; });
        begin(tier_.entrants, Scope::uplinks);
    }

    void keep(Fault fault) {
        if (fault.scope == Scope::uplinks && fault.claim == Claim::unmatched) return hold_against_the_rails(fault);
        // A GPU that hangs or corrupts with its neighbours would only do so again.
        const bool is_broken = fault.claim == Claim::part && fault.symptom > Symptom::flaky;
        if (fault.scope == Scope::within && is_broken) unfit_.insert(fault.ports.begin(), fault.ports.end());
        faults_.push_back(std::move(fault));
    }

    /// Two switches have no third to be compared with, but the way between them should match the way within each.
    void hold_against_the_rails(Fault fault) {
        const auto entrant = std::ranges::find(tier_.entrants, fault.ports.front(), &Entrant::port);
        const Norm& across = stage_->norm(entrant->kind);
        const Norm& inside = rails_->norm(entrant->kind);
        const double error =
            std::hypot(across.noise / std::sqrt(across.samples), inside.noise / std::sqrt(inside.samples));
        if (!(inside.level - across.level > stage_->rules().tolerance + 3 * error)) return;
        const int place = static_cast<int>(entrant - tier_.entrants.begin());
        faults_.push_back({Claim::either, Symptom::slow, Scope::uplinks, std::move(fault.ports), std::exp(across.level),
                           std::exp(inside.level), across.noise,
                           stage_->ledger().trials_of(stage_->ledger().matches_of(place))});
    }

    void note_culprits() {
        using Culprit = Observation::Culprit;
        const auto& [round, scope, experiment, observation] = trials.back();
        for (const auto& [port, other] : {std::pair(experiment.a, Culprit::b), std::pair(experiment.b, Culprit::a)}) {
            if (observation.culprit == other || !unfit_.insert(port).second) continue;
            faults_.push_back({.symptom = symptom_of(observation.outcome),
                               .scope = Scope::within,
                               .ports = {port},
                               .evidence = {static_cast<int>(trials.size()) - 1}});
        }
    }

    void withdraw_the_unfit() {
        if (withdrawn_ == unfit_.size()) return;
        withdrawn_ = unfit_.size();
        std::vector<int> out;
        for (int entrant = 0; entrant < stage_->ledger().size(); ++entrant) {
            const Port& port = stage_->ledger()[entrant].port;
            if (stage_->rules().scope == Scope::uplinks) {
                std::vector<int>& hosts = tier_.hosts[entrant];
                std::erase_if(hosts, [&](int host) { return unfit_.contains({host, port.rail}); });
                if (hosts.empty()) out.push_back(entrant);
            } else if (unfit_.contains(port)) {
                out.push_back(entrant);
            }
        }
        stage_->withdraw(out);
    }

    int width_of(const Pair& pair) const { return round_.scope == Scope::uplinks ? widths_.at(pair) : 1; }

    Port port_for(int entrant, int i) const {
        const Port& port = stage_->ledger()[entrant].port;
        if (round_.scope != Scope::uplinks) return port;
        const std::vector<int>& hosts = tier_.hosts[entrant];
        return {hosts[(i + stage_->rounds()) % hosts.size()], port.rail};
    }

    /// The pair's worst failure, or else its middle rate. A failure that one end explains says nothing of the pair.
    Match match_for(const Pair& pair, int first) {
        Match match{pair.first, pair.second, stage_->rounds(), first, Outcome::not_run};
        speeds_.clear();
        for (int trial = first; trial < first + width_of(pair); ++trial) {
            const Observation& seen = trials[trial].observation;
            if (seen.outcome == Outcome::measured) {
                speeds_.emplace_back(std::log(std::min(seen.forth, seen.back)), trial);
            } else if (const auto& [a, b] = trials[trial].experiment; unfit_.contains(a) || unfit_.contains(b)) {
                continue;
            }
            if (seen.outcome > match.outcome) std::tie(match.outcome, match.trial) = std::tie(seen.outcome, trial);
        }
        if (!match.is_measured()) return match;
        const auto middle = speeds_.begin() + std::ssize(speeds_) / 2;
        if (speeds_.size() > 1) std::ranges::nth_element(speeds_, middle);
        std::tie(match.speed, match.trial) = *middle;
        return match;
    }

    SearchOptions options_;
    std::unique_ptr<Stage> stage_;  ///< null once the search is over
    std::unique_ptr<Stage> rails_;  ///< once that stage is over
    int depth_;
    Tier tier_;
    int rounds_ = 0;
    Round round_;
    std::vector<Pair> pairs_;
    std::map<Pair, int> widths_;
    std::vector<std::pair<double, int>> speeds_;

    std::vector<Fault> faults_;  ///< all but the present stage's
    int dips_ = 0;
    std::set<int> lost_;
    std::set<Port> unfit_;
    std::size_t withdrawn_ = 0;  ///< how many of those the stage knows of
};

Search::Search(Fabric fabric, const SearchOptions& options)
    : state_(std::make_unique<State>(std::move(fabric), options)) {}
Search::~Search() = default;

Round Search::plan() { return state_->plan(); }
void Search::observe(std::vector<Observation> observations) { state_->observe(std::move(observations)); }
void Search::lose(int host) { state_->lose(host); }
const Fabric& Search::fabric() const { return state_->fabric; }
const std::vector<Trial>& Search::trials() const { return state_->trials; }
Diagnosis Search::diagnose() const { return state_->diagnose(); }

}  // namespace rollcall::locate
