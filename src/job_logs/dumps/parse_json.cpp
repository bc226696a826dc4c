#include "job_logs/dumps/parse_json.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <unordered_map>
#include <utility>

namespace rollcall::job_logs {
namespace {

/// Receives the events of nlohmann's SAX parser.
class JsonTreeBuilder {
public:
    explicit JsonTreeBuilder(std::string_view text) : text_(text), tree_(text.size() / 4) {}

    bool null() { return push({}); }
    bool boolean(bool value) { return number_integer(value ? 1 : 0); }
    bool number_integer(std::int64_t value) { return push(tree_.add_number(value)); }
    bool number_unsigned(std::uint64_t value) {
        return std::in_range<std::int64_t>(value) ? number_integer(static_cast<std::int64_t>(value))
                                                  : push({Kind::other});
    }
    bool number_float(double value, const std::string& /*text*/) { return push(tree_.add_real(value)); }
    bool binary(const nlohmann::json::binary_t& /*bytes*/) { return push({Kind::other}); }
    bool key(const std::string& text) { return string(text); }
    bool string(const std::string& text) {
        if (const auto known = known_texts_.find(text); known != known_texts_.end()) return push(known->second);
        const TreeValue value = tree_.add_copy_of_text(text);
        known_texts_.emplace(tree_.text(value), value);
        return push(value);
    }
    bool start_object(std::size_t /*size*/) { return open(Kind::dict); }
    bool start_array(std::size_t /*size*/) { return open(Kind::list); }
    bool end_object() { return end_array(); }
    bool end_array() {
        tree_.append(stack_[starts_.back() - 1], std::span(stack_).subspan(starts_.back()));
        stack_.resize(starts_.back());
        starts_.pop_back();
        return true;
    }
    [[noreturn]] bool parse_error(std::size_t position, const std::string& /*token*/, const std::exception& /*error*/) {
        if (starts_.empty() && !stack_.empty())
            throw BadDump("has more text after the end of its JSON. Give each rank's dump as a file of its own.");
        if (position > text_.size()) refuse_cut_off(text_.size());
        const std::string_view before = text_.substr(0, position - 1);
        throw BadDump(fmt::format("is damaged: it is not valid JSON at line {}, column {}.",
                                  std::ranges::count(before, '\n') + 1, before.size() - before.rfind('\n')));
    }

    ValueTree finish() && {
        tree_.root = stack_.front();
        return std::move(tree_);
    }

private:
    using Kind = TreeValue::Kind;

    bool push(TreeValue value) {
        if (++values_ > most_dump_values) refuse_past_limit(most_dump_values, "values");
        stack_.push_back(value);
        return true;
    }

    bool open(Kind kind) {
        if (starts_.size() == deepest_dump_nesting) refuse_past_limit(deepest_dump_nesting, "levels of nesting");
        starts_.push_back(stack_.size() + 1);
        return push(tree_.add_container(kind));
    }

    std::string_view text_;
    std::size_t values_ = 0;
    ValueTree tree_;
    std::vector<TreeValue> stack_;
    std::vector<std::size_t> starts_;
    std::unordered_map<std::string_view, TreeValue> known_texts_;
};

}  // namespace

ValueTree parse_json(std::string_view text) {
    JsonTreeBuilder builder(text);
    nlohmann::json::sax_parse(text.data(), text.data() + text.size(), &builder);
    return std::move(builder).finish();
}

}  // namespace rollcall::job_logs
