#include "programs/fabric/search/pairing.hpp"

#include <algorithm>

namespace rollcall::locate {
namespace {

/// One round's pairs, as they are made.
class Draw {
public:
    Draw(const Ledger& ledger, int round, const Wishes& wishes)
        : ledger_(ledger), round_(round), wishes_(wishes), is_free_(ledger.size()) {
        for (int entrant = 0; entrant < ledger.size(); ++entrant)
            is_free_[entrant] = wishes.roles[entrant] == Role::resting ? 0 : 1;
    }

    bool is_free(int entrant) const { return is_free_[entrant] != 0; }

    bool join(int a, int b) {
        if (!may_join(a, b)) return false;
        is_free_[a] = is_free_[b] = 0;
        pairs_.emplace_back(std::minmax(a, b));
        return true;
    }

    /// Gives each free seeker in `group` a partner from it, if possible one that it has not met.
    void seek(const std::vector<int>& group, const auto& is_seeker, const auto& is_partner) {
        if (std::ranges::none_of(group, [&](int each) { return is_free(each) && is_seeker(each); })) return;
        std::vector<int> partners;
        std::ranges::copy_if(group, std::back_inserter(partners),
                             [&](int each) { return is_free(each) && is_partner(each); });
        // The same few must not always be taken, or they would meet nobody healthy.
        std::ranges::rotate(partners, partners.begin() + std::ssize(partners) * (round_ * 5 % 8) / 8);
        for (std::size_t i = 0; i < group.size(); ++i) {
            const int seeker = group[(i + round_) % group.size()];
            if (is_free(seeker) && is_seeker(seeker)) choose(seeker, partners);
        }
    }

    void rest(const auto& is_resting) {
        for (int entrant = 0; entrant < ledger_.size(); ++entrant) {
            if (is_resting(entrant)) is_free_[entrant] = 0;
        }
    }

    /// Seat 0 stays put while the others turn, and an odd circle leaves that seat empty.
    void round_robin(const std::vector<int>& circle) {
        const std::size_t fixed = 1 - circle.size() % 2;
        const std::size_t turning = circle.size() - fixed;
        if (circle.size() < 2) return;
        const auto seat = [&](std::size_t place) { return circle[fixed + (place + round_) % turning]; };
        if (fixed == 1) join(circle[0], seat(0));
        for (std::size_t place = 1; 2 * place < turning; ++place) join(seat(place), seat(turning - place));
    }

    std::vector<Pair> pairs() && { return std::move(pairs_); }

private:
    bool may_join(int a, int b) const {
        return a != b && is_free(a) && is_free(b) &&
               !std::ranges::binary_search(wishes_.banned, Pair(std::minmax(a, b)));
    }

    void choose(int seeker, std::vector<int>& partners) {
        constexpr int most_looks = 16;
        while (!partners.empty() && !is_free(partners.back())) partners.pop_back();
        int fallback = -1;
        int looks = 0;
        for (auto partner = partners.rbegin(); partner != partners.rend() && looks < most_looks; ++partner) {
            if (!may_join(seeker, *partner)) continue;
            ++looks;
            if (!ledger_.have_met(seeker, *partner) && join(seeker, *partner)) return;
            if (fallback < 0) fallback = *partner;
        }
        if (fallback >= 0) join(seeker, fallback);
    }

    const Ledger& ledger_;
    int round_;
    const Wishes& wishes_;
    std::vector<char> is_free_;
    std::vector<Pair> pairs_;
};

}  // namespace

Pairer::Pairer(const Ledger& ledger)
    : ledger_(ledger),
      circles_(ledger.grouped_by(&Entrant::circle)),
      pools_(ledger.grouped_by(&Entrant::pool)),
      lanes_(ledger.grouped_by(&Entrant::lane)) {}

std::vector<Pair> Pairer::pair_up(int round, const Wishes& wishes) const {
    Draw draw(ledger_, round, wishes);
    const auto anybody = [](int /*entrant*/) { return true; };
    const auto is_good = [&](int entrant) { return wishes.roles[entrant] == Role::good; };
    const auto is_suspect = [&](int entrant) { return wishes.roles[entrant] == Role::suspect; };
    const auto is_blamed = [&](int entrant) { return wishes.roles[entrant] == Role::blamed; };
    const auto is_unblamed = [&](int entrant) { return !is_blamed(entrant); };
    const auto is_alone = [&](int entrant) {
        return circles_[ledger_[entrant].circle].size() == 1 && !is_blamed(entrant);
    };
    // A circle gets two rounds to find a good pair of its own, since a match outside it also tests the way there.
    const auto looks_outside = [&](int entrant) { return is_suspect(entrant) && (round >= 2 || is_alone(entrant)); };
    const auto is_stranded = [&](int entrant) { return is_alone(entrant) && !is_good(entrant); };
    const auto is_one_of_a_kind = [&](int entrant) {
        return is_stranded(entrant) && pools_[ledger_[entrant].pool].size() == 1;
    };

    for (const auto& [a, b] : wishes.retries) draw.join(a, b);
    for (const auto& circle : circles_) draw.seek(circle, is_suspect, is_good);
    for (const auto& pool : pools_) draw.seek(pool, looks_outside, is_good);
    for (const auto& pool : pools_) draw.seek(pool, is_alone, is_alone);
    for (const auto& pool : pools_) draw.seek(pool, is_stranded, is_unblamed);
    for (const auto& lane : lanes_) draw.seek(lane, is_one_of_a_kind, is_good);
    for (const auto& lane : lanes_) draw.seek(lane, is_one_of_a_kind, is_unblamed);
    for (const auto& circle : circles_) draw.seek(circle, is_blamed, is_good);
    draw.rest(is_blamed);
    for (const auto& circle : circles_) draw.round_robin(circle);
    for (const auto& circle : circles_) draw.seek(circle, anybody, anybody);
    for (const auto& lane : lanes_) draw.seek(lane, looks_outside, is_good);
    return std::move(draw).pairs();
}

int Pairer::rounds_for_all_pairs() const {
    std::size_t most = 0;
    for (const std::vector<int>& circle : circles_) most = std::max(most, circle.size());
    return most < 2 ? 0 : static_cast<int>(most - 1 + most % 2);
}

}  // namespace rollcall::locate
