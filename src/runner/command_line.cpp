#include "runner/command_line.hpp"

#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <random>

#include "control/mpi_control_plane.hpp"
#include "core/errors.hpp"
#include "core/text.hpp"
#include "core/version.hpp"

namespace rollcall {
namespace {

std::string help_for(const Flag& flag, const Program& program) {
    if (!program.defaults.sweep.like_nccl_tests || flag.perf_default.empty()) return std::string(flag.help);
    return fmt::format("{} [{}]", flag.help.substr(0, flag.help.find(" [")), flag.perf_default);
}

CLI::Option* add_to(CLI::App& app, const Flag& flag, const Program& program) {
    const std::string names(flag.names);
    const std::string help = help_for(flag, program);
    if (flag.is_positional()) return app.add_option(names, help);
    CLI::Option* option = flag.value.empty() ? app.add_flag(names, help)->disable_flag_override()
                                             : app.add_option(names, help)->type_name(std::string(flag.value));
    return option->group(std::string(flag.group))->take_all();
}

void apply(Apply setter, std::string_view source, const std::string& text, TestOptions& options) {
    try {
        setter(options, text);
    } catch (const UsageError& error) {
        throw UsageError(fmt::format("{}: {}", source, error.what()));
    }
}

void apply_variables(Invocation& invocation) {
    for (const Variable& variable : invocation.program.variables) {
        const std::string text = value_of(invocation.environment, variable.name);
        const bool is_replaced = !trim(value_of(invocation.environment, variable.unless)).empty();
        if (trim(text).empty() || is_replaced) continue;
        apply(variable.apply, variable.name, text, invocation.options);
    }
}

/// As with getopt, the last of a repeated flag wins.
void apply_flags(const CLI::App& app, const std::vector<CLI::Option*>& parsed, Invocation& invocation) {
    const auto is_given = [&](const char* name) {
        const CLI::Option* const option = app.get_option_no_throw(name);
        return option != nullptr && !option->empty();
    };
    if (is_given("--size") && (is_given("-b") || is_given("-e"))) {
        throw UsageError("--size sets both bounds. Give either it, or -b and -e.");
    }
    for (std::size_t i = 0; i < parsed.size(); ++i) {
        const Flag& flag = invocation.program.flags[i];
        const std::string fallback = value_of(invocation.environment, flag.variable);
        if (parsed[i]->empty() && !fallback.empty()) apply(flag.apply, flag.variable, fallback, invocation.options);
        for (const std::string& text : parsed[i]->results()) {
            const auto& short_names = parsed[i]->get_snames();
            const std::string name = parsed[i]->get_name();
            apply(flag.apply, short_names.empty() ? name : fmt::format("-{}/{}", short_names[0], name), text,
                  invocation.options);
        }
    }
}

/// If the launch options are bad, this falls back to the defaults, so that the processes can still report the error
/// once.
void find_launch(Invocation& invocation) {
    for (const LaunchOptions& options : {invocation.options.launch, LaunchOptions{}}) {
        try {
            invocation.launch = detect_launch(invocation.environment, options, mpi_implementation());
            return;
        } catch (const UsageError& error) {
            if (invocation.usage_error.empty()) invocation.usage_error = error.what();
        }
    }
}

}  // namespace

std::string footer_of(const Program& program) {
    return program.epilogue + "\nExit codes: 0 PASS, 1 SLOW, 2 bad arguments, 3 INCOMPLETE, 4 ERROR, 5 HUNG, 6 CORRUPT";
}

Invocation read_command_line(const Program& program, std::vector<std::string> argv, Environment environment) {
    Invocation invocation{program, std::move(argv), std::move(environment), program.defaults};
    invocation.options.measure.seed = std::random_device{}();

    CLI::App app(program.summary, program.name);
    app.set_version_flag("--version", fmt::format("{} (Rollcall) {}\n", program.name, version()),
                         "Print the version and exit");
    app.footer(footer_of(program));
    app.get_formatter()->column_width(34);
    std::vector<CLI::Option*> parsed;
    parsed.reserve(program.flags.size());
    for (const Flag& flag : program.flags) parsed.push_back(add_to(app, flag, program));

    try {
        app.parse(std::vector<std::string>(invocation.argv.rbegin(), invocation.argv.rend() - 1));
        apply_variables(invocation);
        apply_flags(app, parsed, invocation);
        validate(invocation.options);
        program.validate(invocation.options);
    } catch (const CLI::CallForHelp&) {
        invocation.help = app.help();
    } catch (const CLI::CallForVersion& request) {
        invocation.help = request.what();
    } catch (const CLI::ExtrasError&) {
        // CLI11's own message lists the arguments in reverse.
        invocation.usage_error = fmt::format("not expected on the command line: {}. See {} --help.",
                                             shell_line(app.remaining()), program.name);
    } catch (const CLI::ParseError& error) {
        invocation.usage_error = fmt::format("{}. See {} --help.", error.what(), program.name);
    } catch (const UsageError& error) {
        invocation.usage_error = error.what();
    }
    find_launch(invocation);
    return invocation;
}

}  // namespace rollcall
