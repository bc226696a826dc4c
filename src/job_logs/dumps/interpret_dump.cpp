#include "job_logs/dumps/interpret_dump.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <utility>

#include "core/text.hpp"
#include "job_logs/dumps/dump_fields.hpp"
#include "job_logs/dumps/group_table.hpp"

namespace rollcall::job_logs {
namespace {

/// From `nccl:all_reduce`, `nccl:send 1->2` or `nccl:recv 3<-0`.
CallShape shape_named(std::string_view name) {
    CallShape shape;
    if (const std::size_t colon = name.find(':'); colon != std::string_view::npos) {
        shape.backend = name.substr(0, colon);
        name.remove_prefix(colon + 1);
    }
    const std::size_t space = name.find(' ');
    const std::size_t arrow = std::min(name.find("->", space), name.find("<-", space));
    if (arrow != std::string_view::npos) {
        shape.peer = std::max(to_number<int>(name.substr(arrow + 2)).value_or(-1), -1);
        name = name.substr(0, space);
    }
    shape.name = name;
    return shape;
}

class EntryReader {
public:
    EntryReader(const FieldReader& reader, GroupTable& groups) : reader_(reader), groups_(groups) {}

    DumpEntry read(const DumpFields& fields) {
        const auto time = [&](DumpKey key) {
            const std::int64_t ns = reader_.number(fields, key);
            return ns == 0 ? -1 : ns;  // JSON has 0 where a pickle has None
        };
        // Before version 2, one sequence numbered the collectives, the sends and the receives.
        const DumpKey sequence = fields.has(DumpKey::seq_id) ? DumpKey::seq_id : DumpKey::collective_seq_id;
        if (!fields.has(sequence)) FieldReader::refuse(sequence);
        DumpEntry entry{.group = groups_.group_of(fields),
                        .shape = shape_of(fields),
                        .record_id = reader_.number(fields, DumpKey::record_id),
                        .collective_seq_id = reader_.number(fields, sequence),
                        .p2p_seq_id = reader_.number(fields, DumpKey::p2p_seq_id),
                        .op_id = reader_.number(fields, DumpKey::op_id),
                        .is_p2p = reader_.number(fields, DumpKey::is_p2p) > 0,
                        .is_retired = reader_.number(fields, DumpKey::retired) > 0,
                        .state = state_of(fields),
                        .timeout_ms = reader_.number(fields, DumpKey::timeout_ms),
                        .created_ns = time(DumpKey::time_created_ns),
                        .started_ns = time(DumpKey::time_discovered_started_ns),
                        .completed_ns = time(DumpKey::time_discovered_completed_ns)};
        const CallShape& shape = shapes_[entry.shape];
        if (!fields.has(DumpKey::is_p2p)) entry.is_p2p = shape.name == "send" || shape.name == "recv";
        const std::vector<int>& members = groups_[entry.group].ranks;
        if (!members.empty() && shape.peer >= std::ssize(members)) FieldReader::refuse(DumpKey::profiling_name);
        return entry;
    }

    std::vector<CallShape> shapes() && { return std::move(shapes_); }

private:
    using Kind = TreeValue::Kind;

    CallState state_of(const DumpFields& fields) const {
        const std::string_view state = reader_.text(fields[DumpKey::state], DumpKey::state);
        if (state == "completed") return CallState::completed;
        if (state == "started") return CallState::started;
        if (state != "scheduled") FieldReader::refuse(DumpKey::state);
        return CallState::scheduled;
    }

    std::int64_t element_count(const DumpFields& fields, DumpKey key) const {
        constexpr std::int64_t most_elements = std::int64_t{1} << 56;
        std::int64_t total = 0;
        for (const TreeValue tensor : reader_.items(fields[key], Kind::list, key)) {
            std::int64_t count = 1;
            for (const TreeValue extent : reader_.items(tensor, Kind::list, key)) {
                if (__builtin_mul_overflow(count, reader_.number(extent, key), &count) || count < 0)
                    FieldReader::refuse(key);
            }
            if (count > most_elements - total) FieldReader::refuse(key);
            total += count;
        }
        return total;
    }

