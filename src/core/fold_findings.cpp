#include "core/fold_findings.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "core/host_names.hpp"
#include "core/text.hpp"

namespace rollcall {
namespace {

/// The position of `phrase` as whole words, outside any command in backticks.
std::size_t find_phrase(std::string_view text, std::string_view phrase) {
    const auto is_any_at = [&](std::size_t at, std::string_view characters) {
        return at >= text.size() || characters.find(text[at]) != std::string_view::npos;
    };
    for (std::size_t at = text.find(phrase); at != std::string_view::npos; at = text.find(phrase, at + 1)) {
        const std::size_t end = at + phrase.size();
        const bool starts_word = at == 0 || is_any_at(at - 1, " (");
        const bool ends_word = is_any_at(end, " \n,;)") || (is_any_at(end, ".:") && is_any_at(end + 1, " \n"));
        if (starts_word && ends_word && std::ranges::count(text.substr(0, at), '`') % 2 == 0) return at;
    }
    return std::string_view::npos;
}

void replace_phrase(std::string& text, const std::string& phrase, std::string_view replacement) {
    std::string replaced;
    std::string_view rest = text;
    for (std::size_t at = find_phrase(rest, phrase); at != std::string_view::npos; at = find_phrase(rest, phrase)) {
        replaced.append(rest.substr(0, at)).append(replacement);
        rest.remove_prefix(at + phrase.size());
    }
    text = replaced.append(rest);
}

/// A finding's text around the first mention of its rank or host. Findings with equal templates are folded.
struct FindingTemplate {
    Verdict kind = Verdict::error;
    bool names_rank = false;
    bool names_host = false;
    std::string before;
    std::string after;

    auto operator<=>(const FindingTemplate&) const = default;
};

FindingTemplate template_of(const Finding& finding) {
    const std::string rank = fmt::format("rank {}", finding.rank);
    const std::string rank_on_host = rank + " on " + finding.host;
    const bool names_rank = find_phrase(finding.text, rank_on_host) != std::string_view::npos;
    const std::string& subject = names_rank ? rank_on_host : finding.host;
    const std::size_t at = finding.host.empty() ? std::string_view::npos : find_phrase(finding.text, subject);
    if (at == std::string_view::npos) return {finding.kind, false, false, finding.text, ""};

    std::string after = finding.text.substr(at + subject.size());
    if (names_rank) {
        replace_phrase(after, rank_on_host, "that rank");
        replace_phrase(after, rank, "that rank");
    }
    replace_phrase(after, finding.host, "that host");
    return {finding.kind, names_rank, true, finding.text.substr(0, at), after};
}

struct FindingGroup {
    const Finding* first = nullptr;
    const FindingTemplate* common = nullptr;
    std::set<int> ranks;
    std::set<std::string> hosts;
    std::vector<Part> parts;

    Finding folded() const {
        if (ranks.size() <= 1 && hosts.size() <= 1) {
            Finding only = *first;
            only.parts = parts;
            return only;
        }
        // A verb that follows is in the singular, and so needs a singular subject.
        const char* const each = common->after.starts_with(':') ? "" : "each of ";
        const std::string before = common->before == "host " ? "" : common->before;
        return {.kind = first->kind,
                .host = hosts.size() == 1 ? first->host : "",
                .text = before + each + describe_ranks(ranks, hosts) + common->after,
                .parts = parts,
                .diagnosis = {first->diagnosis.cause, first->diagnosis.symptom, first->diagnosis.next_step}};
    }
};

}  // namespace

std::string describe_ranks(const std::set<int>& ranks, const std::set<std::string>& hosts) {
    std::string host_names = name_hosts({hosts.begin(), hosts.end()});
    if (ranks.empty()) return host_names;
    return fmt::format("{} {} on {}", ranks.size() == 1 ? "rank" : "ranks", fold_ranges({ranks.begin(), ranks.end()}),
                       host_names);
}

std::vector<Finding> fold_findings(const std::vector<Finding>& findings) {
    std::vector<FindingGroup> groups;
    std::map<FindingTemplate, std::size_t> index_of;
    for (const Finding& finding : findings) {
        const auto [entry, is_new] = index_of.try_emplace(template_of(finding), groups.size());
        if (is_new) groups.push_back({&finding, &entry->first});
        FindingGroup& group = groups[entry->second];
        if (group.common->names_rank) group.ranks.insert(finding.rank);
        if (group.common->names_host) group.hosts.insert(finding.host);
        group.parts.insert(group.parts.end(), finding.parts.begin(), finding.parts.end());
    }
    std::vector<Finding> folded(groups.size());
    std::ranges::transform(groups, folded.begin(), &FindingGroup::folded);
    return folded;
}

}  // namespace rollcall
