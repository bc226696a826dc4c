#include "login/check/summary.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "core/host_names.hpp"
#include "core/text.hpp"
#include "login/hosts/host_spec.hpp"
#include "report/terminal/grid.hpp"
#include "report/terminal/host_files.hpp"

namespace rollcall::check {
namespace {

using Lines = std::vector<std::string>;

constexpr std::size_t line_width = 100;
constexpr std::size_t max_fault_rows = 12;
constexpr std::size_t max_drain_commands = 6;
constexpr std::size_t max_open_findings = 6;

struct FaultRow {
    std::vector<std::string> hosts;
    std::array<std::string, 3> cells;  ///< the part, the symptom and the next step
};

void append(Lines& lines, const Lines& more) { lines.insert(lines.end(), more.begin(), more.end()); }

/// Hosts with the same fault share a row. A part gets a row only for its gravest fault.
std::vector<FaultRow> fault_rows(const std::vector<Fault>& faults, bool has_one_for_each_host) {
    std::vector<FaultRow> rows;
    std::set<std::pair<std::string, std::string>> seen;
    for (const Fault& fault : faults) {
        const std::array cells{name_faulty_part(fault), fault.diagnosis.symptom, fault.diagnosis.next_step};
        if (!seen.emplace(fault.host, has_one_for_each_host ? "" : cells[0]).second) continue;
        const auto found = std::ranges::find(rows, cells, &FaultRow::cells);
        (found == rows.end() ? rows.emplace_back(FaultRow{{}, cells}) : *found).hosts.push_back(fault.host);
    }
    return rows;
}

/// Narrows the widest columns, but never the first, until the table fits.
void fit_widths(std::vector<std::size_t>& widths) {
    constexpr std::size_t gap = 2;
    constexpr std::size_t narrowest = 16;
    std::size_t total = gap * (widths.size() - 1);
    for (const std::size_t width : widths) total += width;
    for (; total > line_width; --total) {
        std::size_t& widest = *std::max_element(widths.begin() + 1, widths.end());
        if (widest > narrowest) --widest;
    }
}

Lines table_lines(const Grid& rows) {
    constexpr std::size_t widest_host_list = 24;
    std::vector<std::size_t> widths(rows.front().size());
    for (const Lines& cells : rows) {
        for (const std::string& line : wrap_words(one_line(cells[0]), widest_host_list))
            widths[0] = std::max(widths[0], line.size());
        for (std::size_t column = 1; column < cells.size(); ++column)
            widths[column] = std::max(widths[column], one_line(cells[column]).size());
    }
    fit_widths(widths);
    Grid wrapped;
    for (const Lines& cells : rows) {
        const std::size_t first = wrapped.size();
        for (std::size_t column = 0; column < cells.size(); ++column) {
            const Lines lines = wrap_words(one_line(cells[column]), widths[column]);
            wrapped.resize(std::max(wrapped.size(), first + lines.size()), Lines(cells.size()));
            for (std::size_t line = 0; line < lines.size(); ++line) wrapped[first + line][column] = lines[line];
        }
    }
    Lines lines = split_text(format_grid(std::move(wrapped)), '\n');
    lines.pop_back();
    for (std::string& line : lines) line.erase(line.find_last_not_of(' ') + 1);
    return lines;
}

/// Every host, with a space wherever a line may end.
std::string all_hosts_text(const std::vector<std::string>& hosts) {
    constexpr std::size_t max_named_in_full = 8;
    std::string list = slurm_host_list(hosts);
    if (hosts.size() > max_named_in_full && list.size() <= 24) return list;
    std::string text;
    for (const std::string& piece : split_text(list, ',')) text += (text.empty() ? "" : ", ") + piece;
    return text;
}

Lines fault_lines(const std::vector<Fault>& faults) {
    std::vector<FaultRow> rows = fault_rows(faults, false);
    if (rows.size() > max_fault_rows) rows = fault_rows(faults, true);
    Grid grid{{"host", "part", "symptom", "next step"}};
    std::vector<std::string> others;
    for (const auto& [hosts, cells] : rows) {
        if (grid.size() <= max_fault_rows) {
            grid.push_back({all_hosts_text(hosts), cells[0], cells[1], cells[2]});
        } else {
            others.insert(others.end(), hosts.begin(), hosts.end());
        }
    }
    Lines lines = table_lines(grid);
    if (others.empty()) return lines;
    append(lines, labelled_lines("Also faulty:", all_hosts_text(others) + ". `rollcall report` lists their faults."));
    return lines;
}

Lines drain_lines(const CheckSummary& summary) {
    std::map<std::string_view, const Fault*> gravest;
    for (const Fault& fault : summary.faults) gravest.try_emplace(fault.host, &fault);
    std::vector<HostResult> hosts = summary.hosts;
    const auto commands = [&] {
        std::vector<HostStatus> statuses = decided_hosts(hosts);
        // Slurm knows no host by its address.
        for (HostStatus& status : statuses) {
            if (is_address(status.node) || status.node == "localhost") status.node.clear();
        }
        return drain_commands(statuses, summary.run_id, "check");
    };
    if (commands().size() > max_drain_commands) {
        for (HostResult& host : hosts) {
            const auto found = gravest.find(host.node_name());
            if (found != gravest.end())
                host.reason = fmt::format("{} in {}", name_of(found->second->kind), found->second->test);
        }
    }
    Lines lines{"Nothing has been drained. To drain the bad hosts:"};
    for (const std::string& command : commands()) lines.push_back("  " + command);
    return lines;
}

}  // namespace

std::vector<std::string> labelled_lines(const std::string& label, const std::string& text) {
    Lines lines = wrap_words(one_line(label + " " + text), line_width - 2);
    for (std::size_t line = 1; line < lines.size(); ++line) lines[line].insert(0, "  ");
    return lines;
}

std::vector<std::string> summary_lines(const CheckSummary& summary) {
    Lines lines{""};
    if (!summary.faults.empty()) {
        append(lines, fault_lines(summary.faults));
        lines.emplace_back();
    }
    const auto count = [&](const char* status) {
        return std::ranges::count(summary.hosts, status, &HostResult::status);
    };
    lines.push_back(fmt::format("Hosts: {} good, {} bad, {} untested", count(HostResult::good), count(HostResult::bad),
                                count(HostResult::untested)));
    if (!summary.faults.empty()) append(lines, drain_lines(summary));
    for (std::size_t nth = 0; nth < std::min(summary.findings.size(), max_open_findings); ++nth)
        append(lines, labelled_lines("Finding:", summary.findings[nth].text));
    if (summary.findings.size() > max_open_findings)
        lines.push_back(fmt::format("Finding: {} more are in the logs.", summary.findings.size() - max_open_findings));
    for (const std::string& note : summary.notes) append(lines, labelled_lines("Note:", note));
    lines.push_back(fmt::format("Verdict: {}", name_of(summary.verdict)));
    return lines;
}

}  // namespace rollcall::check
