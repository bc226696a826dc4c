// The command line of `rollcall`. CLI11 is slow to compile, so it stays in this file: a subcommand is a function of
// plain options, in a file of its own.

#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <cerrno>
#include <cstdio>
#include <memory>
#include <system_error>

#include "core/environment.hpp"
#include "core/errors.hpp"
#include "core/text.hpp"
#include "core/verdict.hpp"
#include "core/version.hpp"
#include "list.hpp"
#include "recover.hpp"
#include "show.hpp"

namespace rollcall {
namespace {

void print(const std::string& text) {
    if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0) {
        throw Failure(fmt::format("cannot write the output ({}).", std::generic_category().message(errno)));
    }
}

std::string default_results_file() {
    const std::string named = value_of(current_environment(), "ROLLCALL_RESULTS");
    return named.empty() || named == "none" ? "results.h5" : named;
}

void add_list(CLI::App& app) {
    app.add_subcommand("list", "Name the tests")->footer("Example:\n  rollcall list")->callback([] {
        print(list_tests());
    });
}

void add_show(CLI::App& app) {
    const auto options = std::make_shared<ShowOptions>(ShowOptions{.file = default_results_file()});
    CLI::App* const command = app.add_subcommand("show", "List the runs in a results file, or print one");
    command->add_option("FILE", options->file, "The results file (default: $ROLLCALL_RESULTS, else results.h5)")
        ->type_name("");
    command
        ->add_option_function<std::string>(
            "--run", [options](const std::string& run) { options->run = run; },
            "Print this run: its id, the start of its id, or last")
        ->type_name("ID");
    command->footer(
        "Examples:\n"
        "  rollcall show\n"
        "  rollcall show --run last\n"
        "  rollcall show nightly.h5 --run 20260131-1200");
    command->callback([options] { print(show(*options)); });
}

void add_recover(CLI::App& app) {
    const auto options = std::make_shared<RecoverOptions>(RecoverOptions{.file = default_results_file()});
    CLI::App* const command = app.add_subcommand("recover", "Store the rows that killed jobs had finished");
    command->add_option("FILE", options->file, "The results file (default: $ROLLCALL_RESULTS, else results.h5)")
        ->type_name("");
    command->add_flag("--assume-dead", options->assume_dead,
                      "Take jobs on other hosts for dead now, not after 10 minutes\n"
                      "of silence. One that is alive loses nothing");
    command->footer(
        "Examples:\n"
        "  rollcall recover\n"
        "  rollcall recover nightly.h5 --assume-dead");
    command->callback([options] { print(recover(*options)); });
}

void run(int argc, char** argv) {
    CLI::App app("Rollcall's tool for the login node. It needs neither MPI nor a GPU.", "rollcall");
    app.set_version_flag("--version", fmt::format("rollcall {}", version()), "Print the version and exit");
    app.require_subcommand(0, 1);
    add_list(app);
    add_show(app);
    add_recover(app);
    app.footer(
        "Examples:\n"
        "  rollcall list               name the tests\n"
        "  rollcall show               list the runs in results.h5\n"
        "  rollcall show --run last    print the latest of them");
    try {
        app.parse(argc, argv);
    } catch (const CLI::Success& request) {
        app.exit(request);
        return;
    } catch (const CLI::ParseError& error) {
        throw UsageError(fmt::format("{}. See rollcall --help.", error.what()));
    }
    if (app.get_subcommands().empty())
        throw UsageError("name a subcommand, such as list or show. See rollcall --help.");
}

int complain(const std::exception& error, int code) {
    std::fprintf(stderr, "error: %s\n", one_line(error.what()).c_str());
    return code;
}

}  // namespace
}  // namespace rollcall

int main(int argc, char** argv) {
    using namespace rollcall;
    try {
        run(argc, argv);
        return 0;
    } catch (const UsageError& error) {
        return complain(error, usage_exit_code);
    } catch (const std::exception& error) {
        return complain(error, exit_code(Verdict::error));
    }
}
