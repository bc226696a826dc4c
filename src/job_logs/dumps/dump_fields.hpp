#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "job_logs/dumps/value_tree.hpp"

namespace rollcall::job_logs {

/// The keys that are read, as PyTorch spells them.
enum class DumpKey : std::uint8_t {
    entries,
    pg_config,
    pg_status,
    desc,
    ranks,
    last_enqueued_collective,
    last_started_collective,
    last_completed_collective,
    record_id,
    pg_id,
    process_group,
    collective_seq_id,
    p2p_seq_id,
    seq_id,
    op_id,
    is_p2p,
    profiling_name,
    input_sizes,
    input_dtypes,
    output_sizes,
    output_dtypes,
    state,
    retired,
    timeout_ms,
    time_created_ns,
    time_discovered_started_ns,
    time_discovered_completed_ns,
    unused
};

/// The values of one dictionary. A missing one is `none`.
struct DumpFields {
    std::array<TreeValue, static_cast<std::size_t>(DumpKey::unused) + 1> values;

    TreeValue operator[](DumpKey key) const { return values[static_cast<std::size_t>(key)]; }
    bool has(DumpKey key) const { return (*this)[key].kind != TreeValue::Kind::none; }
};

/// Gives a tree's values as the types that a dump has. Otherwise it throws BadDump, which names `key`.
class FieldReader {
public:
    explicit FieldReader(const ValueTree& tree);

    DumpFields fields(TreeValue dict, DumpKey key) const;

    /// Empty for `none`.
    std::span<const TreeValue> items(TreeValue value, TreeValue::Kind kind, DumpKey key) const {
        if (value.kind == kind) return tree_.items(value);
        if (value.kind != TreeValue::Kind::none) refuse(key);
        return {};
    }

    /// Also from a string, which JSON has in `pg_status`. It is -1 for `none` and for any negative number.
    std::int64_t number(TreeValue value, DumpKey key) const {
        const bool is_usual = value.kind == TreeValue::Kind::small_number && tree_.number(value) >= 0;
        return is_usual ? value.index : any_number(value, key);
    }
    std::int64_t number(const DumpFields& fields, DumpKey key) const { return number(fields[key], key); }

    std::string_view text(TreeValue value, DumpKey key) const {
        if (value.kind != TreeValue::Kind::text) refuse(key);
        return tree_.text(value);
    }

    /// Short, valid UTF-8. It is empty for `none`.
    std::string name(TreeValue value, DumpKey key) const;

    [[noreturn]] static void refuse(DumpKey key);

private:
    std::int64_t any_number(TreeValue value, DumpKey key) const;

    const ValueTree& tree_;
    std::vector<DumpKey> key_of_text_;
};

/// From UTF-8 or UTF-16, with or without a byte-order mark.
std::string as_valid_utf8(std::string bytes);

}  // namespace rollcall::job_logs
