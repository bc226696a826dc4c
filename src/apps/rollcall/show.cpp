#include <memory>

#include "command.hpp"
#include "core/matrix_plan.hpp"
#include "report/terminal/grid.hpp"
#include "report/terminal/table.hpp"
#include "selection.hpp"
#include "store/results_reader.hpp"

namespace rollcall {
namespace {

struct ShowOptions {
    std::string file;
    bool names_file = false;
    Selection selection;
};

std::string or_dash(const std::string& text) { return text.empty() ? "-" : text; }

std::string list_runs(const ShowOptions& options) {
    KnownRuns reader(options.file);
    Grid grid{{"run", "started", "test", "backend", "ranks", "hosts", "verdict"}};
    if (reader.size() == 0) return format_grid(std::move(grid));
    bool has_matrix = false;
    for (std::size_t i = 0; i < reader.size(); ++i) has_matrix |= reader.run(i).test == matrix_test;
    if (has_matrix) grid.front().emplace_back("case");
    for (const std::size_t number : numbers_selected(reader, options.selection)) {
        const Run& run = reader.run(number);
        grid.push_back({run.run_id, or_dash(run.started), or_dash(run.test), or_dash(run.backend),
                        std::to_string(run.ranks), std::to_string(run.hosts), std::string(name_of(run.verdict))});
        if (has_matrix) grid.back().push_back(or_dash(tag_in(reader.facts(number), "case")));
    }
    return format_grid(std::move(grid));
}

std::string show(ShowOptions& options) {
    if (options.names_file && options.selection.runs.empty())
        options.file = file_of_operand(options.file, options.selection);
    if (options.selection.runs.empty()) return list_runs(options);
    std::string text;
    read_selected(options.file, options.selection, Timings::read, [&](const RunRecord& record) {
        if (text.empty()) text = format_run(record);
    });
    return text;
}

std::vector<Argument> show_arguments(ShowOptions& options) {
    Argument operand = results_file_argument(options.file);
    operand.help += ",\nor a run to print, as RUN or FILE:RUN";
    operand.take = [&options](const std::string& text) {
        options.file = text;
        options.names_file = true;
    };
    std::vector<Argument> arguments{std::move(operand)};
    for (Argument& argument : selection_arguments(options.selection)) {
        if (argument.names == "--run") {
            argument.help = "Print this run: its id, the start of its id, or last";
            argument.may_repeat = false;
        }
        arguments.push_back(std::move(argument));
    }
    return arguments;
}

}  // namespace

Command show_command() {
    const auto options = std::make_shared<ShowOptions>();
    return {.name = "show",
            .summary = "List the runs in a results file, or print one",
            .arguments = show_arguments(*options),
            .footer =
                "Examples:\n"
                "  rollcall show\n"
                "  rollcall show last\n"
                "  rollcall show --test allreduce --since 2026-01\n"
                "  rollcall show nightly.h5 --run 20260131-1200",
            .run = [options] {
                print(show(*options));
                warn_of_unseen_jobs(options->file);
                return 0;
            }};
}

}  // namespace rollcall
