#include "programs/fabric/search/search.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <stdexcept>

#include "programs/fabric/search/candidates.hpp"
#include "programs/fabric/search/diagnosis.hpp"
#include "programs/fabric/search/path_traits.hpp"
#include "programs/fabric/search/rail_nics.hpp"
#include "programs/fabric/search/round_schedule.hpp"
#include "programs/fabric/search/stage.hpp"

namespace rollcall::search {
namespace {

/// Turns an unusable rate into a failure. NaN would otherwise pass every comparison with a limit or a peer.
Observation validated(Observation seen) {
    const auto is_a_rate = [](double rate) { return std::isfinite(rate) && rate > 0; };
    if (seen.outcome != Outcome::measured || (is_a_rate(seen.a_to_b) && is_a_rate(seen.b_to_a))) return seen;
    return {.outcome = Outcome::failed, .detail = "its timer gave no usable rate"};
}

/// All GPUs of a clique are on the same NVSwitches, so NVLink between its hosts should be as fast as within them.
LineRates rates_within_hosts(const Fabric& fabric, const Stage& within) {
    std::vector<double> rates(fabric.hosts.size());
    for (int candidate = 0; candidate < within.history().size(); ++candidate) {
        const ExpectedRate& expected = within.expected_rate(within.history()[candidate].kind);
        if (expected.samples > 0) rates[within.history()[candidate].port.node] = std::exp(expected.log_rate);
    }
    return [rates = std::move(rates)](const Port& port) { return rates[port.node]; };
}

}  // namespace

class Search::State {
public:
    State(Fabric given, const SearchOptions& options)
        : fabric(std::move(given)), options_(options), depth_(deepest_tier(fabric) + 1) {
        begin(candidates_within_hosts(fabric), Scope::within_host);
    }

    Round plan() {
        round_ = {};
        while (stage_ && round_.experiments.empty()) {
            if (schedule_.is_over() && !begin_round()) {
                begin_next_stage();
                continue;
            }
            round_ = schedule_.plan(unusable_);
            if (schedule_.is_over()) end_round();
        }
        return round_;
    }

    void observe(std::vector<Observation> observations) {
        if (observations.empty() || observations.size() != round_.experiments.size())
            throw std::invalid_argument("the observations are not those of the last plan");
        schedule_.finish_turn(static_cast<int>(trials.size()));
        ++rounds_;
        for (std::size_t i = 0; i < observations.size(); ++i) {
            trials.push_back({rounds_, round_.scope, round_.experiments[i], validated(std::move(observations[i]))});
            if (trials.back().observation.failed_end != Observation::FailedEnd::unknown) blame_failed_ends();
        }
        round_.experiments.clear();
        if (schedule_.is_over()) end_round();
    }

    void mark_lost(int host) {
        if (!lost_.insert(host).second) return;
        Fault& fault = faults_.emplace_back(Fault{.symptom = Symptom::lost});
        for (int rail = 0; rail < fabric.hosts[host].rails; ++rail) fault.ports.push_back({host, rail});
        unusable_.insert(fault.ports.begin(), fault.ports.end());
        if (stage_) withdraw_unusable();
    }

    Diagnosis diagnose() const {
        std::vector<Fault> all = faults_;
        if (stage_) {
            // An unfinished stage's inconclusive faults are left out, since later rounds would have decided them.
            std::ranges::copy_if(stage_->faults(), std::back_inserter(all),
                                 [](const Fault& fault) { return fault.symptom != Symptom::none; });
        }
        Diagnosis diagnosis = make_diagnosis(fabric, std::move(all), trials);
        diagnosis.transient_slowdowns = transient_slowdowns_;
        diagnosis.far_rails = far_rails_;
        diagnosis.had_no_peers = had_no_peers_;
        if (stage_) diagnosis.good_hosts.clear();
        return diagnosis;
    }

    Fabric fabric;
    std::vector<Trial> trials;

private:
    Scope scope() const { return stage_->rules().scope; }

    /// False if the stage is over.
    bool begin_round() {
        pairs_ = stage_->plan(scope() == Scope::nvlink || (scope() == Scope::rails && has_independent_rails(fabric)));
        if (pairs_.empty()) return false;
        Round whole{.scope = scope()};
        whole.experiments.reserve(pairs_.size());
        for (const Pair& pair : pairs_) {
            if (scope() == Scope::uplinks) {
                const std::size_t hosts = std::min(tier_.hosts[pair.first].size(), tier_.hosts[pair.second].size());
                widths_[pair] = std::min(tier_.widths[pair.first], static_cast<int>(hosts));
            }
            for (int i = 0; i < width_of(pair); ++i)
                whole.experiments.push_back({port_for(pair.first, i), port_for(pair.second, i)});
        }
        schedule_ = RoundSchedule(fabric, std::move(whole));
        return true;
    }

    void end_round() {
        std::vector<PairResult> results;
        results.reserve(pairs_.size());
        int experiment = 0;
        for (const Pair& pair : pairs_) {
            const PairResult result = result_for(pair, experiment);
            if (result.outcome != Outcome::not_run) results.push_back(result);
            experiment += width_of(pair);
        }
        if (scope() == Scope::rails) describe_paths(fabric, *rail_kinds_, stage_->history(), results);
        stage_->record(results);
        withdraw_unusable();
    }

