#include <fmt/format.h>

#include <algorithm>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "core/text.hpp"
#include "history/wording.hpp"
#include "report/model/wording.hpp"
#include "report/page/sections.hpp"

namespace rollcall::reports {
namespace {

constexpr std::size_t max_open_hosts = 16;
constexpr std::size_t max_listed_hosts = 128;
constexpr std::size_t max_notes_of_a_host = 3;

/// In the order of the table.
enum class HostState { bad, untested, worth_watching, good };

HostState state_of_host(const HostHistory& host) {
    if (host.blamed_in_a_row > 0) return HostState::bad;
    if (host.status != HostResult::good) return HostState::untested;
    const bool has_a_past = host.blamed > 0 || !host.gpus_arrived.empty();
    return has_a_past || is_falling(host.compute) || is_falling(host.network) ? HostState::worth_watching
                                                                              : HostState::good;
}

Cell peer_trend_cell(const std::optional<PeerTrend>& trend) {
    return {.text = trend ? peer_trend_text(trend) : "–", .tone = is_falling(trend) ? "warn" : "", .is_number = true};
}

TableRow host_history_row(const HostHistory& host) {
    const HostState state = state_of_host(host);
    const Cell status = state == HostState::bad        ? Cell{HostResult::bad, "", "bad"}
                        : state == HostState::untested ? Cell{HostResult::untested, "", "warn"}
                                                       : Cell{HostResult::good, "", "good"};
    Cell notes;
    if (const std::vector<std::string> lines = history_notes(host, max_notes_of_a_host); !lines.empty())
        notes = {.text = lines[0], .further_lines = {lines.begin() + 1, lines.end()}};
    return {{{host.host, host.node},
             status,
             number_cell(figure_text(static_cast<double>(host.runs))),
             number_cell(blamed_text(host)),
             {last_passed_text(host)},
             peer_trend_cell(host.compute),
             peer_trend_cell(host.network),
             notes}};
}

}  // namespace

Section hosts_section(const Report& report) {
    Section section{report.host ? "History" : "Hosts", "hosts"};
    std::vector<const HostHistory*> hosts;
    hosts.reserve(report.history.hosts.size());
    for (const HostHistory& host : report.history.hosts) hosts.push_back(&host);
    if (hosts.empty()) return section;
    const auto state_of = [](const HostHistory* host) { return state_of_host(*host); };
    std::ranges::stable_sort(hosts, {}, state_of);
    const auto count = [&](HostState state) {
        return static_cast<std::size_t>(std::ranges::count(hosts, state, state_of));
    };
    const std::size_t bad = count(HostState::bad);
    const std::size_t untested = count(HostState::untested);
    if (!report.host)
        section.remark = fmt::format("{} bad, {} untested and {} good.", bad, untested, hosts.size() - bad - untested);

    Table table{.headers = {{"Host"},
                            {"Status"},
                            number_cell("Runs"),
                            number_cell("Blamed"),
                            {"Last passed"},
                            number_cell("Compute"),
                            number_cell("Network"),
                            {"Reason"}},
                .remark =
                    "A host is bad until it passes a check, or the same test, that could have found its fault. Compute "
                    "and network are "
                    "the latest rates of its slowest GPU and rail, as a share of its peers' median."};
    const std::size_t notable = hosts.size() - count(HostState::good);
    const std::size_t shown = hosts.size() <= max_open_hosts ? hosts.size() : std::min(notable, max_open_hosts);
    for (std::size_t nth = 0; nth < std::min(hosts.size(), max_listed_hosts); ++nth)
        table.rows.push_back(host_history_row(*hosts[nth]));
    if (hosts.size() > max_listed_hosts) {
        add_sentence(section.remark,
                     fmt::format("This section lists {}. The JSON report and rollcall history have all of them.",
                                 amount_text(max_listed_hosts, "host")));
    }
    const char* const noun = bad + untested > shown ? "more host" : shown == 0 ? "good host" : "more good host";
    const std::string title = amount_text(hosts.size() - shown, noun);
    fold_rest(std::move(table), shown, title, section.cards.emplace_back());
    return section;
}

}  // namespace rollcall::reports
