#include "judge/call_order.hpp"

#include <fmt/format.h>

namespace rollcall {

std::string CallOrder::describe(std::int64_t call) const {
    if (counts_steps)
        return call < warmups ? fmt::format("warm-up step {}", call + 1) : fmt::format("step {}", call - warmups + 1);
    const std::string in_group = aggregated > 1 ? fmt::format("call {} of ", call % aggregated + 1) : "";
    if (call < warmup_calls())
        return fmt::format("{}warm-up iteration {} of {}", in_group, call / aggregated + 1, warmups);

    const std::int64_t iteration = (call - warmup_calls()) / aggregated;
    if (iterations == 0 || iteration / iterations >= launches)
        return fmt::format("verification call {} of {}", call - first_of_launch(launches) + 1, verification_calls);
    return fmt::format(
        "{}iteration {} of {}{}", in_group, iteration % iterations + 1, iterations,
        launches > 1 ? fmt::format(" in graph launch {} of {}", iteration / iterations + 1, launches) : "");
}

}  // namespace rollcall
