#include "report/terminal/history_table.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/text.hpp"
#include "history/wording.hpp"
#include "report/model/escape.hpp"
#include "report/terminal/grid.hpp"

namespace rollcall {
namespace {

constexpr std::size_t history_width = 120;
constexpr std::size_t min_notes_width = 36;

/// Each note starts a line, and its further lines are indented.
std::vector<std::string> wrapped_notes(const std::vector<std::string>& notes, std::size_t width) {
    std::vector<std::string> lines;
    for (const std::string& note : notes) {
        const std::size_t first = lines.size();
        for (const std::string& line : wrap_words(reports::printable(note), width - 2))
            lines.push_back(lines.size() == first ? line : "  " + line);
    }
    return lines;
}

std::string without_trailing_spaces(const std::string& line) { return line.substr(0, line.find_last_not_of(' ') + 1); }

std::string hosts_table(const History& history) {
    Grid grid{{"host", "runs", "blamed", "last passed", "compute", "network", ""}};
    for (const HostHistory& host : history.hosts) {
        grid.push_back({reports::printable(host.host), std::to_string(host.runs), blamed_text(host),
                        last_passed_text(host), peer_trend_text(host.compute), peer_trend_text(host.network), ""});
    }
    const std::vector<std::string> lines = split_text(format_grid(std::move(grid)), '\n');
    // Long host names leave no room for the notes, which then go under their host's line.
    const bool has_room = lines.front().size() + min_notes_width <= history_width;
    const std::string indent(has_room ? lines.front().size() : 4, ' ');
    std::string text = (has_room ? lines.front() + "notes" : without_trailing_spaces(lines.front())) + "\n";
    for (std::size_t nth = 0; nth < history.hosts.size(); ++nth) {
        const auto notes = wrapped_notes(history_notes(history.hosts[nth]), history_width - indent.size());
        const std::size_t beside = has_room && !notes.empty() ? 1 : 0;
        text += without_trailing_spaces(lines[nth + 1] + (beside > 0 ? notes.front() : "")) + "\n";
        for (std::size_t line = beside; line < notes.size(); ++line) text += indent + notes[line] + "\n";
    }
    return text;
}

std::vector<std::string> history_summary(const History& history) {
    std::string period;
    const std::string first_day = history.first_run.substr(0, 10);
    const std::string last_day = history.last_run.substr(0, 10);
    if (!first_day.empty())
        period = first_day == last_day ? " on " + first_day : fmt::format(" from {} to {}", first_day, last_day);
    std::vector<std::string> sentences{
        fmt::format("{} of {}{}. The percentages compare a host with its peers in its latest run.",
                    count_of(history.runs, "run"), count_of(history.hosts.size(), "host"), period)};
    const auto add = [&](std::string_view label, bool (*applies)(const HostHistory&)) {
        std::vector<std::string> names;
        for (const HostHistory& host : history.hosts) {
            if (applies(host)) names.push_back(host.host);
        }
        if (!names.empty()) sentences.push_back(fmt::format("{}: {}.", label, list_of(names)));
    };
    if (std::ranges::none_of(history.hosts, &HostHistory::blamed)) sentences.emplace_back("No host was blamed.");
    add("Blamed, and not cleared since", [](const HostHistory& host) { return host.blamed_in_a_row > 0; });
    add("Blamed, but cleared since",
        [](const HostHistory& host) { return host.blamed > 0 && host.blamed_in_a_row == 0; });
    add("Holding a GPU that was blamed in another host",
        [](const HostHistory& host) { return !host.gpus_arrived.empty(); });
    add("Falling behind its peers",
        [](const HostHistory& host) { return is_falling(host.compute) || is_falling(host.network); });
    add("Untested in its latest run", [](const HostHistory& host) { return host.status == HostResult::untested; });
    return sentences;
}

}  // namespace

std::string format_history(const History& history) {
    if (history.hosts.empty()) return "None of the selected runs names a host.\n";
    std::string text = hosts_table(history) + "\n";
    for (const std::string& line : wrapped_notes(history_summary(history), history_width)) text += line + "\n";
    return text;
}

}  // namespace rollcall
