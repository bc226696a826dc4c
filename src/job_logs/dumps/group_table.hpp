#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "job_logs/dumps/dump_fields.hpp"
#include "job_logs/dumps/rank_dump.hpp"

namespace rollcall::job_logs {

/// Joins what `pg_config`, the entries and `pg_status` say about a dump's groups. Throws BadDump.
class GroupTable {
public:
    GroupTable(const FieldReader& reader, TreeValue pg_config);

    /// The index of an entry's group, which is added if `pg_config` lacks it. Entries must come oldest first.
    std::uint32_t group_of(const DumpFields& entry);

    const DumpGroup& operator[](std::uint32_t group) const { return groups_[group]; }
    /// As in the group's latest entry, or -1.
    std::int64_t pg_id(std::uint32_t group) const { return pg_ids_[group]; }

    std::vector<DumpGroup> with_status(TreeValue pg_status) &&;

private:
    std::uint32_t named(const std::string& name);
    std::vector<int> members(TreeValue ranks);
    void add_unnamed(std::int64_t pg_id, std::vector<int> ranks);
    void infer_pg_ids(const std::vector<std::int64_t>& all_ids);

    const FieldReader& reader_;
    std::vector<DumpGroup> groups_;
    std::vector<std::int64_t> pg_ids_;
    std::map<std::string, std::uint32_t> group_of_name_;
    std::map<std::uint32_t, std::uint32_t> group_of_text_;
    std::map<std::int64_t, std::uint32_t> unnamed_groups_;
    std::map<std::string, int> unnamed_counts_;
    std::size_t member_count_ = 0;
};

}  // namespace rollcall::job_logs