    void begin(std::vector<Candidate> candidates, Scope next, LineRates line_rates = nullptr) {
        const bool has_limit = next == (fabric.hosts.size() == 1 ? Scope::within_host : Scope::rails);
        stage_ = std::make_unique<Stage>(std::move(candidates),
                                         StageRules{.scope = next,
                                                    .tolerance = -std::log(1 - options_.tolerance),
                                                    .limit = has_limit ? options_.min_busbw : 0,
                                                    .all_pairs = options_.all_pairs && next == Scope::rails,
                                                    .has_topology = !fabric.switches.empty() && next != Scope::nvlink,
                                                    .line_rates = std::move(line_rates)});
        withdrawn_ = 0;
        withdraw_unusable();
    }

    void begin_next_stage() {
        for (Fault& fault : stage_->faults()) add_fault(std::move(fault));
        transient_slowdowns_ += stage_->transient_slowdowns();
        if (scope() == Scope::within_host)
            return begin(candidates_in_cliques(fabric), Scope::nvlink, rates_within_hosts(fabric, *stage_));
        if (scope() == Scope::nvlink) return begin_rails();
        if (scope() == Scope::rails) end_rails();
        stage_.reset();
        if (--depth_ < 0) return;
        std::vector<Fault> known = faults_;
        std::erase_if(known, [](const Fault& fault) { return fault.scope == Scope::nvlink; });
        const std::vector<std::vector<bool>> is_suspect = suspect_ports(fabric, known, false);
        tier_ =
            tier_at(fabric, *rail_kinds_, depth_, [&](const Port& port) { return !is_suspect[port.node][port.rail]; });
        begin(tier_.candidates, Scope::uplinks);
    }

    void begin_rails() {
        for (const Port& port : unusable_on_nvlink_) {
            if (!lost_.contains(port.node)) unusable_.erase(port);
        }
        rail_kinds_.emplace(fabric);
        begin(candidates_on_rails(fabric, *rail_kinds_, options_.all_pairs), Scope::rails,
              [this](const Port& port) { return line_rate_of(fabric, port); });
    }

    void end_rails() {
        std::vector<ExpectedRate> rates(rail_kinds_->size());
        for (int kind = 0; kind < std::ssize(rates); ++kind) {
            if (!stage_->has_slow_majority(kind)) rates[kind] = stage_->expected_rate(kind);
        }
        KindComparison found =
            compare_rail_kinds(fabric, *rail_kinds_, stage_->history(), rates, stage_->rules().tolerance);
        std::ranges::move(found.faults, std::back_inserter(faults_));
        far_rails_ = std::move(found.far_rails);
        rails_stage_ = std::move(stage_);
    }

    /// In a larger job, a host without peers may be one that has lost a GPU or a NIC.
    bool is_due_to_the_size_of_the_job(const Fault& fault) const {
        if (fabric.hosts.size() == 1) return fault.conclusion == Conclusion::untested && fault.scope == Scope::rails;
        return fault.conclusion == Conclusion::no_peers && fabric.hosts.size() == 2 &&
               fabric.hosts[0].kind == fabric.hosts[1].kind && fabric.hosts[0].rails == fabric.hosts[1].rails;
    }

    void add_fault(Fault fault) {
        if (fault.scope == Scope::uplinks && fault.conclusion == Conclusion::no_peers)
            return compare_uplink_with_rails(fault);
        if (options_.allows_no_peers && is_due_to_the_size_of_the_job(fault)) {
            had_no_peers_ = true;
            return;
        }
        // A GPU that fails, hangs or corrupts data within its host would only do so again on its rail.
        const bool is_broken = fault.conclusion == Conclusion::part && fault.symptom > Symptom::flaky;
        if (fault.scope == Scope::within_host && is_broken) unusable_.insert(fault.ports.begin(), fault.ports.end());
        faults_.push_back(std::move(fault));
    }

    /// Two switches have no third to be compared with, so the rate between them is compared with the rate under each.
    void compare_uplink_with_rails(Fault fault) {
        const auto candidate = std::ranges::find(tier_.candidates, fault.ports.front(), &Candidate::port);
        const ExpectedRate& across = stage_->expected_rate(candidate->kind);
        const ExpectedRate& inside = rails_stage_->expected_rate(candidate->kind);
        const double error =
            std::hypot(across.noise / std::sqrt(across.samples), inside.noise / std::sqrt(inside.samples));
        if (!(inside.log_rate - across.log_rate > stage_->rules().tolerance + 3 * error)) return;
        const int index = static_cast<int>(candidate - tier_.candidates.begin());
        faults_.push_back({Conclusion::either_end, Symptom::slow, Scope::uplinks, std::move(fault.ports),
                           std::exp(across.log_rate), std::exp(inside.log_rate), across.noise,
                           stage_->history().trials_of(stage_->history().results_of(index))});
    }

