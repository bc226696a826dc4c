#include "programs/fabric/referee.hpp"

#include <algorithm>

namespace rollcall::experiments {

/// One experiment under way.
struct Referee::Bout {
    using Outcome = locate::Outcome;

    struct End {
        Rank rank;
        Duty duty;
        Account account;  ///< of its first mishap, or else of its last step
        double rate = 0;
        CallCount calls;
        bool is_broken_off = false;
        bool is_lost = false;
    };

    bool is_broken_off() const { return std::ranges::any_of(ends, &End::is_broken_off); }

    void hear(End& end, Step step, const std::optional<Account>& account) {
        end.is_broken_off |= !account || account->is_broken_off;
        end.is_lost |= !account;
        if (!account) return;
        if (end.account.is_sound()) end.account = *account;
        end.calls += account->calls;
        if (step == Step::transfer) end.rate = account->rate;
        if (!account->unique_id.empty())
            ends[0].duty.peer_info.unique_id = ends[1].duty.peer_info.unique_id = account->unique_id;
    }

    locate::Observation observation() const {
        using Culprit = locate::Observation::Culprit;
        // An end that fails leaves the other to hang, or to fail in turn, so its account tells more.
        const auto weight = [](const End& end) {
            const Account& account = end.account;
            if (account.outcome == Outcome::failed) return account.blames_peer ? 1 : 3;
            return account.outcome == Outcome::corrupt ? 4 : account.outcome == Outcome::hung ? 2 : 0;
        };
        const auto& [a, b] = ends;
        const Account& telling = (weight(b) > weight(a) ? b : a).account;
        locate::Observation seen{.outcome = telling.outcome, .detail = telling.detail};
        if (!has_met && !telling.is_sound()) {
            seen.culprit = a.account.is_sound() ? Culprit::b : b.account.is_sound() ? Culprit::a : Culprit::both;
        } else if ((a.is_lost || b.is_lost) && telling.outcome != Outcome::corrupt) {
            seen = {.outcome = has_met ? Outcome::hung : Outcome::not_run,
                    .detail = (a.is_lost ? a : b).rank.host + " was lost"};
        } else if (telling.is_sound()) {
            seen.forth = a.rate;
            seen.back = b.rate;
        }
        return seen;
    }

    std::array<End, 2> ends;
    bool has_met = false;
};

Referee::Referee(std::vector<std::vector<Rank>> ranks, Delegate delegate)
    : ranks_(std::move(ranks)), delegate_(std::move(delegate)) {}

std::vector<std::optional<Memory>> Referee::start() {
    std::vector<Duty> duties;
    for (const std::vector<Rank>& host : ranks_) {
        for (const Rank& rank : host) duties.push_back({Step::start, rank.rank});
    }
    const std::vector<std::optional<Account>> accounts = delegate_(duties);
    std::vector<std::optional<Memory>> memory(duties.size());
    for (std::size_t i = 0; i < duties.size(); ++i) {
        const std::optional<Account>& account = accounts[i];
        if (account && account->is_sound()) memory[duties[i].rank] = account->memory;
        if (account && !account->is_sound()) false_starts_[duties[i].rank] = *account;
    }
    return memory;
}

RoundResult Referee::run(const locate::Round& round, std::uint64_t bytes, std::int64_t slots) {
    ++rounds_;
    std::vector<Bout> bouts(round.experiments.size());
    for (std::size_t i = 0; i < bouts.size(); ++i) {
        const auto& [a, b] = round.experiments[i];
        const std::array<Rank, 2> pair{ranks_[a.node][a.rail], ranks_[b.node][b.rail]};
        for (const int member : {0, 1}) {
            const Rank& peer = pair[1 - member];
            Bout::End& end = bouts[i].ends[member];
            end = {pair[member],
                   {Step::start, pair[member].rank, peer.rank, bytes, {member, peer.process, rounds_}, slots}};
            const auto known = false_starts_.find(end.rank.rank);
            if (known != false_starts_.end()) bouts[i].hear(end, Step::start, known->second);
        }
    }
    for (const Step step : {Step::get_ready, Step::connect, Step::transfer, Step::part}) take_step(step, bouts);

    constexpr std::array scopes{ExperimentRow::within, ExperimentRow::rails, ExperimentRow::uplinks};
    constexpr std::array outcomes{ExperimentRow::not_run, ExperimentRow::measured, ExperimentRow::failed,
                                  ExperimentRow::hung, ExperimentRow::corrupt};
    RoundResult result;
    for (std::size_t i = 0; i < bouts.size(); ++i) {
        const auto& [a, b] = bouts[i].ends;
        const locate::Observation& seen = result.observations.emplace_back(bouts[i].observation());
        result.calls += {std::max(a.calls.made, b.calls.made), std::min(a.calls.verified, b.calls.verified)};
        const bool is_checked = seen.outcome == Bout::Outcome::measured || seen.outcome == Bout::Outcome::corrupt;
        result.rows.push_back({rounds_, scopes[static_cast<int>(round.scope)], a.rank.rank, a.rank.host,
                               round.experiments[i].a.rail, b.rank.rank, b.rank.host, round.experiments[i].b.rail,
                               bytes, seen.forth, seen.back,
                               is_checked ? a.account.wrong + b.account.wrong : Row::unchecked,
                               outcomes[static_cast<int>(seen.outcome)], seen.detail});
    }
    return result;
}

void Referee::take_step(Step step, std::vector<Bout>& bouts) {
    std::vector<Duty> duties;
    std::vector<std::pair<Bout*, Bout::End*>> owners;
    for (Bout& bout : bouts) {
        const bool is_off = bout.is_broken_off();
        if (is_off && (step != Step::part || !bout.has_met)) continue;
        bout.has_met |= step == Step::connect;
        for (Bout::End& end : bout.ends) {
            if (end.is_broken_off) continue;
            end.duty.step = is_off ? Step::abandon : step;
            duties.push_back(end.duty);
            owners.emplace_back(&bout, &end);
        }
    }
    const std::vector<std::optional<Account>> accounts = delegate_(duties);
    for (std::size_t i = 0; i < duties.size(); ++i) owners[i].first->hear(*owners[i].second, step, accounts[i]);
}

}  // namespace rollcall::experiments
