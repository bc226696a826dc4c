#include "measure/sizes.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/bytes.hpp"
#include "core/errors.hpp"

namespace rollcall {
namespace {

constexpr std::uint64_t default_min_bytes = 8;
constexpr std::size_t max_sizes = 100'000;

}  // namespace

SizeRange plan_sizes(const SizeOptions& options, std::uint64_t default_max_bytes) {
    SizeRange range;
    range.min_bytes =
        options.min_bytes.value_or(std::min(default_min_bytes, options.max_bytes.value_or(default_max_bytes)));
    range.max_bytes = options.max_bytes.value_or(std::max(default_max_bytes, range.min_bytes));
    range.max_was_asked = options.max_bytes.has_value();
    if (range.min_bytes > range.max_bytes) {
        throw UsageError(fmt::format("the smallest size, -b {}, is above the largest, -e {}. Lower -b or raise -e.",
                                     range.min_bytes, range.max_bytes));
    }

    // As in nccl-tests, a factor above 1 wins over -i, and -f 1 means a fixed step.
    const std::uint64_t factor = options.step_factor.value_or(options.step_bytes ? 1 : 2);
    if (factor > 1) {
        range.step_factor = factor;
    } else {
        range.step_bytes = options.step_bytes.value_or(MiB);
    }
    if (range.step_factor == 0 && range.step_bytes == 0)
        throw UsageError("-i 0 never reaches -e. Give a step of 1 or more.");
    if (range.step_factor != 0 && range.min_bytes == 0 && range.max_bytes > 0) {
        throw UsageError(fmt::format(
            "-b 0 never grows when it is multiplied by {}. Start at 1 or more, or add a step with -i.", factor));
    }

    for (std::uint64_t size = range.min_bytes;; size = size * factor + range.step_bytes) {
        if (range.sizes.size() == max_sizes) {
            throw UsageError(fmt::format(
                "the sweep has more than {} sizes. Take larger steps with -i or -f, or lower -e.", max_sizes));
        }
        range.sizes.push_back(size);
        if (size == range.max_bytes || size > range.max_bytes / factor || range.step_bytes > range.max_bytes - size) {
            return range;
        }
    }
}

}  // namespace rollcall