    void blame_failed_ends() {
        using FailedEnd = Observation::FailedEnd;
        const Experiment& experiment = trials.back().experiment;
        const Observation& observation = trials.back().observation;
        for (const auto& [port, other] :
             {std::pair(experiment.a, FailedEnd::b), std::pair(experiment.b, FailedEnd::a)}) {
            if (observation.failed_end == other || !unusable_.insert(port).second) continue;
            // An end that fails alone is a GPU, unless it was to use NVLink or a known NIC.
            Scope own = Scope::within_host;
            if (uses_nics(scope()) && !fabric.hosts[port.node].nics.empty()) own = Scope::rails;
            if (scope() == Scope::nvlink) {
                own = Scope::nvlink;
                unusable_on_nvlink_.push_back(port);
            }
            faults_.push_back({.symptom = symptom_of(observation.outcome),
                               .scope = own,
                               .ports = {port},
                               .evidence = {static_cast<int>(trials.size()) - 1}});
        }
    }

    void withdraw_unusable() {
        if (withdrawn_ == unusable_.size()) return;
        withdrawn_ = unusable_.size();
        std::vector<int> out;
        for (int candidate = 0; candidate < stage_->history().size(); ++candidate) {
            const Port& port = stage_->history()[candidate].port;
            if (scope() == Scope::uplinks) {
                std::vector<int>& hosts = tier_.hosts[candidate];
                std::erase_if(hosts, [&](int host) { return unusable_.contains({host, port.rail}); });
                if (hosts.empty()) out.push_back(candidate);
            } else if (unusable_.contains(port)) {
                out.push_back(candidate);
            }
        }
        stage_->withdraw(out);
    }

    int width_of(const Pair& pair) const { return scope() == Scope::uplinks ? widths_.at(pair) : 1; }

    Port port_for(int candidate, int i) const {
        const Port& port = stage_->history()[candidate].port;
        if (scope() != Scope::uplinks) return port;
        const std::vector<int>& hosts = tier_.hosts[candidate];
        return {hosts[(i + stage_->rounds()) % hosts.size()], port.rail};
    }

    /// The pair's worst failure, or else its median rate. A failure with an end that is known to be faulty is ignored.
    PairResult result_for(const Pair& pair, int first) {
        PairResult result{pair.first, pair.second, stage_->rounds(), 0, Outcome::not_run};
        log_rates_.clear();
        for (int experiment = first; experiment < first + width_of(pair); ++experiment) {
            if (!schedule_.trial_of(experiment)) continue;
            const int trial = *schedule_.trial_of(experiment);
            const Observation& seen = trials[trial].observation;
            if (seen.outcome == Outcome::measured) {
                log_rates_.emplace_back(std::log(std::min(seen.a_to_b, seen.b_to_a)), trial);
            } else if (const auto& [a, b] = trials[trial].experiment; unusable_.contains(a) || unusable_.contains(b)) {
                continue;
            }
            if (seen.outcome > result.outcome) std::tie(result.outcome, result.trial) = std::tie(seen.outcome, trial);
        }
        if (!result.is_measured()) return result;
        const auto middle = log_rates_.begin() + std::ssize(log_rates_) / 2;
        if (log_rates_.size() > 1) std::ranges::nth_element(log_rates_, middle);
        std::tie(result.log_rate, result.trial) = *middle;
        const Observation& seen = trials[result.trial].observation;
        result.log_rates = {std::log(seen.a_to_b), std::log(seen.b_to_a)};
        return result;
    }

    SearchOptions options_;
    std::unique_ptr<Stage> stage_;         ///< null once the search is over
    std::unique_ptr<Stage> rails_stage_;   ///< the stage on the rails, once it is over
    std::optional<RailKinds> rail_kinds_;  ///< from the stage on the rails on
    int depth_;
    Tier tier_;
    int rounds_ = 0;
    RoundSchedule schedule_;
    Round round_;
    std::vector<Pair> pairs_;
    std::map<Pair, int> widths_;
    std::vector<std::pair<double, int>> log_rates_;

    std::vector<Fault> faults_;  ///< of the stages that are over, and of single ports and hosts
    int transient_slowdowns_ = 0;
    std::vector<FarRails> far_rails_;
    bool had_no_peers_ = false;
    std::set<int> lost_;
    std::set<Port> unusable_;
    std::vector<Port> unusable_on_nvlink_;  ///< those of them that are usable again after that stage
    std::size_t withdrawn_ = 0;             ///< how many unusable ports the present stage has been told about
};

Search::Search(Fabric fabric, const SearchOptions& options)
    : state_(std::make_unique<State>(std::move(fabric), options)) {}
Search::~Search() = default;

Round Search::plan() { return state_->plan(); }
void Search::observe(std::vector<Observation> observations) { state_->observe(std::move(observations)); }
void Search::mark_lost(int host) { state_->mark_lost(host); }
void Search::set_nics(int host, std::vector<RailNic> nics) { state_->fabric.hosts.at(host).nics = std::move(nics); }
const Fabric& Search::fabric() const { return state_->fabric; }
const std::vector<Trial>& Search::trials() const { return state_->trials; }
Diagnosis Search::diagnose() const { return state_->diagnose(); }

}  // namespace rollcall::search
