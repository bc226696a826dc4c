#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "job_logs/steps/torch_records.hpp"

namespace rollcall::job_logs::steps {
namespace {

/// Returns the group's index in the record, or -1 if its members are not known.
int add_dump_group(RankRecord& record, const DumpGroup& group) {
    RecordedGroup added{.description = group.description, .size = static_cast<int>(group.ranks.size())};
    if (group.description == "default_pg" || (group.name == "0" && group.ranks.empty())) {
        added.own_member = record.rank;
    } else {
        const auto own = std::ranges::find(group.ranks, record.rank);
        if (own == group.ranks.end()) {
            record.remarks.insert("Calls are left out in groups for which a dump does not list its own rank.");
            return -1;
        }
        added.members = group.ranks;
        added.own_member = static_cast<int>(own - group.ranks.begin());
    }
    record.groups.push_back(std::move(added));
    return static_cast<int>(record.groups.size()) - 1;
}

void remark_on_earlier_groups(RankRecord& record, const RankDump& dump, const std::vector<bool>& has_entries) {
    for (std::size_t index = 0; index < dump.groups.size(); ++index) {
        const DumpGroup& group = dump.groups[index];
        if (has_entries[index] || group.last_enqueued <= 0 || group.ranks.size() == 1) continue;
        record.remarks.insert(fmt::format(
            "A group described as {} made calls only before the oldest entry of a dump. If the job calls it "
            "in every step, this is only part of a step: record again with a larger TORCH_FR_BUFFER_SIZE.",
            quoted_name(group.description)));
    }
}

}  // namespace

RankRecord record_of_dump(const RankDump& dump) {
    RankRecord record{.rank = dump.rank, .world_size = dump.rank + 1};
    record.begins_with_job = !dump.entries.empty() && dump.entries.front().record_id == 0;
    for (const DumpGroup& group : dump.groups)
        if (!group.ranks.empty())
            record.world_size = std::max(record.world_size - 1, std::ranges::max(group.ranks)) + 1;

    std::vector<bool> has_entries(dump.groups.size());
    for (const DumpEntry& entry : dump.entries) has_entries[entry.group] = true;
    std::vector<int> indexes(dump.groups.size(), -1);
    for (std::size_t index = 0; index < indexes.size(); ++index)
        if (has_entries[index]) indexes[index] = add_dump_group(record, dump.groups[index]);
    if (!record.begins_with_job) remark_on_earlier_groups(record, dump, has_entries);

    // Where each shape first came in `calls`, or -1 if it is left out.
    std::map<std::pair<std::uint32_t, std::uint32_t>, std::ptrdiff_t> first_calls;
    const DumpEntry* open_batch = nullptr;
    for (const DumpEntry& entry : dump.entries) {
        const CallShape& shape = dump.shapes[entry.shape];
        const int group = indexes[entry.group];
        // This entry follows the calls of a batch, and has no tensors of its own.
        if (shape.name == "coalesced") {
            if (&entry != dump.entries.data() && (open_batch == nullptr || open_batch->group != entry.group))
                record.remarks.insert("Coalesced calls are left out where the dump has no sizes for them.");
            open_batch = nullptr;
            continue;
        }
        open_batch = &entry;
        const auto [first, is_new] = first_calls.try_emplace({entry.group, entry.shape}, -1);
        if (!is_new) {
            if (first->second >= 0) record.calls.push_back(record.calls[first->second]);
        } else if (shape.backend == "gloo") {
            record.remarks.insert("Calls through gloo are left out, as they do not use the GPUs.");
        } else if (group >= 0) {
            const std::string& type = shape.input_type.empty() ? shape.output_type : shape.input_type;
            if (add_torch_call(record, group, {shape.name, type, shape.input_count, shape.output_count, shape.peer}))
                first->second = std::ssize(record.calls) - 1;
        }
    }
    return record;
}

}  // namespace rollcall::job_logs::steps
