#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "core/version.hpp"
#include "topics.hpp"

namespace rollcall::manual {
namespace {

/// Dashes and quotes stay ASCII, so that an example can be pasted.
std::string roff_text(std::string_view text) {
    std::string escaped;
    for (const char c : text) {
        if (c == '.' && (escaped.empty() || escaped.back() == '\n')) escaped += "\\&";
        if (c == '\\') {
            escaped += "\\e";
        } else if (c == '-') {
            escaped += "\\-";
        } else if (c == '\'') {
            escaped += "\\(aq";
        } else {
            escaped += c;
        }
    }
    return escaped;
}

std::string roff_entries(const Topic& topic) {
    std::string text;
    std::string_view group;
    for (const Entry& entry : topic.entries) {
        if (entry.group != group) text += fmt::format(".SS {}\n", roff_text(group = entry.group));
        text += fmt::format(".TP\n\\fB{}\\fR", roff_text(fmt::format("{}", fmt::join(entry.names, ", "))));
        if (!entry.value.empty()) text += fmt::format(" \\fI{}\\fR", roff_text(entry.value));
        text += fmt::format("\n{}\n", roff_text(entry.help));
    }
    return text;
}

/// The page of `rollcall` refers to all other pages, and they refer back to it.
std::string roff_references(const Topic& topic, const Manual& manual) {
    const Topic& tool = manual.tool.front();
    std::vector<std::string> names;
    for (const Topic& other : topic.command == tool.command ? manual.topics() : std::vector{tool}) {
        if (other.command != topic.command) names.push_back(fmt::format("\\fB{}\\fR(1)", roff_text(man_name(other))));
    }
    std::ranges::sort(names);
    return fmt::format("{}", fmt::join(names, ",\n"));
}

}  // namespace

std::string man_name(const Topic& topic) {
    std::string name = topic.command;
    std::ranges::replace(name, ' ', '-');
    return name;
}

std::string man_page(const Topic& topic, const Manual& manual) {
    return fmt::format(
        ".TH {name} 1 \"\" \"Rollcall {version}\" \"Rollcall\"\n.nh\n.ad l\n"
        ".SH NAME\n{name} \\- {summary}\n"
        ".SH SYNOPSIS\n\\fB{command}\\fR {arguments}\n"
        ".SH OPTIONS\n{entries}"
        ".SH NOTES\n.nf\n{footer}\n.fi\n"
        ".SH SEE ALSO\n{references}\n.PP\nThe rest of the manual is installed in share/doc/rollcall.\n",
        fmt::arg("name", roff_text(man_name(topic))), fmt::arg("version", version()),
        fmt::arg("summary", roff_text(topic.summary)), fmt::arg("command", topic.command),
        fmt::arg("arguments", roff_text(topic.arguments)), fmt::arg("entries", roff_entries(topic)),
        fmt::arg("footer", roff_text(topic.footer)), fmt::arg("references", roff_references(topic, manual)));
}

}  // namespace rollcall::manual
