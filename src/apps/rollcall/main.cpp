#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cstdio>

#include "command.hpp"
#include "core/errors.hpp"
#include "core/text.hpp"
#include "core/verdict.hpp"
#include "core/version.hpp"
#include "login/check/gate/gate.hpp"

namespace rollcall {
namespace {

void add_to(CLI::App& app, const Argument& argument) {
    const bool is_positional = !argument.names.starts_with('-');
    CLI::Option* const option = is_positional || !argument.value.empty()
                                    ? app.add_option(argument.names, argument.help)->type_name(argument.value)
                                    : app.add_flag(argument.names, argument.help)->disable_flag_override();
    option->required(argument.is_required);
    if (argument.may_repeat) option->take_all();
    if (argument.may_repeat && is_positional) option->expected(1, -1)->allow_extra_args();
}

int run_parsed(const Command& command, const CLI::App& parsed) {
    for (const Argument& argument : command.arguments) {
        const CLI::Option* const option = parsed.get_option(argument.names.substr(0, argument.names.find(',')));
        try {
            for (const std::string& text : option->results()) argument.take(text);
        } catch (const UsageError& error) {
            throw UsageError(fmt::format("{}: {}", option->get_name(), error.what()));
        }
    }
    return command.run();
}

/// Returns the words for CLI11. A command with `take_rest` gets the words after `--`, and accepts `_` for `-` in its
/// flags.
std::vector<std::string> own_words(const std::vector<Command>& commands, std::vector<std::string> words) {
    const auto command = std::ranges::find(commands, words.empty() ? "" : words[0], &Command::name);
    if (command == commands.end() || !command->take_rest) return words;
    const auto mark = std::ranges::find(words, "--");
    if (mark != words.end()) std::for_each(mark + 1, words.end(), command->take_rest);
    words.erase(mark, words.end());
    for (std::string& word : words) {
        std::string name = word.substr(0, word.find('='));
        std::ranges::replace(name, '_', '-');
        if (name.starts_with("--") && std::ranges::count(command->arguments, name, &Argument::names) > 0)
            word.replace(0, name.size(), name);
    }
    return words;
}

int run(int argc, char** argv) {
    CLI::App app(tool_summary, "rollcall");
    app.set_version_flag("--version", fmt::format("rollcall {}", version()), "Print the version and exit");
    app.require_subcommand(0, 1);
    const std::vector<Command> commands = all_commands();
    for (const Command& command : commands) {
        CLI::App* const subcommand = app.add_subcommand(command.name, command.summary)->footer(command.footer);
        if (!command.is_listed) subcommand->group("");
        for (const Argument& argument : command.arguments) add_to(*subcommand, argument);
    }
    app.footer(tool_footer);
    try {
        const std::vector<std::string> words = own_words(commands, {argv + std::min(argc, 1), argv + argc});
        app.parse(std::vector<std::string>(words.rbegin(), words.rend()));
    } catch (const CLI::Success& request) {
        return app.exit(request);
    } catch (const CLI::ParseError& error) {
        if (app.get_subcommands().empty() && argc > 1 && argv[1][0] != '-') {
            throw UsageError(fmt::format("'{}' is not a subcommand. See rollcall --help.", argv[1]));
        }
        const std::string subcommand = app.get_subcommands().empty() ? "" : app.get_subcommands()[0]->get_name() + " ";
        if (dynamic_cast<const CLI::ExtrasError*>(&error) == nullptr)
            throw UsageError(fmt::format("{}. See rollcall {}--help.", error.what(), subcommand));
        // CLI11's own message lists the arguments in reverse.
        throw UsageError(fmt::format("not expected on the command line: {}. {}See rollcall {}--help.",
                                     shell_line(app.remaining(true)),
                                     subcommand == "run " ? "A test's own flags go after --. " : "", subcommand));
    }
    for (const Command& command : commands) {
        if (app.got_subcommand(command.name)) return run_parsed(command, *app.get_subcommand(command.name));
    }
    throw UsageError("name a subcommand, such as list or show. See rollcall --help.");
}

int print_error(const std::exception& error, int code) {
    std::fprintf(stderr, "error: %s\n", one_line(error.what()).c_str());
    return code;
}

}  // namespace
}  // namespace rollcall

int main(int argc, char** argv) {
    using namespace rollcall;
    try {
        // The gate reads its own arguments, because even an error must fit on its one line.
        const std::vector<std::string> words(argv + std::min(argc, 1), argv + argc);
        return gate::is_asked_for(words) ? gate::run_gate(words) : run(argc, argv);
    } catch (const UsageError& error) {
        return print_error(error, usage_exit_code);
    } catch (const std::exception& error) {
        return print_error(error, exit_code(Verdict::error));
    }
}
