#include "job_logs/dumps/group_table.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <functional>
#include <utility>

#include "core/text.hpp"

namespace rollcall::job_logs {
namespace {

/// From `[0, 2]`.
std::vector<int> parse_rank_list(std::string_view text) {
    constexpr std::size_t most_bytes_of_a_rank = 10;
    if (!text.starts_with('[') || !text.ends_with(']')) FieldReader::refuse(DumpKey::ranks);
    if (text.size() > most_dump_ranks * most_bytes_of_a_rank) refuse_past_limit(most_dump_ranks, "ranks");
    std::vector<int> ranks;
    const char* const end = text.data() + text.size() - 1;
    for (const char* at = text.data() + 1; at != end;) {
        if (!ranks.empty() && *at++ != ',') FieldReader::refuse(DumpKey::ranks);
        if (*at == ' ') ++at;
        const auto [rest, error] = std::from_chars(at, end, ranks.emplace_back());
        if (error != std::errc{}) FieldReader::refuse(DumpKey::ranks);
        at = rest;
    }
    return ranks;
}

bool are_distinct_ranks(std::vector<int> ranks) {
    if (!std::ranges::is_sorted(ranks)) std::ranges::sort(ranks);
    return ranks.empty() || (ranks.front() >= 0 && std::ranges::adjacent_find(ranks) == ranks.end());
}

}  // namespace

GroupTable::GroupTable(const FieldReader& reader, TreeValue pg_config) : reader_(reader) {
    const auto pairs = reader.items(pg_config, TreeValue::Kind::dict, DumpKey::pg_config);
    if (pairs.size() / 2 > most_dump_groups) refuse_past_limit(most_dump_groups, "groups");
    for (std::size_t at = 0; at < pairs.size(); at += 2) {
        const TreeValue config = pairs[at + 1];
        if (pairs[at].kind != TreeValue::Kind::text) {
            add_unnamed(reader.number(pairs[at], DumpKey::pg_config), members(config));
            continue;
        }
        const std::string name = reader.name(pairs[at], DumpKey::pg_config);
        if (name.empty()) continue;  // recorded before the group had its name
        DumpGroup& group = groups_[named(name)];
        if (config.kind != TreeValue::Kind::dict) {
            group.ranks = members(config);
            continue;
        }
        const DumpFields fields = reader.fields(config, DumpKey::pg_config);
        group.description = reader.name(fields[DumpKey::desc], DumpKey::desc);
        group.ranks = members(fields[DumpKey::ranks]);
    }
}

std::uint32_t GroupTable::named(const std::string& name) {
    const auto [found, is_new] = group_of_name_.try_emplace(name, groups_.size());
    if (!is_new) return found->second;
    if (groups_.size() == most_dump_groups) refuse_past_limit(most_dump_groups, "groups");
    groups_.push_back({.name = name});
    pg_ids_.push_back(-1);
    return found->second;
}

std::vector<int> GroupTable::members(TreeValue ranks) {
    std::vector<int> found;
    if (ranks.kind == TreeValue::Kind::text) {
        found = parse_rank_list(reader_.text(ranks, DumpKey::ranks));
    } else {
        for (const TreeValue rank : reader_.items(ranks, TreeValue::Kind::list, DumpKey::ranks))
            found.push_back(
                static_cast<int>(std::min<std::int64_t>(reader_.number(rank, DumpKey::ranks), most_dump_ranks)));
    }
    member_count_ += found.size();
    if (member_count_ > most_dump_members) refuse_past_limit(most_dump_members, "members in all of its groups");
    if (!found.empty() && std::ranges::max(found) >= most_dump_ranks) refuse_past_limit(most_dump_ranks, "ranks");
    if (!are_distinct_ranks(found)) FieldReader::refuse(DumpKey::ranks);
    return found;
}

/// Version 1.4 has only `pg_id`, which differs between ranks. So the name comes from the members, and from the order
/// in which groups with the same members were made.
void GroupTable::add_unnamed(std::int64_t pg_id, std::vector<int> ranks) {
    if (ranks.empty() && pg_id != 0) return;
    const std::size_t digest = std::hash<std::string>{}(fmt::format("{}", fmt::join(ranks, ",")));
    const std::string stem = fmt::format("{:016x}", digest);
    const std::uint32_t group = named(pg_id == 0 ? "0" : fmt::format("{}-{}", stem, ++unnamed_counts_[stem]));
    groups_[group].description = pg_id == 0 ? "default_pg" : "undefined";
    groups_[group].ranks = std::move(ranks);
    unnamed_groups_[pg_id] = group;
}

std::uint32_t GroupTable::group_of(const DumpFields& entry) {
    constexpr DumpKey key = DumpKey::process_group;
    const std::int64_t pg_id = reader_.number(entry, DumpKey::pg_id);
    if (!entry.has(key)) {
        if (const auto found = unnamed_groups_.find(pg_id); found != unnamed_groups_.end()) return found->second;
        throw BadDump(
            "does not say in which group each call was made, so it cannot be compared with other ranks' "
            "dumps. Use a newer PyTorch.");
    }
    const TreeValue value = entry[key];
    const auto names =
        value.kind == TreeValue::Kind::text ? std::span(&value, 1) : reader_.items(value, TreeValue::Kind::list, key);
    if (names.empty() || names[0].kind != TreeValue::Kind::text) FieldReader::refuse(key);
    const auto [known, is_new] = group_of_text_.try_emplace(names[0].index);
    if (is_new) {
        known->second = named(reader_.name(names[0], key));
        std::string& description = groups_[known->second].description;
        if (description.empty() && names.size() > 1) description = reader_.name(names[1], key);
    }
    pg_ids_[known->second] = pg_id;
    return known->second;
}

/// Only an entry ties a `pg_id` to a name. But PyTorch counts both up as it makes groups, and a group that has a
/// status is also in `pg_config`. So between two known groups, as many ids as names pair up in order.
void GroupTable::infer_pg_ids(const std::vector<std::int64_t>& all_ids) {
    // The default group lists its ranks only if its pg_id is 0.
    const auto world = group_of_name_.find("0");
    if (world != group_of_name_.end() && pg_ids_[world->second] < 0 && std::ranges::count(pg_ids_, 0) == 0) {
        const DumpGroup& group = groups_[world->second];
        if (group.description == "default_pg" && !group.ranks.empty()) pg_ids_[world->second] = 0;
    }
    std::map<std::int64_t, std::uint32_t> in_order;
    for (const auto& [name, group] : group_of_name_) {
        const auto number = to_number<std::int64_t>(name);
        if (!number || !in_order.emplace(*number, group).second) return;  // a hash has no order
    }
    std::vector<std::int64_t> inferred = pg_ids_;
    std::vector<std::uint32_t> unknown;
    auto next = all_ids.begin();
    const auto pair_up_to = [&](auto end) {
        if (end - next == std::ssize(unknown)) {
            for (const std::uint32_t group : unknown) inferred[group] = *next++;
        }
        unknown.clear();
    };
    std::int64_t previous = -1;
    for (const auto& [number, group] : in_order) {
        if (pg_ids_[group] < 0) {
            unknown.push_back(group);
            continue;
        }
        if (pg_ids_[group] <= previous) return;
        previous = pg_ids_[group];
        pair_up_to(std::ranges::lower_bound(all_ids, previous));
        next = std::ranges::upper_bound(all_ids, previous);
    }
    pair_up_to(all_ids.end());
    pg_ids_ = std::move(inferred);
}

std::vector<DumpGroup> GroupTable::with_status(TreeValue pg_status) && {
    const auto pairs = reader_.items(pg_status, TreeValue::Kind::dict, DumpKey::pg_status);
    if (pairs.size() / 2 > most_dump_groups) refuse_past_limit(most_dump_groups, "groups");
    std::map<std::int64_t, TreeValue> status_of_id;
    for (std::size_t at = 0; at < pairs.size(); at += 2)
        status_of_id[reader_.number(pairs[at], DumpKey::pg_status)] = pairs[at + 1];
    status_of_id.erase(-1);
    std::vector<std::int64_t> all_ids;
    all_ids.reserve(status_of_id.size());
    for (const auto& [id, status] : status_of_id) all_ids.push_back(id);
    infer_pg_ids(all_ids);

    for (std::size_t group = 0; group < groups_.size(); ++group) {
        const auto found = status_of_id.extract(pg_ids_[group]);
        if (!found) continue;
        const DumpFields status = reader_.fields(found.mapped(), DumpKey::pg_status);
        groups_[group].last_enqueued = reader_.number(status, DumpKey::last_enqueued_collective);
        groups_[group].last_started = reader_.number(status, DumpKey::last_started_collective);
        groups_[group].last_completed = reader_.number(status, DumpKey::last_completed_collective);
    }
    return std::move(groups_);
}

}  // namespace rollcall::job_logs
