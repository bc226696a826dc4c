#include "report/terminal/replay_lines.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <sstream>

#include "core/bytes.hpp"
#include "core/replay_rows.hpp"
#include "core/text.hpp"
#include "report/model/replay_detail.hpp"
#include "report/model/wording.hpp"
#include "report/terminal/grid.hpp"

namespace rollcall {
namespace {

constexpr std::size_t max_printed_kinds = 24;

std::string step_time_text(double time_us) {
    return time_us >= 1e6 ? reports::with_unit(time_us / 1e6, "s") : reports::with_unit(time_us / 1e3, "ms");
}

std::string step_text(const ReplayRow& step) {
    return fmt::format("{} (median of {}; quartiles {} and {}, slowest {})", step_time_text(step.time_us),
                       reports::amount_text(step.steps, "step"), step_time_text(step.time_low_us),
                       step_time_text(step.time_high_us), step_time_text(step.time_max_us));
}

std::string slowest_group_text(const reports::ReplayKind& kind, int job_ranks) {
    if (kind.groups.size() < 2) return "-";
    const auto slow = std::ranges::find_if(kind.groups, &reports::ReplayGroup::is_slow);
    const reports::ReplayGroup& group = slow == kind.groups.end() ? kind.groups.front() : *slow;
    return fmt::format("{:.1f} on ranks {}{}", group.time_us, reports::short_members_text(group.members, job_ranks),
                       group.is_slow ? " SLOW" : "");
}

std::vector<std::string> kind_cells(const reports::ReplayKind& kind, int job_ranks) {
    const ReplayRow& row = kind.all;
    return {fmt::format("{:5.1f}%", row.share_percent),
            row.call,
            row.group,
            format_bytes(row.bytes),
            reports::case_text(row.dtype, row.op, -1),
            std::to_string(row.calls_per_step),
            fmt::format("{:.1f}", row.time_us),
            reports::figure_text(row.busbw),
            std::to_string(row.wrong),
            slowest_group_text(kind, job_ranks)};
}

}  // namespace

std::string replay_settings_line(const RunRecord& record) {
    const std::string name = replay_fact(record, replay_facts::workload);
    if (name.empty()) return "";
    std::string line = fmt::format("Workload {} (digest {})", name, replay_fact(record, replay_facts::digest));
    if (const std::string layout = replay_fact(record, replay_facts::layout); !layout.empty())
        line += ", layout " + layout;
    if (const std::string load = load_of(record); !load.empty()) line += fmt::format(", beside {} products", load);
    return line;
}

std::string replay_period_line(const ReplayRow& step) {
    return fmt::format("Period {}: {}", step.period + 1, step_text(step));
}

std::vector<std::string> replay_closing_lines(const RunRecord& record) {
    const std::optional<reports::ReplayDetail> detail = reports::replay_detail_of(record);
    if (!detail) return {};
    std::vector<std::string> lines{"", "Time of one step: " + step_text(detail->summary.step), ""};

    Grid grid{{" share", "call", "group", "size", "type", "calls", "time", "busbw", "#wrong", "slowest group"},
              {"", "", "", "", "", "a step", "(us)", "(GB/s)", "", "(us)"}};
    const auto shown = reports::kinds_to_show(*detail, max_printed_kinds);
    for (const reports::ReplayKind* kind : shown) grid.push_back(kind_cells(*kind, record.run.ranks));
    std::istringstream text(format_grid(grid));
    for (std::string line; std::getline(text, line);) lines.push_back("  " + line);
    for (const std::string& remark : reports::remarks_on_shares(*detail, shown)) lines.push_back("  " + remark);
    if (record.burn_rows.empty()) lines.emplace_back();
    return lines;
}

}  // namespace rollcall
