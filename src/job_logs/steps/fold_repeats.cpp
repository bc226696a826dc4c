#include "job_logs/steps/fold_repeats.hpp"

#include <algorithm>
#include <map>

#include "workload/limits.hpp"

namespace rollcall::job_logs::steps {
namespace {

/// Numbers each repeat after the calls, so that a repeat can be part of a longer one.
class RepeatFolder {
public:
    explicit RepeatFolder(const std::vector<workload::WorkloadCall>& calls) : calls_(calls), repeats_(calls.size()) {}

    /// Folds each repeat of `period` items. Returns whether there was one.
    bool fold(std::vector<int>& items, std::size_t period) {
        if (period == 0) return false;
        std::vector<int> folded;
        std::size_t copied = 0;
        for (std::size_t at = 0, end = 0; at + 2 * period <= items.size(); at = std::max(copied, end + 1)) {
            end = at;
            while (end + period < items.size() && items[end] == items[end + period]) ++end;
            if (end - at < period) continue;
            Repeat repeat{static_cast<int>((end - at) / period + 1), {&items[at], &items[at + period]}};
            for (const int item : repeat.items) repeat.depth = std::max(repeat.depth, repeats_[item].depth + 1);
            if (repeat.depth > workload::max_block_depth) continue;
            folded.insert(folded.end(), &items[copied], &items[at]);
            copied = at + period * repeat.times;
            const auto [known, is_new] = numbers_.try_emplace(repeat, static_cast<int>(repeats_.size()));
            if (is_new) repeats_.push_back(repeat);
            folded.push_back(known->second);
        }
        if (copied == 0) return false;
        folded.insert(folded.end(), items.begin() + static_cast<std::ptrdiff_t>(copied), items.end());
        items = std::move(folded);
        return true;
    }

    std::vector<workload::StepEntry> entries(const std::vector<int>& items) const {
        std::vector<workload::StepEntry> all;
        for (const int item : items) {
            if (item < std::ssize(calls_)) {
                all.push_back({.call = calls_[item]});
                continue;
            }
            std::vector<workload::StepEntry> block = entries(repeats_[item].items);
            all.push_back(block.size() == 1 ? block.front() : workload::StepEntry{.block = block});
            all.back().repeat *= repeats_[item].times;
        }
        return all;
    }

private:
    struct Repeat {
        int times = 1;
        std::vector<int> items;
        int depth = 0;
        auto operator<=>(const Repeat&) const = default;
    };

    const std::vector<workload::WorkloadCall>& calls_;
    std::vector<Repeat> repeats_;
    std::map<Repeat, int> numbers_;
};

}  // namespace

std::vector<workload::StepEntry> fold_repeats(const std::vector<workload::WorkloadCall>& calls,
                                              std::vector<int> order) {
    constexpr std::size_t longest_period = 2000;
    RepeatFolder folder(calls);
    for (std::size_t period = 1; period <= std::min(order.size() / 2, longest_period);)
        period = folder.fold(order, period) ? 1 : period + 1;
    return folder.entries(order);
}

}  // namespace rollcall::job_logs::steps
