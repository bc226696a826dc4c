#include "report/page/mustache.hpp"

#include <algorithm>
#include <stdexcept>

namespace rollcall::mustache {
namespace {

/// A tag, with the text before it.
struct Tag {
    std::string_view before;
    char sigil = 0;  ///< `#`, `^`, `/` or `{`; 0 for a value that is escaped
    std::string_view name;
    std::size_t closer = 0;  ///< a section's closing tag
};

bool is_opener(const Tag& tag) { return tag.sigil == '#' || tag.sigil == '^'; }

/// The last tag has no name, and holds the text at the end.
std::vector<Tag> read_tags(std::string_view source) {
    std::vector<Tag> tags;
    std::size_t done = 0;
    for (std::size_t start = 0; (start = source.find("{{", done)) != source.npos;) {
        const std::string_view closing = source.substr(start).starts_with("{{{") ? "}}}" : "}}";
        const std::size_t end = source.find(closing, start);
        if (end == source.npos) throw std::logic_error("a template's tag has no end");
        Tag tag{.before = source.substr(done, start - done), .name = source.substr(start + 2, end - start - 2)};
        if (tag.name.find_first_of("#^/{") == 0) {
            tag.sigil = tag.name.front();
            tag.name.remove_prefix(1);
        }
        done = end + closing.size();

        // A section tag that is alone on its line leaves no empty line in the output.
        const std::size_t line = source.substr(0, start).find_last_not_of(' ') + 1;
        const bool is_alone = (line == 0 || source[line - 1] == '\n') && source.substr(done).starts_with('\n');
        if (is_alone && (is_opener(tag) || tag.sigil == '/')) {
            tag.before.remove_suffix(start - line);
            ++done;
        }
        tags.push_back(tag);
    }
    tags.push_back({.before = source.substr(done)});
    return tags;
}

void match_sections(std::vector<Tag>& tags) {
    std::vector<std::size_t> open;
    for (std::size_t i = 0; i < tags.size(); ++i) {
        if (is_opener(tags[i])) open.push_back(i);
        if (tags[i].sigil != '/') continue;
        if (open.empty() || tags[open.back()].name != tags[i].name)
            throw std::logic_error("a template closes a section that is not open: " + std::string(tags[i].name));
        tags[open.back()].closer = i;
        open.pop_back();
    }
    if (!open.empty())
        throw std::logic_error("a template leaves a section open: " + std::string(tags[open.back()].name));
}

const Value* member_of(const Value& object, std::string_view name) {
    const auto found = std::ranges::find(object.names, name);
    return found == object.names.end() ? nullptr : &object.items[found - object.names.begin()];
}

/// A value, and those of the sections around it.
struct Context {
    const Value& value;
    const Context* outer = nullptr;

    const Value* find(std::string_view name) const {
        if (name == ".") return &value;
        if (const std::size_t dot = name.rfind('.'); dot != name.npos) {
            const Value* const object = find(name.substr(0, dot));
            return object == nullptr ? nullptr : member_of(*object, name.substr(dot + 1));
        }
        const Value* const member = member_of(value, name);
        return member != nullptr || outer == nullptr ? member : outer->find(name);
    }
};

struct Filler {
    std::vector<Tag> tags;
    Escape escape;
    std::string filled;

    /// From the tag `first` to the text before the tag `last`.
    void write(std::size_t first, std::size_t last, const Context& context) {
        for (std::size_t i = first; filled += tags[i].before, i < last; ++i) {
            static const Value unset;
            const Value* const found = context.find(tags[i].name);
            const Value& value = found == nullptr ? unset : *found;
            if (is_opener(tags[i])) {
                write_section(i, value, context);
                i = tags[i].closer;
            } else {
                filled += tags[i].sigil == '{' ? value.text : escape(value.text);
            }
        }
    }

    void write_section(std::size_t opener, const Value& value, const Context& context) {
        const auto write_for = [&](const Value& each) { write(opener + 1, tags[opener].closer, {each, &context}); };
        const bool is_list = value.kind == Value::Kind::list;
        const bool is_empty = is_list ? value.items.empty() : value.kind == Value::Kind::unset;
        if (tags[opener].sigil == '^') {
            if (is_empty) write_for(context.value);
        } else if (is_list) {
            std::ranges::for_each(value.items, write_for);
        } else if (!is_empty) {
            write_for(value);
        }
    }
};

}  // namespace

std::string fill(std::string_view source, const Value& data, Escape escape) {
    Filler filler{read_tags(source), escape};
    match_sections(filler.tags);
    filler.write(0, filler.tags.size() - 1, {data});
    return std::move(filler.filled);
}

}  // namespace rollcall::mustache
