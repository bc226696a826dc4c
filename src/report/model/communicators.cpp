#include "report/model/communicators.hpp"

#include <fmt/format.h>

#include "core/bytes.hpp"
#include "report/model/run_summary.hpp"

namespace rollcall {

std::vector<std::vector<std::string>> communicator_grid(const std::vector<CommunicatorRow>& rows) {
    const auto figure = [](auto value, double unit = 1, int decimals = 2) {
        return value < 0 ? "N/A" : fmt::format("{:.{}f}", static_cast<double>(value) / unit, decimals);
    };
    std::vector<std::vector<std::string>> grid{{"name", "spans", "members", "groups", "ranks", "create(ms)",
                                                "create(MiB)", "first(ms)", "first(MiB)", "steady(us)", "busbw(GB/s)",
                                                "at-once(us)", "#wrong"}};
    for (const CommunicatorRow& row : rows) {
        grid.push_back({row.name, row.dimensions.empty() ? "all" : row.dimensions,
                        row.members.empty() ? "N/A" : row.members, std::to_string(row.groups),
                        std::to_string(row.ranks), figure(row.create_us, 1e3), figure(row.create_bytes, MiB, 1),
                        figure(row.first_us, 1e3), figure(row.first_bytes, MiB, 1), figure(row.steady_us),
                        figure(row.busbw), figure(row.at_once_us), figure(row.wrong, 1, 0)});
    }
    return grid;
}

std::int64_t total_wrong(const std::vector<CommunicatorRow>& rows) {
    std::int64_t wrong = 0;
    for (const CommunicatorRow& row : rows) wrong = reports::add_wrong(wrong, row.wrong);
    return wrong;
}

}  // namespace rollcall
