#include "nccl_log/nccl_summary.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "core/algorithm_names.hpp"
#include "core/text.hpp"

namespace rollcall {
namespace {

constexpr std::string_view not_shown = "not shown";
constexpr std::string_view line_without_host = "a line that names no host";
constexpr std::size_t max_named_hosts = 4;
constexpr std::size_t max_shown_values = 8;
constexpr std::size_t max_shown_peers = 5;
constexpr std::size_t max_shown_kinds = 20;
constexpr std::size_t max_shown_choices = 60;

std::string describe_communicators(const NcclRank& rank) {
    if (!rank.shows_communicators) return "";
    std::vector<std::string> parts;
    parts.reserve(rank.communicators.size() + 1);
    for (const auto& [ranks, count] : rank.communicators)
        parts.push_back(fmt::format("{} of {}", count, count_of(ranks, "rank")));
    if (rank.unfinished_communicators > 0) parts.push_back(fmt::format("{} unfinished", rank.unfinished_communicators));
    return parts.empty() ? "none shown" : list_of(parts);
}

std::string describe_between_hosts(const NcclRank& rank) {
    const std::string kind = rank.between_hosts();
    return kind == "sockets" && !rank.why_no_rdma.empty() ? fmt::format("sockets ({})", rank.why_no_rdma) : kind;
}

struct NcclProperty {
    std::string_view name;
    std::string (*value)(const NcclRank&);
};

constexpr NcclProperty nccl_properties[] = {
    {"version", [](const NcclRank& rank) { return rank.version; }},
    {"network", [](const NcclRank& rank) { return rank.network; }},
    {"between hosts", describe_between_hosts},
    {"GPUDirect RDMA", [](const NcclRank& rank) { return rank.gdr; }},
    {"NVLS", [](const NcclRank& rank) { return std::string(name_of(rank.nvls)); }},
    {"plugin", [](const NcclRank& rank) { return rank.plugin; }},
    {"communicators", describe_communicators},
    {"HCAs", [](const NcclRank& rank) { return fmt::format("{}", fmt::join(rank.hcas, " ")); }},
};

/// Gives short names to sets of ranks.
class RankNames {
public:
    explicit RankNames(const NcclLogSummary& summary) : total_(summary.ranks.size()) {
        for (const NcclRank& rank : summary.ranks) ++ranks_on_[rank.host];
    }

    std::string of(const std::vector<NcclWriter>& writers) const {
        if (writers.size() == total_ && total_ > 1) return "all";
        return each_of(writers);
    }

    /// Lists the hosts with their ranks. In a long list, a host whose ranks are all included has only its name.
    std::string each_of(const std::vector<NcclWriter>& writers) const {
        if (writers.empty()) return std::string(line_without_host);
        std::map<std::string_view, std::vector<NcclWriter>> by_host;
        for (const NcclWriter& writer : writers) by_host[writer.host].push_back(writer);
        const bool is_long = by_host.size() > max_named_hosts;
        std::vector<std::string> names;
        for (const auto& [host, some] : by_host) {
            const bool is_whole = ranks_on_.contains(host) && some.size() == ranks_on_.at(host);
            const std::string who = members(some);
            if (host.empty()) {
                names.push_back(who);
            } else {
                names.push_back((is_long && is_whole) || who.empty() ? std::string(host)
                                                                     : fmt::format("{} ({})", host, who));
            }
        }
        return (is_long ? count_of(writers.size(), "rank") + " on " : "") + list_of(names, max_named_hosts);
    }

private:
    static std::string members(const std::vector<NcclWriter>& some) {
        const bool has_ranks = std::ranges::all_of(some, [](const NcclWriter& each) { return each.rank >= 0; });
        std::set<int> numbers;
        for (const NcclWriter& each : some) numbers.insert(has_ranks ? each.rank : each.pid);
        if (!has_ranks) numbers.erase(0);
        if (numbers.empty()) return "";
        return fmt::format("{}{} {}", has_ranks ? "rank" : "pid", numbers.size() == 1 ? "" : "s",
                           fold_ranges({numbers.begin(), numbers.end()}));
    }

