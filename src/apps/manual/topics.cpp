#include "topics.hpp"

#include <algorithm>

#include "apps/rollcall/command.hpp"
#include "core/text.hpp"
#include "generated/diagnostic_programs.hpp"
#include "programs/sweep/program.hpp"
#include "runner/command_line.hpp"

namespace rollcall::manual {
namespace {

std::vector<std::string> names_or_all(const auto& values) {
    std::vector<std::string> names{"all"};
    for (const auto value : values) names.emplace_back(name_of(value));
    return names;
}

/// A value that is shown as `out|in|both` lists its choices. If a choice is in capitals, any text is allowed and
/// nothing is offered: for `FILE|none`, a tab would complete to `none`.
std::vector<std::string> choices_for(std::string_view value) {
    if (value == "TYPE") return names_or_all(all_data_types);
    if (value == "OP") return names_or_all(all_reduce_ops);
    std::vector<std::string> choices = split_text(value, '|');
    const auto is_free = [](const std::string& choice) {
        return choice.empty() || (choice[0] >= 'A' && choice[0] <= 'Z');
    };
    if (std::ranges::any_of(choices, is_free)) choices.clear();
    return choices;
}

Entry entry_for(std::string_view group, std::string_view names, std::string_view value, std::string help) {
    std::ranges::replace(help, '\n', ' ');
    return {std::string(group), split_text(names, ','), std::string(value), std::move(help), choices_for(value)};
}

Topic topic_of(const Program& program) {
    Topic topic{program.name, program.summary, "[OPTIONS]", {}, footer_of(program)};
    std::vector<Flag> flags = program.flags;
    std::ranges::stable_sort(flags, {}, [&](const Flag& flag) {
        return std::ranges::find(program.flags, flag.group, &Flag::group) - program.flags.begin();
    });
    for (const Flag& flag : flags) {
        topic.entries.push_back(entry_for(flag.group, flag.names, flag.value, std::string(flag.help)));
        if (flag.is_positional()) topic.arguments += " " + std::string(flag.names);
    }
    return topic;
}

Topic topic_of(const Command& command, const std::vector<std::string>& tests) {
    Topic topic{"rollcall " + command.name, command.summary, "[OPTIONS]", {}, command.footer};
    for (const Argument& argument : command.arguments) {
        Entry& entry = topic.entries.emplace_back(entry_for("", argument.names, argument.value, argument.help));
        if (argument.names == "TEST" || argument.names == "--test") entry.choices = tests;
        if (!entry.is_positional()) continue;
        const std::string word = argument.names + (argument.may_repeat ? "..." : "");
        topic.arguments += argument.is_required ? " " + word : " [" + word + "]";
    }
    if (command.take_rest) topic.arguments += " [-- WORD...]";
    return topic;
}

}  // namespace

std::vector<Topic> Manual::topics() const {
    std::vector<Topic> all;
    for (const auto* part : {&collectives, &diagnostics, &tool}) all.insert(all.end(), part->begin(), part->end());
    return all;
}

Manual read_manual() {
    std::vector<Program> collectives;
    for (const Collective* collective : all_collectives())
        collectives.push_back(collective_program(*collective, std::string(collective->name) + "_test"));
    std::ranges::stable_sort(collectives, std::greater{}, [](const Program& each) { return each.variables.size(); });

    Manual manual;
    std::vector<std::string> tests;
    const auto add = [&](const std::vector<Program>& programs, std::vector<Topic>& topics) {
        for (const Program& program : programs) {
            topics.push_back(topic_of(program));
            tests.push_back(program.test);
        }
    };
    add(collectives, manual.collectives);
    add(diagnostic_programs(), manual.diagnostics);

    manual.tool.push_back({"rollcall", tool_summary, "SUBCOMMAND [OPTIONS]", {}, tool_footer});
    for (const Command& command : all_commands()) {
        if (!command.is_listed) continue;
        manual.tool.front().entries.push_back({"Subcommands", {command.name}, "", command.summary, {command.name}});
        manual.tool.push_back(topic_of(command, tests));
    }
    return manual;
}

}  // namespace rollcall::manual
