#include "importer/logged_run.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/data_type.hpp"
#include "core/errors.hpp"

namespace rollcall {

void LoggedRun::add_fact(const Fact& fact) {
    constexpr std::size_t max_facts = 10'000;
    if (record.facts.size() < max_facts && std::ranges::count(record.facts, fact) == 0) record.facts.push_back(fact);
}

std::optional<std::uint64_t> LoggedRun::size_after(std::uint64_t size) const {
    const Run& run = record.run;
    if (size >= run.max_bytes) return std::nullopt;
    if (run.step_factor > 1) {
        return size > 0 && size <= run.max_bytes / run.step_factor ? std::optional(size * run.step_factor)
                                                                   : std::nullopt;
    }
    return run.step_bytes > 0 && run.step_bytes <= run.max_bytes - size ? std::optional(size + run.step_bytes)
                                                                        : std::nullopt;
}

std::string nccl_version_of(int code) {
    const int major_unit = code < 10'000 ? 1000 : 10'000;
    return fmt::format("{}.{}.{}", code / major_unit, code % major_unit / 100, code % 100);
}

std::int64_t wrong_count_of(double printed) {
    constexpr double most = 1e12;
    return printed >= 0 ? static_cast<std::int64_t>(std::ceil(std::min(printed, most))) : 1;
}

std::optional<std::string> known_type_name(std::string_view printed) {
    try {
        return std::string(name_of(parse_data_type(printed)));
    } catch (const UsageError&) {
        return std::nullopt;
    }
}

}  // namespace rollcall