    std::size_t total_;
    std::map<std::string_view, std::size_t> ranks_on_;
};

using RanksWithValue = std::pair<std::string, std::vector<NcclWriter>>;

/// The most common value comes first, and the unknown value last.
std::vector<RanksWithValue> ranks_by_value(const NcclLogSummary& summary, const NcclProperty& property) {
    std::map<std::string, std::vector<NcclWriter>> writers;
    for (const NcclRank& rank : summary.ranks)
        writers[property.value(rank)].push_back({rank.host, rank.rank, rank.pid});
    std::vector<RanksWithValue> values(writers.begin(), writers.end());
    std::ranges::stable_sort(values, std::greater{},
                             [](const RanksWithValue& each) { return each.first.empty() ? 0 : each.second.size(); });
    return values;
}

void describe_kind(std::vector<const NcclError*> errors, const RankNames& names, std::vector<std::string>& lines) {
    const NcclError& first = *errors.front();
    std::uint64_t count = 0;
    for (const NcclError* error : errors) count += error->count;
    lines.emplace_back();
    const CauseRole role = role_of(first.cause);
    const bool is_error = role != CauseRole::harmless;
    lines.push_back(fmt::format("{}{}: {}", is_error ? "Error" : "Not an error",
                                count > 1 ? fmt::format(" ({} like it)", count) : "", first.text));
    lines.push_back(fmt::format("  {}: {}", is_error ? "likely cause" : "meaning",
                                first.cause != nullptr ? first.cause->advice : "not known."));
    const FaultSite site = first.cause != nullptr ? first.cause->site : FaultSite::not_known;
    if (site == FaultSite::writer) lines.emplace_back("  at fault: the host that logged it, and not its peer.");
    if (site == FaultSite::connection && role != CauseRole::consequence)
        lines.emplace_back("  at fault: either end, or the path between them. The log cannot tell which.");

    // The peer that the most ranks name is the most likely to be faulty.
    std::ranges::stable_sort(errors, std::greater{}, [](const NcclError* error) { return error->writers.size(); });
    for (const NcclError* error : std::span(errors).first(std::min(errors.size(), max_shown_peers))) {
        std::string& line = lines.emplace_back("  on " + names.each_of({error->writers.begin(), error->writers.end()}));
        if (!error->peer.empty()) line += ", with peer " + error->peer;
        if (!error->peer_host.empty()) line += fmt::format(" ({})", error->peer_host);
    }
    if (errors.size() > max_shown_peers)
        lines.push_back("  and with " + count_of(errors.size() - max_shown_peers, "more peer"));
}

void describe_kinds(const std::vector<NcclError>& errors, const RankNames& names, std::vector<std::string>& lines) {
    std::vector<std::vector<const NcclError*>> kinds;
    std::map<std::string_view, std::size_t> index_of;
    for (const NcclError& error : errors) {
        const auto [entry, is_new] = index_of.emplace(error.kind, kinds.size());
        if (is_new) kinds.emplace_back();
        kinds[entry->second].push_back(&error);
    }
    for (const auto& kind : std::span(kinds).first(std::min(kinds.size(), max_shown_kinds)))
        describe_kind(kind, names, lines);
    if (kinds.size() > max_shown_kinds) {
        lines.insert(lines.end(), {"", fmt::format("--format json lists {} of error.",
                                                   count_of(kinds.size() - max_shown_kinds, "more kind"))});
    }
}

/// Leaves out a GPU that only a stray line names, in a process that created its communicators on another GPU.
std::vector<const NcclRank*> ranks_to_count(const NcclLogSummary& summary) {
    const auto has_any = [](const NcclRank& rank) {
        return !rank.communicators.empty() || rank.unfinished_communicators > 0;
    };
    std::set<std::pair<std::string_view, int>> creators;
    for (const NcclRank& rank : summary.ranks) {
        if (has_any(rank)) creators.emplace(rank.host, rank.pid);
    }
    std::vector<const NcclRank*> ranks;
    for (const NcclRank& rank : summary.ranks) {
        if (has_any(rank) || !creators.contains({rank.host, rank.pid})) ranks.push_back(&rank);
    }
    return ranks;
}

}  // namespace

std::string_view name_of(Nvls nvls) {
    constexpr std::string_view names[] = {"", "off", "available", "set up", "used"};
    return names[static_cast<int>(nvls)];
}

std::string describe_ranks_and_hosts(const NcclLogSummary& summary) {
    std::set<std::string> hosts;
    for (const NcclRank& rank : summary.ranks) hosts.insert(rank.host);
    if (hosts.empty()) return "No line names a host";
    return fmt::format("{} on {}: {}", count_of(summary.ranks.size(), "rank"), count_of(hosts.size(), "host"),
                       list_of({hosts.begin(), hosts.end()}, max_named_hosts));
}

NcclCells fold_by_property(const NcclLogSummary& summary) {
    const RankNames names(summary);
    NcclCells cells;
    for (const NcclProperty& property : nccl_properties) {
        const std::size_t first = cells.size();
        std::vector<RanksWithValue> values = ranks_by_value(summary, property);
        if (property.name == "version" && !summary.versions_without_host.empty()) {
            for (const std::string& version : summary.versions_without_host)
                cells.push_back({"", version, fmt::format("on {}", line_without_host)});
            if (values.size() == 1 && values[0].first.empty()) values.clear();
        }
        // The rarest values matter most, so the ones in the middle are hidden.
        const std::size_t hidden = values.size() > max_shown_values ? values.size() - max_shown_values + 1 : 0;
        for (std::size_t i = 0; i < values.size(); ++i) {
            const auto& [value, writers] = values[i];
            if (i == 1 && hidden > 0) cells.push_back({"", count_of(hidden, "other value"), "see --ranks"});
            if (i >= 1 && i <= hidden) continue;
            cells.push_back({"", value.empty() ? std::string(not_shown) : value, names.of(writers)});
        }
        if (cells.size() > first) cells[first][0] = property.name;
    }
    return cells;
}

NcclCells list_by_rank(const NcclLogSummary& summary) {
    const auto number = [](int value) { return value < 0 ? "-" : std::to_string(value); };
    NcclCells cells{{"host", "rank", "pid", "device"}};
    for (const NcclProperty& property : nccl_properties) cells[0].emplace_back(property.name);
    for (const NcclRank& rank : summary.ranks) {
        cells.push_back({rank.host, number(rank.rank), number(rank.pid), number(rank.device)});
        for (const NcclProperty& property : nccl_properties) {
            const std::string value = property.value(rank);
            cells.back().emplace_back(value.empty() ? not_shown : value);
        }
    }
    return cells;
}

std::vector<std::string> describe_logged_choices(const NcclLogSummary& summary) {
    if (summary.choices.empty()) return {};
    std::vector<std::string> lines{"NCCL's algorithm and protocol, by collective and size:"};
    const std::size_t shown = std::min(summary.choices.size(), max_shown_choices);
    for (std::size_t nth = 0; nth < shown; ++nth) {
        const LoggedChoice& each = summary.choices[nth];
        std::string_view collective = each.collective.empty() ? not_shown : std::string_view(each.collective);
        if (nth > 0 && summary.choices[nth - 1].collective == each.collective) collective = "";
        const ChoiceRange range{.names = {name_choice({each.algo, each.proto})},
                                .min_channels = each.min_channels,
                                .max_channels = each.max_channels};
        lines.push_back(fmt::format("{:15} {:22}  {} ({})", collective, describe_sizes(each.min_bytes, each.max_bytes),
                                    describe_choices(range), count_of(each.lines, "line")));
    }
    if (summary.choices.size() > shown)
        lines.push_back(fmt::format("--format json lists {}.", count_of(summary.choices.size() - shown, "more range")));
    if (summary.unlisted_choices > 0)
        lines.push_back(fmt::format("Not listed: {}.", count_of(summary.unlisted_choices, "further line")));
    return lines;
}

std::vector<Finding> judge_communicator_count(const NcclLogSummary& summary, int expected) {
    std::map<int, std::vector<NcclWriter>> by_count;
    std::vector<NcclWriter> unfinished;
    std::vector<NcclWriter> silent;
    std::size_t counted = 0;
    std::size_t largest = 0;
    for (const NcclRank* rank : ranks_to_count(summary)) {
        const NcclWriter writer{rank->host, rank->rank, rank->pid};
        (rank->shows_communicators ? by_count[rank->communicator_count()] : silent).push_back(writer);
        if (rank->communicator_count() == expected && rank->unfinished_communicators > 0) unfinished.push_back(writer);
        if (rank->shows_communicators) ++counted;
        for (const auto& [size, count] : rank->communicators) largest = std::max<std::size_t>(largest, size);
    }

    const RankNames names(summary);
    std::vector<Finding> findings;
    const auto add = [&](Verdict kind, const std::vector<NcclWriter>& who, std::string text) {
        const bool is_one_host =
            !who.empty() && std::ranges::count(who, who[0].host, &NcclWriter::host) == std::ssize(who);
        findings.push_back({kind, who.size() == 1 ? who[0].rank : -1, is_one_host ? who[0].host : "", std::move(text)});
    };
    for (const auto& [count, who] : by_count) {
        if (count == expected) continue;
        add(Verdict::error, who,
            fmt::format("{} created {}, but --expect-communicators is {}. Check the job's parallel layout. The count "
                        "includes the communicator of all ranks.",
                        names.each_of(who), count_of(count, "communicator"), expected));
    }
    if (!unfinished.empty()) {
        add(Verdict::incomplete, unfinished,
            fmt::format("{} began to create more than {}, and the logs end before the creation finished. Give the "
                        "complete logs, or check whether the job hung there.",
                        names.each_of(unfinished), count_of(expected, "communicator")));
    }
    if (!silent.empty() || summary.ranks.empty()) {
        add(Verdict::incomplete, silent,
            fmt::format("the communicators{} cannot be counted. Run the job with NCCL_DEBUG=INFO, and if "
                        "NCCL_DEBUG_SUBSYS is set, include INIT in it.",
                        silent.empty() ? "" : " of " + names.each_of(silent)));
    }
    if (counted + silent.size() < largest) {
        add(Verdict::incomplete, {},
            fmt::format("the logs show {} of a communicator's {} ranks. Give the logs of all ranks.",
                        counted + silent.size(), largest));
    }
    return findings;
}

std::vector<std::string> describe_errors(const NcclLogSummary& summary, bool says_none) {
    const RankNames names(summary);
    std::vector<std::string> lines;
    if (summary.errors.empty() && says_none) lines = {"", "The logs show no error."};
    describe_kinds(summary.errors, names, lines);
    if (summary.unlisted_errors > 0)
        lines.push_back(fmt::format("Not listed: {}.", count_of(summary.unlisted_errors, "further error")));
    describe_kinds(summary.harmless, names, lines);
    return lines;
}

}  // namespace rollcall
