#include "judge/bimodal_times.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <span>

#include "judge/group_speed.hpp"

namespace rollcall {
namespace {

// With these thresholds, fewer than 1 in 1,000 rows of simulated noise are called bimodal, even if the noise has a
// heavy tail.
constexpr std::size_t min_mode_count = 5;
constexpr double min_gap_factor = 1.3;
constexpr double min_gap_over_widths = 1.5;
/// The resolution of the clock alone can make smaller gaps.
constexpr double min_gap_us = 10;

/// The range of some sorted times, without the lowest and the highest tenth.
struct ModeRange {
    double low_us;
    double high_us;

    explicit ModeRange(std::span<const double> sorted)
        : low_us(sorted[sorted.size() / 10]), high_us(sorted[sorted.size() - 1 - sorted.size() / 10]) {}

    /// The width is a logarithm, since noise grows with the time.
    double width() const { return std::log(high_us / low_us); }
};

bool are_apart(const ModeRange& fast, const ModeRange& slow) {
    if (fast.low_us <= 0 || slow.low_us - fast.high_us < min_gap_us) return false;
    const double gap = slow.low_us / fast.high_us;
    return gap >= min_gap_factor && std::log(gap) >= min_gap_over_widths * (fast.width() + slow.width());
}

/// The time of the group's slowest rank in each iteration from `first` on.
std::vector<double> iteration_times_of(const Row& row, const Group& group, std::size_t first) {
    std::vector<double> slowest(row.iterations() - first);
    for (const int rank : group.ranks) {
        const auto own = std::span(row.iteration_times_us).subspan(rank * row.iterations() + first);
        for (std::size_t i = 0; i < slowest.size(); ++i) slowest[i] = std::max(slowest[i], own[i]);
    }
    return slowest;
}

/// Counts the bimodal cycles of one size, type, op, root and placement.
struct BimodalCounts {
    std::size_t cycles = 0;
    std::size_t bimodal_cycles = 0;
    TwoModes widest;
    const GroupOnHosts* group = nullptr;  ///< the one that had `widest`

    double ratio() const { return group == nullptr ? 0 : widest.slow_us / widest.fast_us; }

    void add(const Row& row, const std::vector<GroupOnHosts>& groups, std::size_t skipped_iterations) {
        bool is_bimodal = false;
        for (const GroupOnHosts& each : groups) {
            const std::optional<TwoModes> modes = two_modes_of(iteration_times_of(row, each, skipped_iterations));
            is_bimodal = is_bimodal || modes.has_value();
            if (!modes || modes->slow_us / modes->fast_us <= ratio()) continue;
            widest = *modes;
            group = &each;
        }
        ++cycles;
        if (is_bimodal) ++bimodal_cycles;
    }
};

}  // namespace

std::optional<TwoModes> two_modes_of(std::vector<double> times_us) {
    std::ranges::sort(times_us);
    const std::span<const double> sorted = times_us;
    const std::size_t least = std::max(min_mode_count, sorted.size() / 10);
    std::optional<TwoModes> modes;
    double widest_step_us = -1;
    for (std::size_t cut = least; cut + least <= sorted.size(); ++cut) {
        const auto fast = sorted.first(cut);
        const auto slow = sorted.subspan(cut);
        // Neighbouring cuts pass the test too, since the ranges leave out their ends. The best cut has the widest step.
        const double step_us = slow.front() - fast.back();
        if (step_us <= widest_step_us || !are_apart(ModeRange(fast), ModeRange(slow))) continue;
        widest_step_us = step_us;
        modes = {fast.size(), slow.size(), fast[fast.size() / 2], slow[slow.size() / 2]};
    }
    return modes;
}

std::string bimodal_note(std::string_view extent, std::string_view example, const TwoModes& modes) {
    return fmt::format(
        "iteration times are bimodal{}: they fall into a fast and a slow group, which the mean hides. "
        "Look for a cause that comes and goes: "
        "throttling, another job, or a link that retransmits. At {}, {} of {} iterations took about {:.0f} us, and "
        "the others about {:.0f} us.",
        extent, example, modes.slow_count, modes.fast_count + modes.slow_count, modes.slow_us, modes.fast_us);
}

std::string bimodal_times_note(const std::vector<Row>& rows, const std::vector<Rank>& ranks,
                               std::size_t skipped_iterations) {
    const std::vector<GroupOnHosts> groups = groups_on_hosts(ranks);
    std::map<std::string, BimodalCounts> counts_by_row;
    for (const Row& row : rows) {
        if (row.bytes > 0 && row.iterations() > skipped_iterations)
            counts_by_row[describe(row)].add(row, groups, skipped_iterations);
    }
    const std::size_t measured = counts_by_row.size();
    // Among many cycles, a few look bimodal by chance.
    std::erase_if(counts_by_row,
                  [](const auto& entry) { return 10 * entry.second.bimodal_cycles < entry.second.cycles; });
    if (counts_by_row.empty()) return "";

    const auto& [row, counts] =
        *std::ranges::max_element(counts_by_row, {}, [](const auto& entry) { return entry.second.ratio(); });
    return bimodal_note(measured > 1 ? fmt::format(" in {} of {} rows", counts_by_row.size(), measured) : "",
                        groups.size() > 1 ? row + " in " + describe(*counts.group) : row, counts.widest);
}

}  // namespace rollcall
