#include "history/history.hpp"

#include <memory>

#include "command.hpp"
#include "login/results/overview.hpp"
#include "report/export/export.hpp"
#include "report/terminal/history_table.hpp"
#include "selection_arguments.hpp"

namespace rollcall {
namespace {

struct HistoryOptions {
    std::string file;
    bool as_json = false;
    Selection selection;
};

void print_history(const HistoryOptions& options) {
    HistoryBuilder builder;
    Overview(options.file, options.selection).read(Stages::condensed, [&](const RunRecord& record) {
        builder.add(record);
    });
    const History history = builder.finish();
    print(options.as_json ? reports::format_json(history) : format_history(history));
    warn_of_unseen_jobs(options.file);
}

}  // namespace

Command history_command() {
    const auto options = std::make_shared<HistoryOptions>();
    std::vector<Argument> arguments{results_file_argument(options->file), json_or_argument("table", options->as_json)};
    for (Argument& filter : selection_arguments(options->selection)) arguments.push_back(std::move(filter));
    return {.name = "history",
            .summary = "Show how often each host was blamed, and its trend against its peers",
            .arguments = std::move(arguments),
            .footer =
                "Examples:\n"
                "  rollcall history\n"
                "  rollcall history nightly.h5 --since 2026-01\n"
                "  rollcall history --test burn --format json",
            .run = [options] {
                print_history(*options);
                return 0;
            }};
}

}  // namespace rollcall
