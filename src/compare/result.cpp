#include "compare/result.hpp"

#include <fmt/format.h>

#include "core/bytes.hpp"
#include "core/text.hpp"

namespace rollcall {

std::string describe(const Setup& setup) {
    return fmt::format("{} on {} ({}, {}{}{})", setup.test, count_of(setup.ranks, "rank"),
                       setup.backend.empty() ? "no back end" : setup.backend,
                       setup.model.empty() ? "model unknown" : setup.model,
                       setup.split.empty() ? "" : ", split by " + setup.split,
                       setup.arrangement.empty() ? "" : ", " + setup.arrangement);
}

std::string describe_sweep(const CaseKey& which) {
    return fmt::format("{}{}{}{}", which.dtype, which.op == "none" ? "" : " " + which.op,
                       which.root < 0 ? "" : fmt::format(", root {}", which.root),
                       which.group < 0 ? "" : fmt::format(", group {}", which.group));
}

std::string describe(const CaseKey& which) {
    return fmt::format("{} ({}, {})", format_bytes(which.bytes), describe_sweep(which),
                       which.in_place ? "in place" : "out of place");
}

bool share_a_sweep(const CaseKey& one, const CaseKey& other) {
    return one.dtype == other.dtype && one.op == other.op && one.root == other.root && one.group == other.group;
}

std::string format_time_us(double time_us) {
    return fmt::format("{:.{}f}", time_us, time_us < 10 ? 3 : time_us < 100 ? 2 : time_us < 1000 ? 1 : 0);
}

}  // namespace rollcall
