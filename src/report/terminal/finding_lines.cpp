#include "report/terminal/finding_lines.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>
#include <span>

#include "core/host_names.hpp"
#include "core/text.hpp"

namespace rollcall {
namespace {

/// A fault of one rank in every row of a default sweep is still shown whole.
constexpr std::size_t max_unfolded_findings = 64;
constexpr std::size_t max_finding_groups = 16;
constexpr std::size_t examples_per_group = 2;

using FindingList = std::vector<const Finding*>;

/// Its words, less its host, those with a digit, and the unit or noun that follows one.
std::string wording_of(const Finding& finding) {
    std::string wording;
    bool follows_a_figure = false;
    for (std::string_view rest = finding.text; !rest.empty();) {
        const std::string_view word = rest.substr(0, rest.find(' '));
        rest.remove_prefix(std::min(word.size() + 1, rest.size()));
        const bool is_a_figure = std::ranges::any_of(word, [](char c) { return c >= '0' && c <= '9'; });
        const bool is_its_host = word.substr(0, word.find_first_of(":,)")) == finding.host;
        if (!is_a_figure && !is_its_host && !follows_a_figure) wording.append(word).append(" ");
        follows_a_figure = is_a_figure || is_its_host;
    }
    return wording;
}

std::vector<FindingList> group_by_wording(const std::vector<Finding>& findings) {
    std::vector<FindingList> groups;
    std::map<std::pair<Verdict, std::string>, std::size_t> index_of;
    for (const Finding& finding : findings) {
        const auto [entry, is_new] = index_of.try_emplace({finding.kind, wording_of(finding)}, groups.size());
        if (is_new) groups.emplace_back();
        groups[entry->second].push_back(&finding);
    }
    std::ranges::stable_sort(groups, std::greater{}, [](const FindingList& sort) { return sort[0]->kind; });
    return groups;
}

/// `, naming ranks 2-63 on node[1-8]`; empty when they name nobody.
std::string ranks_and_hosts_named(std::span<const Finding* const> findings) {
    std::set<int> ranks;
    std::set<std::string> hosts;
    for (const Finding* finding : findings) {
        if (finding->rank >= 0) ranks.insert(finding->rank);
        if (!finding->host.empty()) hosts.insert(finding->host);
    }
    if (hosts.empty()) return "";
    const std::string indices = name_hosts({hosts.begin(), hosts.end()});
    if (ranks.empty()) return ", naming " + indices;
    return fmt::format(", naming {} {} on {}", ranks.size() == 1 ? "rank" : "ranks",
                       fold_ranges({ranks.begin(), ranks.end()}), indices);
}

}  // namespace

std::vector<std::string> finding_lines(const std::vector<Finding>& findings, const std::string& run_id) {
    std::vector<std::string> lines;
    const auto add = [&](const std::string& text) { lines.push_back("Finding: " + text); };
    if (findings.size() <= max_unfolded_findings) {
        for (const Finding& finding : findings) add(finding.text);
        return lines;
    }
    const std::vector<FindingList> groups = group_by_wording(findings);
    FindingList others;
    for (std::size_t nth = 0; nth < groups.size(); ++nth) {
        const std::span sort(groups[nth]);
        if (nth >= max_finding_groups) {
            others.insert(others.end(), sort.begin(), sort.end());
            continue;
        }
        const std::size_t shown = sort.size() <= examples_per_group + 1 ? sort.size() : examples_per_group;
        for (const Finding* finding : sort.first(shown)) add(finding->text);
        if (shown < sort.size())
            add(fmt::format("and {} more like it{}.", sort.size() - shown, ranks_and_hosts_named(sort.subspan(shown))));
    }
    if (!others.empty()) add(fmt::format("and {}{}.", count_of(others.size(), "other"), ranks_and_hosts_named(others)));
    lines.push_back(
        fmt::format("Note: of a stored run, `rollcall export --run {} --format json` gives all {} findings.", run_id,
                    findings.size()));
    return lines;
}

}  // namespace rollcall
