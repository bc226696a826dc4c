#include <fmt/format.h>

#include "report/model/assets.hpp"
#include "report/model/escape.hpp"
#include "report/page/junit.hpp"
#include "report/page/mustache.hpp"
#include "report/page/page.hpp"

namespace rollcall::reports {
namespace {

/// Much longer than any finding or command that Rollcall itself writes.
constexpr std::size_t max_text_bytes = 8'000;

mustache::Value set_if(bool is_set, std::string text = {}) {
    return {is_set ? mustache::Value::Kind::set : mustache::Value::Kind::unset, std::move(text)};
}

/// Text is made printable, and empty text is unset, so that a template can ask whether there is any.
template <class Value>
mustache::Value template_data(const Value& value) {
    if constexpr (std::is_same_v<Value, bool>) {
        return set_if(value);
    } else if constexpr (std::is_same_v<Value, std::string>) {
        if (value.size() <= max_text_bytes) return set_if(!value.empty(), printable(value));
        return set_if(true, fmt::format("{}… ({} more bytes)", printable(value.substr(0, max_text_bytes)),
                                        value.size() - max_text_bytes));
    } else if constexpr (requires { value.has_value(); }) {
        return value ? template_data(*value) : set_if(false);
    } else if constexpr (requires { value.begin(); }) {
        mustache::Value list{mustache::Value::Kind::list};
        for (const auto& item : value) list.items.push_back(template_data(item));
        return list;
    } else {
        mustache::Value object = set_if(true);
        Value::fields(value,
                      [&](const char* name, const auto& member) { object.add_member(name, template_data(member)); });
        return object;
    }
}

}  // namespace

std::string format_html(const Page& page) {
    mustache::Value data = template_data(page);
    data.add_member("css", set_if(true, std::string(assets::page_css)));
    data.add_member("script", set_if(true, std::string(assets::page_js)));
    return mustache::fill(assets::page_html, data, html_text);
}

std::string format_markdown(const Page& page) {
    return mustache::fill(assets::page_md, template_data(page), markdown_text);
}

std::string format_xml(const JunitSuites& suites) {
    return mustache::fill(assets::junit_xml, template_data(suites), html_text);
}

}  // namespace rollcall::reports
