#include "job_logs/dumps/dump_fields.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <sstream>
#include <utility>

#include "core/text.hpp"
#include "system/lines.hpp"

namespace rollcall::job_logs {
namespace {

constexpr auto dump_key_names = std::to_array<std::string_view>({"entries",
                                                                 "pg_config",
                                                                 "pg_status",
                                                                 "desc",
                                                                 "ranks",
                                                                 "last_enqueued_collective",
                                                                 "last_started_collective",
                                                                 "last_completed_collective",
                                                                 "record_id",
                                                                 "pg_id",
                                                                 "process_group",
                                                                 "collective_seq_id",
                                                                 "p2p_seq_id",
                                                                 "seq_id",
                                                                 "op_id",
                                                                 "is_p2p",
                                                                 "profiling_name",
                                                                 "input_sizes",
                                                                 "input_dtypes",
                                                                 "output_sizes",
                                                                 "output_dtypes",
                                                                 "state",
                                                                 "retired",
                                                                 "timeout_ms",
                                                                 "time_created_ns",
                                                                 "time_discovered_started_ns",
                                                                 "time_discovered_completed_ns"});
static_assert(dump_key_names.size() == static_cast<std::size_t>(DumpKey::unused));

/// It leaves room to add two numbers. As a time, it is in the year 2116.
constexpr std::int64_t dump_number_bound = std::int64_t{1} << 62;

}  // namespace

FieldReader::FieldReader(const ValueTree& tree) : tree_(tree), key_of_text_(tree.text_count()) {
    for (std::uint32_t index = 0; index < key_of_text_.size(); ++index) {
        const std::string_view text = tree.text({TreeValue::Kind::text, index});
        key_of_text_[index] = static_cast<DumpKey>(std::ranges::find(dump_key_names, text) - dump_key_names.begin());
    }
}

DumpFields FieldReader::fields(TreeValue dict, DumpKey key) const {
    DumpFields found;
    const auto pairs = items(dict, TreeValue::Kind::dict, key);
    for (std::size_t at = 0; at < pairs.size(); at += 2) {
        if (pairs[at].kind == TreeValue::Kind::text)
            found.values[static_cast<std::size_t>(key_of_text_[pairs[at].index])] = pairs[at + 1];
    }
    return found;
}

std::int64_t FieldReader::any_number(TreeValue value, DumpKey key) const {
    constexpr std::size_t most_digits = 20;
    std::int64_t number = dump_number_bound;
    if (value.kind == TreeValue::Kind::none) return -1;
    if (value.kind == TreeValue::Kind::small_number || value.kind == TreeValue::Kind::large_number) {
        number = tree_.number(value);
    } else if (const std::string_view digits = text(value, key); digits.size() <= most_digits) {
        number = to_number<std::int64_t>(digits).value_or(dump_number_bound);
    }
    if (number >= dump_number_bound) refuse(key);
    return std::max<std::int64_t>(number, -1);
}

std::string FieldReader::name(TreeValue value, DumpKey key) const {
    if (value.kind == TreeValue::Kind::none) return {};
    const std::string_view bytes = text(value, key);
    if (bytes.size() > longest_dump_name_bytes) refuse_past_limit(longest_dump_name_bytes, "bytes in a name");
    const bool is_ascii = std::ranges::all_of(bytes, [](unsigned char c) { return c < 0x80; });
    return is_ascii ? std::string(bytes) : as_valid_utf8(std::string(bytes));
}

void FieldReader::refuse(DumpKey key) {
    throw BadDump(fmt::format("is damaged, or is from an unknown version of PyTorch: its `{}` is missing or not valid.",
                              dump_key_names.at(static_cast<std::size_t>(key))));
}

std::string as_valid_utf8(std::string bytes) {
    std::istringstream stream(std::move(bytes));
    std::ostringstream text;
    LineReader reader(stream);
    text << &reader.text();
    return std::move(text).str();
}

}  // namespace rollcall::job_logs
