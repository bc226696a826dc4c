#include "collective/command_line.hpp"

#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <random>

#include "core/bytes.hpp"
#include "core/errors.hpp"
#include "core/text.hpp"
#include "core/version.hpp"
#include "job/mpi_job.hpp"

namespace rollcall {
namespace {

std::string help_footer(const std::string& program) {
    return fmt::format(
        "Examples:\n"
        "  {0} -d all -e 1M\n"
        "  mpirun -np 8 {0} -b 8 -e 8G --tag rack=7\n"
        "  srun -N2 --gpus-per-node=8 {0} --size 4G --min-busbw 300\n"
        "\n"
        "Exit codes: 0 PASS, 1 SLOW, 2 bad arguments, 3 INCOMPLETE, 4 ERROR, 5 HUNG, 6 CORRUPT",
        program);
}

void apply(const Flag& flag, std::string_view source, const std::string& text, TestOptions& options) {
    try {
        flag.apply(options, text);
    } catch (const UsageError& error) {
        throw UsageError(fmt::format("{}: {}", source, error.what()));
    }
}

/// As with getopt, the last of a repeated flag wins.
void apply_flags(const CLI::App& app, const std::vector<CLI::Option*>& parsed, Invocation& invocation) {
    if (app.count("--size") > 0 && app.count("-b") + app.count("-e") > 0) {
        throw UsageError("--size sets both bounds. Give either it, or -b and -e.");
    }
    for (std::size_t i = 0; i < parsed.size(); ++i) {
        const Flag& flag = test_flags()[i];
        const std::string fallback = value_of(invocation.environment, flag.variable);
        if (parsed[i]->empty() && !fallback.empty()) apply(flag, flag.variable, fallback, invocation.options);
        for (const std::string& text : parsed[i]->results()) {
            const auto& short_names = parsed[i]->get_snames();
            const std::string name = parsed[i]->get_name();
            apply(flag, short_names.empty() ? name : fmt::format("-{}/{}", short_names[0], name), text,
                  invocation.options);
        }
    }
}

void refuse_contradictions(const TestOptions& options) {
    // Only the back end's default maximum is still unknown, and no such default is smaller than this.
    plan_sizes(options.sweep.sizes, MiB);
    if (options.backend == BackendKind::mpi && options.deal.gpus_per_task.value_or(1) > 1) {
        throw UsageError("-g counts GPUs, and the mpi back end uses none. Start a process for each rank instead.");
    }
}

/// Even with bad options the processes try to meet, so that they refuse only once.
void find_launch(Invocation& invocation) {
    for (const LaunchOptions& options : {invocation.options.launch, LaunchOptions{}}) {
        try {
            invocation.launch = detect_launch(invocation.environment, options, mpi_flavour());
            return;
        } catch (const UsageError& error) {
            if (invocation.refusal.empty()) invocation.refusal = error.what();
        }
    }
}

}  // namespace

Invocation read_command_line(const Collective& collective, std::vector<std::string> words, Environment environment) {
    Invocation invocation{&collective, std::move(words), std::move(environment)};
    invocation.options.meter.seed = std::random_device{}();

    const std::string program = fmt::format("{}_test", collective.name);
    CLI::App app(fmt::format("Times and verifies {}. {}", collective.name, collective.summary), program);
    app.set_version_flag("--version", fmt::format("{} (Rollcall) {}\n", program, version()),
                         "Print the version and exit");
    app.footer(help_footer(program));
    app.get_formatter()->column_width(34);

    std::vector<CLI::Option*> parsed;
    for (const Flag& flag : test_flags()) {
        const std::string names(flag.names);
        const std::string help(flag.help);
        CLI::Option* option = flag.value.empty() ? app.add_flag(names, help)->disable_flag_override()
                                                 : app.add_option(names, help)->type_name(std::string(flag.value));
        parsed.push_back(option->group(std::string(flag.group))->take_all());
    }

    try {
        app.parse(std::vector<std::string>(invocation.words.rbegin(), invocation.words.rend() - 1));
        apply_flags(app, parsed, invocation);
        refuse_contradictions(invocation.options);
    } catch (const CLI::CallForHelp&) {
        invocation.help = app.help();
    } catch (const CLI::CallForVersion& request) {
        invocation.help = request.what();
    } catch (const CLI::ParseError& error) {
        invocation.refusal = fmt::format("{}. See {} --help.", error.what(), program);
    } catch (const UsageError& error) {
        invocation.refusal = error.what();
    }
    find_launch(invocation);
    return invocation;
}

}  // namespace rollcall
