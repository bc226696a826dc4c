#include "selection_arguments.hpp"
#include "core/text.hpp"

namespace rollcall {

std::vector<Argument> selection_arguments(Selection& selection, const std::string& prefix) {
    using Text = const std::string&;
    const auto add_tag = [&selection](Text text) {
        const auto [key, value] = split_assignment(text);
        selection.tags[key].insert(value);
    };
    return {{.names = "--" + prefix + "run",
             .value = "ID",
             .help = "Only this run: its id, the start of its id, or last",
             .take = [&selection](Text text) { selection.runs.push_back(text); },
             .may_repeat = true},
            {.names = "--" + prefix + "test",
             .value = "NAME",
             .help = "Only runs of this test, such as allreduce",
             .take = [&selection](Text text) { selection.tests.insert(canonical_test_name(text)); },
             .may_repeat = true},
            {"--" + prefix + "tag", "KEY=VALUE", "Only runs with this tag", add_tag, false, true},
            {"--" + prefix + "since", "DATE", "Only runs from this day or time on, in UTC",
             [&selection](Text text) { selection.since = parse_time_prefix(text); }},
            {"--" + prefix + "until", "DATE", "Only runs up to the end of this day or time",
             [&selection](Text text) { selection.until = parse_time_prefix(text); }}};
}

}  // namespace rollcall