    TreeValue first_type(const DumpFields& fields, DumpKey key) const {
        const auto types = reader_.items(fields[key], Kind::list, key);
        if (types.empty()) return {};
        if (types[0].kind != Kind::text) FieldReader::refuse(key);
        return types[0];
    }

    std::uint32_t shape_of(const DumpFields& fields) {
        const TreeValue name = fields[DumpKey::profiling_name];
        if (name.kind != Kind::text) FieldReader::refuse(DumpKey::profiling_name);
        const TreeValue input_type = first_type(fields, DumpKey::input_dtypes);
        const TreeValue output_type = first_type(fields, DumpKey::output_dtypes);
        const std::int64_t input_count = element_count(fields, DumpKey::input_sizes);
        const std::int64_t output_count = element_count(fields, DumpKey::output_sizes);
        const auto id = [](TreeValue text) { return text.kind == Kind::text ? std::int64_t{text.index} : -1; };
        const auto [known, is_new] =
            shape_of_values_.try_emplace({id(name), input_count, output_count, id(input_type), id(output_type)});
        if (!is_new) return known->second;

        CallShape shape = shape_named(reader_.name(name, DumpKey::profiling_name));
        shape.input_count = input_count;
        shape.output_count = output_count;
        shape.input_type = reader_.name(input_type, DumpKey::input_dtypes);
        shape.output_type = reader_.name(output_type, DumpKey::output_dtypes);
        // Python's pickler may write the same string several times.
        const auto [same, is_first] = index_of_shape_.try_emplace(shape, shapes_.size());
        if (is_first) shapes_.push_back(std::move(shape));
        return known->second = same->second;
    }

    const FieldReader& reader_;
    GroupTable& groups_;
    std::vector<CallShape> shapes_;
    std::map<CallShape, std::uint32_t> index_of_shape_;
    std::map<std::array<std::int64_t, 5>, std::uint32_t> shape_of_values_;
};

}  // namespace

RankDump interpret_dump(const ValueTree& tree) {
    const FieldReader reader(tree);
    const DumpFields top =
        tree.root.kind == TreeValue::Kind::dict ? reader.fields(tree.root, DumpKey::entries) : DumpFields{};
    if (!top.has(DumpKey::entries) && !top.has(DumpKey::pg_config))
        throw BadDump("is not a Flight Recorder dump: it has neither `entries` nor `pg_config`.");
    const auto entries = reader.items(top[DumpKey::entries], TreeValue::Kind::list, DumpKey::entries);
    if (entries.size() > most_dump_entries) refuse_past_limit(most_dump_entries, "entries");

    GroupTable groups(reader, top[DumpKey::pg_config]);
    EntryReader entry_reader(reader, groups);
    RankDump dump;
    std::vector<std::int64_t> pg_ids;
    dump.entries.reserve(entries.size());
    pg_ids.reserve(entries.size());
    for (const TreeValue entry : entries) {
        dump.entries.push_back(entry_reader.read(reader.fields(entry, DumpKey::entries)));
        pg_ids.push_back(groups.pg_id(dump.entries.back().group));
    }

    // A job that destroys its groups and starts again reuses their names with new pg_ids, and counts its calls anew.
    std::size_t kept = 0;
    for (std::size_t nth = 0; nth < pg_ids.size(); ++nth) {
        if (pg_ids[nth] == groups.pg_id(dump.entries[nth].group)) dump.entries[kept++] = dump.entries[nth];
    }
    dump.entries.resize(kept);
    dump.shapes = std::move(entry_reader).shapes();
    dump.groups = std::move(groups).with_status(top[DumpKey::pg_status]);
    return dump;
}

}  // namespace rollcall::job_logs
