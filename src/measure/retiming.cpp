#include "measure/retiming.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "system/suspension.hpp"

namespace rollcall {

bool any_process(ControlPlane& control, bool condition) {
    const std::vector<std::string> votes = control.gather(condition ? "y" : "");
    return !control.broadcast(std::ranges::count(votes, "y") > 0 ? "y" : "").empty();
}

bool time_without_suspension(ControlPlane& control, const std::function<void()>& time_batch) {
    return time_without_suspension(time_batch, [&](bool was_suspended) { return any_process(control, was_suspended); });
}

bool time_without_suspension(const std::function<void()>& time_batch,
                             const std::function<bool(bool was_suspended)>& must_repeat) {
    for (int attempt = 0; attempt < max_timing_attempts; ++attempt) {
        was_resumed();  // forgets a suspension that came before this attempt
        time_batch();
        if (!must_repeat(was_resumed())) return true;
    }
    return false;
}

Finding suspended_too_often(std::string_view what) {
    return {
        Verdict::incomplete, -1, "",
        fmt::format("the time of {} is not valid, because the job was suspended in each of {} attempts to measure it. "
                    "Run the test where the scheduler does not suspend jobs, or shorten the loop with a lower -n.",
                    what, max_timing_attempts)};
}

}  // namespace rollcall
