#pragma once

#include <cstdint>
#include <deque>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "job_logs/dumps/dump_limits.hpp"

namespace rollcall::job_logs {

/// A handle to a value in a ValueTree.
struct TreeValue {
    /// A Boolean is a number, and a tuple is a list. `other` is what no reader needs, such as a fraction.
    enum class Kind : std::uint32_t { none, other, small_number, large_number, text, list, dict };

    Kind kind = Kind::none;
    std::uint32_t index = 0;  ///< into the table for its kind; a small number is the index itself

    bool is_container() const { return kind >= Kind::list; }
};

/// The values of a pickle or of JSON. They lie in a few arrays, because a large job's dumps hold billions of them.
/// It cannot hold a cycle, and throws BadDump when it would pass a limit.
class ValueTree {
public:
    /// Makes room for what a file of this size usually holds.
    explicit ValueTree(std::size_t file_bytes);

    TreeValue add_number(std::int64_t value) {
        if (value == static_cast<std::int32_t>(value))
            return {TreeValue::Kind::small_number, static_cast<std::uint32_t>(value)};
        numbers_.push_back(value);
        return {TreeValue::Kind::large_number, static_cast<std::uint32_t>(numbers_.size() - 1)};
    }
    /// A whole number is kept as one, since tools such as jq save large ones as floating point.
    TreeValue add_real(double value);
    /// `text` must outlive the tree.
    TreeValue add_text(std::string_view text);
    TreeValue add_copy_of_text(std::string_view text) { return add_text(copies_.emplace_back(text)); }
    TreeValue add_container(TreeValue::Kind kind);
    /// A dictionary's items are its keys and values in turn.
    void append(TreeValue container, std::span<const TreeValue> items);

    std::int64_t number(TreeValue value) const {
        return value.kind == TreeValue::Kind::small_number ? static_cast<std::int32_t>(value.index)
                                                           : numbers_[value.index];
    }
    std::string_view text(TreeValue value) const { return texts_[value.index]; }
    std::size_t text_count() const { return texts_.size(); }
    std::span<const TreeValue> items(TreeValue container) const {
        const Container& found = containers_[container.index];
        return {items_.data() + found.first, found.size};
    }

    TreeValue root;

private:
    struct Container {
        std::uint32_t first = 0;
        std::uint32_t size = 0;
        std::uint32_t capacity = 0;
        std::uint32_t expanded_size = 0;
        std::uint8_t depth = 1;
        bool is_inside_another = false;  ///< then it may not grow, which rules out cycles
    };

    std::vector<std::int64_t> numbers_;
    std::vector<std::string_view> texts_;
    std::deque<std::string> copies_;
    std::vector<Container> containers_;
    std::vector<TreeValue> items_;
};

}  // namespace rollcall::job_logs
