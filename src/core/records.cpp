#include "core/records.hpp"

#include <fmt/chrono.h>
#include <fmt/format.h>

#include <algorithm>
#include <ctime>
#include <map>
#include <random>

#include "core/bytes.hpp"
#include "core/utc_time.hpp"

namespace rollcall {

std::vector<Group> groups_of(const std::vector<Rank>& ranks) {
    std::vector<Group> groups;
    std::map<int, std::size_t> index_of;
    for (const Rank& rank : ranks) {
        const auto [entry, is_new] = index_of.emplace(rank.group, groups.size());
        if (is_new) groups.push_back({rank.group, {}});
        groups[entry->second].ranks.push_back(rank.rank);
    }
    return groups;
}

Verdict verdict_of(const std::vector<Finding>& findings) {
    Verdict worst = Verdict::pass;
    for (const auto& finding : findings) worst = std::max(worst, finding.kind);
    return worst;
}

std::string describe(const Rank& rank) { return fmt::format("rank {} on {}", rank.rank, rank.host); }

std::string describe(const Row& row) {
    return fmt::format("{} ({}{}{}, {})", format_bytes(row.bytes), row.dtype, row.op == "none" ? "" : " " + row.op,
                       row.root < 0 ? "" : fmt::format(", root {}", row.root),
                       row.in_place ? "in place" : "out of place");
}

std::string utc_now() { return format_utc(std::time(nullptr)); }

std::string new_run_id() {
    return fmt::format("{:%Y%m%d-%H%M%S}-{:08x}", fmt::gmtime(std::time(nullptr)), std::random_device{}());
}

}  // namespace rollcall
