#include "job_logs/dumps/read_dump.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <initializer_list>
#include <optional>
#include <utility>

#include "core/errors.hpp"
#include "core/text.hpp"
#include "job_logs/dumps/dump_fields.hpp"
#include "job_logs/dumps/file_rank.hpp"
#include "job_logs/dumps/interpret_dump.hpp"
#include "job_logs/dumps/parse_json.hpp"
#include "job_logs/dumps/parse_pickle.hpp"

namespace rollcall::job_logs {
namespace {

std::string all_bytes_of_dump(std::string_view start, std::istream& rest) {
    std::string bytes(start);
    std::array<char, 16384> block;
    while (const std::streamsize count = rest.rdbuf()->sgetn(block.data(), block.size())) {
        if (bytes.size() + count > largest_dump_bytes) refuse_past_limit(largest_dump_bytes >> 20, "MiB");
        bytes.append(block.data(), count);
    }
    return bytes;
}

/// The ranks that are in every group that lists its members, in order. Nothing if no group does.
std::optional<std::vector<int>> common_members(const std::vector<DumpGroup>& groups) {
    std::optional<std::vector<int>> common;
    for (const DumpGroup& group : groups) {
        if (group.ranks.empty()) continue;
        std::vector<int> members = group.ranks;
        std::ranges::sort(members);
        if (common) std::erase_if(members, [&](int rank) { return !std::ranges::binary_search(*common, rank); });
        common = std::move(members);
    }
    return common;
}

/// A dump lists only groups that its rank is in. That confirms the number in the name, or replaces it.
int rank_of_dump(const RankDump& dump) {
    const std::optional<int> named = rank_in_file_name(dump.file);
    const auto has_named_rank = [&](const DumpGroup& group) {
        return group.ranks.empty() || std::ranges::find(group.ranks, *named) != group.ranks.end();
    };
    if (named && std::ranges::all_of(dump.groups, has_named_rank)) return *named;
    const auto common = common_members(dump.groups);
    if (common && common->size() == 1) return common->front();
    const std::string problem =
        named ? fmt::format("is named as the dump of rank {}, but lists a group that rank {} is not in", *named, *named)
              : "is a Flight Recorder dump, but neither its name nor its groups tell its rank";
    const std::string choices =
        common && !common->empty() ? fmt::format(" Its groups allow the ranks {}.", fold_ranges(*common)) : "";
    throw BadDump(fmt::format("{}. Name it rank_N, where N is its rank in the job.{}", problem, choices));
}

}  // namespace

bool looks_like_dump(std::string_view start) {
    if (is_pickle(start)) return true;
    const std::string text = as_valid_utf8(std::string(start.substr(0, dump_start_bytes)));
    const std::string_view object = trim(text);
    if (!object.starts_with('{')) return false;
    const std::string_view members = trim(object.substr(1));
    const auto starts_with_key = [&](std::initializer_list<std::string_view> keys) {
        return std::ranges::any_of(keys, [&](auto key) { return members.starts_with(fmt::format(R"("{}")", key)); });
    };
    const auto has_key = [&](std::initializer_list<std::string_view> keys) {
        return std::ranges::any_of(
            keys, [&](auto key) { return text.find(fmt::format(R"("{}")", key)) != std::string::npos; });
    };
    // The JSON of NCCL's RAS and of nccl-tests also starts with a version, and a Kineto trace also has a `pg_config`.
    return starts_with_key({"comm_lib_version", "nccl_comm_state", "pg_config", "pg_status"}) ||
           (starts_with_key({"entries", "nccl_version", "version"}) &&
            has_key({"pg_config", "pg_status", "collective_seq_id", "profiling_name", "frames"}));
}

RankDump read_dump(std::istream& rest, const std::string& file, std::string_view start) {
    try {
        const std::string bytes = all_bytes_of_dump(start, rest);
        if (bytes.size() < 2) refuse_cut_off(bytes.size());
        RankDump dump = interpret_dump(is_pickle(bytes) ? parse_pickle(bytes) : parse_json(as_valid_utf8(bytes)));
        dump.file = file;
        dump.rank = rank_of_dump(dump);
        return dump;
    } catch (const BadDump& problem) {
        throw UsageError(fmt::format("{} {}", file, problem.what()));
    }
}

}  // namespace rollcall::job_logs
