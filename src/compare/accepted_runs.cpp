#include "compare/accepted_runs.hpp"

#include <algorithm>

namespace rollcall {

bool can_be_accepted(const TimedRun& run) {
    return !run.times_us.empty() && (run.verdict == Verdict::pass || run.verdict == Verdict::slow || run.is_undecided);
}

bool are_repeats(const TimedRun& one, const TimedRun& other) {
    return may_match(one.setup, other.setup) && one.arrangement == other.arrangement;
}

void sort_by_date(std::vector<const TimedRun*>& runs) {
    if (std::ranges::any_of(runs, [](const TimedRun* run) { return run->started.empty(); })) return;
    std::ranges::stable_sort(runs, {}, &TimedRun::started);
}

std::map<const TimedRun*, TimedRun> apply_acceptances(std::span<const TimedRun* const> runs) {
    std::map<const TimedRun*, TimedRun> changed;
    const auto copy_of = [&](const TimedRun* run) -> TimedRun& { return changed.try_emplace(run, *run).first->second; };
    for (auto last = runs.begin(); last != runs.end(); ++last) {
        if ((*last)->accepted_from.empty()) continue;
        const auto first = std::ranges::find(runs.begin(), last, (*last)->accepted_from, &TimedRun::id);
        std::set<CaseKey> accepted_cases;
        for (const TimedRun* run : std::span(first, last + 1)) {
            if (!are_repeats(*run, **last) || !can_be_accepted(*run)) continue;
            TimedRun& accepted = copy_of(run);
            accepted.verdict = Verdict::pass;
            accepted.is_undecided = false;
            accepted.times_us = run->times_us;
            for (const auto& entry : run->times_us) accepted_cases.insert(entry.first);
        }
        for (const TimedRun* run : std::span(runs.begin(), first)) {
            const auto is_accepted = [&](const auto& each) { return accepted_cases.contains(each.first); };
            if (!are_repeats(*run, **last) || std::ranges::none_of(run->times_us, is_accepted)) continue;
            std::erase_if(copy_of(run).times_us, is_accepted);
        }
    }
    return changed;
}

}  // namespace rollcall
