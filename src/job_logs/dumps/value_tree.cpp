#include "job_logs/dumps/value_tree.hpp"

#include <algorithm>
#include <cmath>

namespace rollcall::job_logs {

ValueTree::ValueTree(std::size_t file_bytes) {
    items_.reserve(std::min(file_bytes / 2, most_dump_values));
    containers_.reserve(std::min(file_bytes / 16, most_dump_values));
}

TreeValue ValueTree::add_real(double value) {
    if (std::abs(value) < 0x1p63 && value == std::trunc(value)) return add_number(static_cast<std::int64_t>(value));
    return {TreeValue::Kind::other};
}

TreeValue ValueTree::add_text(std::string_view text) {
    texts_.push_back(text);
    return {TreeValue::Kind::text, static_cast<std::uint32_t>(texts_.size() - 1)};
}

TreeValue ValueTree::add_container(TreeValue::Kind kind) {
    containers_.emplace_back();
    return {kind, static_cast<std::uint32_t>(containers_.size() - 1)};
}

void ValueTree::append(TreeValue container, std::span<const TreeValue> items) {
    Container& outer = containers_[container.index];
    std::size_t expanded_size = outer.expanded_size + items.size();
    for (const TreeValue item : items) {
        if (!item.is_container()) continue;
        Container& inner = containers_[item.index];
        inner.is_inside_another = true;
        expanded_size += inner.expanded_size;
        if (inner.depth >= outer.depth) outer.depth = static_cast<std::uint8_t>(inner.depth + 1);
    }
    if (outer.is_inside_another)
        throw BadDump("is not a Flight Recorder dump: it has a list or a dictionary that contains itself.");
    if (outer.depth > deepest_dump_nesting) refuse_past_limit(deepest_dump_nesting, "levels of nesting");
    if (expanded_size > most_expanded_dump_values)
        refuse_past_limit(most_expanded_dump_values, "values when its shared parts are expanded");
    outer.expanded_size = static_cast<std::uint32_t>(expanded_size);

    const auto end = static_cast<std::uint32_t>(items_.size());
    const auto size = static_cast<std::uint32_t>(outer.size + items.size());
    if (outer.size == 0) {
        items_.insert(items_.end(), items.begin(), items.end());
        outer.first = end;
        outer.capacity = size;
    } else {
        // Python's pickler appends in batches, and other containers' items come between them.
        if (size > outer.capacity) {
            outer.capacity = 2 * size;
            items_.resize(std::size_t{end} + outer.capacity);
            std::copy_n(items_.begin() + outer.first, outer.size, items_.begin() + end);
            outer.first = end;
        }
        std::ranges::copy(items, items_.begin() + outer.first + outer.size);
    }
    outer.size = size;
}

}  // namespace rollcall::job_logs
