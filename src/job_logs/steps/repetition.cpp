#include "job_logs/steps/repetition.hpp"

#include <algorithm>
#include <tuple>
#include <unordered_map>

namespace rollcall::job_logs::steps {
namespace {

/// For each position, how many tokens from there equal those from the start: the Z algorithm.
std::vector<std::size_t> prefix_matches(std::span<const std::uint64_t> tokens) {
    const std::size_t size = tokens.size();
    std::vector<std::size_t> lengths(size + 1);
    for (std::size_t at = 1, left = 0, right = 0; at < size; ++at) {
        std::size_t length = at < right ? std::min(right - at, lengths[at - left]) : 0;
        while (at + length < size && tokens[length] == tokens[at + length]) ++length;
        lengths[at] = length;
        if (at + length <= right) continue;
        left = at;
        right = at + length;
    }
    return lengths;
}

/// For each token, how far it is to the next like it, or 0.
std::vector<std::size_t> distances_to_next(const Tokens& tokens) {
    std::vector<std::size_t> distances(tokens.size());
    std::unordered_map<std::uint64_t, std::size_t> last;
    for (std::size_t at = 0; at < tokens.size(); ++at) {
        std::size_t& before = last.try_emplace(tokens[at], at).first->second;
        distances[before] = at - before;
        before = at;
    }
    return distances;
}

}  // namespace

Repetition longest_repetition(const Tokens& tokens, const std::vector<bool>& minor, bool has_start_up) {
    constexpr std::size_t probes = 24;
    const std::size_t size = tokens.size();
    const std::vector<std::size_t> distances = distances_to_next(tokens);
    std::vector<std::size_t> major_before(size + 1);
    for (std::size_t at = 0; at < size; ++at) major_before[at + 1] = major_before[at] + (minor[at] ? 0 : 1);

    const auto is_convincing = [&](const Repetition& found) {
        const std::size_t repeated = found.length - found.period;
        if (repeated >= found.period) return true;
        if (repeated < 2 || repeated * 8 < found.period) return false;
        if (found.begin + found.length < size || (found.begin > 0 && !has_start_up)) return false;
        return std::ranges::count(std::span(distances).subspan(found.begin, repeated), found.period) > 0;
    };
    const auto merit = [&](const Repetition& found) {
        return std::tuple(major_before[found.begin + found.length] > major_before[found.begin], found.length,
                          size - found.period);
    };

    // Each probe finds, for every period at once, the stretch that passes through it.
    Repetition best;
    for (std::size_t probe = 0; probe < size && best.length < size; probe += size / probes + 1) {
        const std::vector<std::size_t> after = prefix_matches(std::span(tokens).subspan(probe));
        Tokens backwards(tokens.rend() - static_cast<std::ptrdiff_t>(probe), tokens.rend());
        backwards.insert(backwards.end(), tokens.rbegin(), tokens.rend());
        const std::vector<std::size_t> before = prefix_matches(backwards);
        for (std::size_t period = 1; probe + period < size; ++period) {
            const std::size_t back = std::min(probe, before[size - period]);
            const Repetition found{probe - back, back + period + after[period], period};
            if (merit(found) > merit(best) && is_convincing(found)) best = found;
        }
    }
    return best;
}

std::vector<std::size_t> occurrences(std::span<const std::uint64_t> pattern, const Tokens& tokens) {
    Tokens both(pattern.begin(), pattern.end());
    both.insert(both.end(), tokens.begin(), tokens.end());
    const std::vector<std::size_t> lengths = prefix_matches(both);
    std::vector<std::size_t> found;
    for (std::size_t at = 0; at < tokens.size(); ++at) {
        if (lengths[pattern.size() + at] < pattern.size()) continue;
        found.push_back(at);
        at += pattern.size() - 1;
    }
    return found;
}

std::size_t shortest_period(const Tokens& tokens) {
    const std::vector<std::size_t> lengths = prefix_matches(tokens);
    for (std::size_t period = 1; period < tokens.size(); ++period)
        if (tokens.size() % period == 0 && period + lengths[period] == tokens.size()) return period;
    return tokens.size();
}

}  // namespace rollcall::job_logs::steps
