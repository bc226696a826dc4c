#include <fmt/format.h>
#include <memory>
#include "collectives/collective.hpp"
#include "command.hpp"
#include "core/environment.hpp"
#include "core/errors.hpp"
#include "core/text.hpp"
#include "core/utc_time.hpp"
#include "importer/import_logs.hpp"
#include "importer/log_time.hpp"
#include "login/results/selection.hpp"

namespace rollcall {
namespace {

void take_import_date(ImportOptions& options, const std::string& text) {
    options.dates_by_file = text == "mtime";
    options.context.started = format_utc(read_log_time(text, true));
    if (options.dates_by_file || !options.context.started.empty()) return;
    throw UsageError(fmt::format("'{}' is not mtime, or a date such as 2026-01-31 or 2026-01-31T12:00.", text));
}

}  // namespace

Command import_command() {
    using Text = const std::string&;
    const auto options = std::make_shared<ImportOptions>();
    options->results = default_results_file();
    options->has_default_results = value_of(current_environment(), "ROLLCALL_RESULTS") != options->results;
    const auto take_results = [options](Text text) {
        if (text.empty() || text == "none") throw UsageError("name a file. To store nothing, use --dry-run.");
        options->results = text;
        options->has_default_results = false;
    };
    const auto take_tag = [options](Text text) {
        const auto [key, value] = split_assignment(text);
        options->context.tags[key] = value;
    };
    return {
        .name = "import",
        .summary = "Import logs of nccl-tests and rccl-tests into a results file",
        .arguments =
            {{"LOG", "", "A log, as text or JSON (-J), plain or gzipped; - is the standard input",
              [options](Text text) { options->logs.push_back(text); }, true, true},
             {"--results", "FILE", "The results file (default: $ROLLCALL_RESULTS or results.h5)", take_results},
             {"--test", "NAME", "The collective, for logs that do not name it (default: unknown)",
              [options](Text text) { options->context.test = collective_named(canonical_test_name(text)).name; }},
             {"--date", "DATE", "The UTC date for runs that have none, or mtime to use each file's modification time",
              [options](Text text) { take_import_date(*options, text); }},
             {"--tag", "KEY=VALUE", "Store a label with each run; may be repeated", take_tag, false, true},
             {"--keep-going", "", "Store the good logs even if others are refused, and exit 3",
              [options](Text) { options->keeps_going = true; }},
             {"--dry-run", "", "Say what would be stored, and store nothing",
              [options](Text) { options->is_dry_run = true; }}},
        .footer =
            "Examples:\n"
            "  rollcall import slurm-*.out --date mtime --results history.h5\n"
            "  rollcall import old.log --test allreduce --tag rack=7\n"
            "  kubectl logs --timestamps launcher | rollcall import -",
        .run = [options] { return import_logs(*options); }};
}

}  // namespace rollcall
