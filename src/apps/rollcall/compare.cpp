#include <fmt/format.h>

#include <algorithm>
#include <memory>

#include "command.hpp"
#include "compare/comparison.hpp"
#include "core/condensed.hpp"
#include "core/errors.hpp"
#include "core/programs.hpp"
#include "core/text.hpp"
#include "document.hpp"
#include "report/page/comparison_page.hpp"
#include "report/terminal/comparison.hpp"
#include "selection_arguments.hpp"

namespace rollcall {
namespace {

struct CompareSide {
    std::optional<std::string> operand;
    Selection selection;
};

struct CompareOptions {
    CompareSide base;
    CompareSide fresh;
    std::optional<double> tolerance_percent;
    DocumentOptions document;
};

std::vector<reports::Format> comparison_formats() {
    return {{"text", {".txt"}}, {"json", {".json"}}, {"html", {".html", ".htm"}}};
}

std::vector<TimedRun> read_side(const std::string& file, const Selection& selection, bool is_new) {
    std::vector<TimedRun> runs;
    std::vector<std::string> missing;
    read_selected(file, selection, Timings::skip, [&](const RunRecord& record) {
        const auto whole_file = whole_file_of(record);
        if (whole_file && record.run.test == burn_diagnostic.name) missing.push_back(*whole_file);
        runs.push_back(timed_run_of(record));
    });
    if (missing.empty()) return runs;
    const std::string text =
        fmt::format("the rates of {} of burn_test cannot be compared, because they were in {}, which {} missing.",
                    count_of(missing.size(), "run"), list_of(missing, 3), missing.size() == 1 ? "is" : "are");
    if (is_new) throw UsageError(text + " Select other runs, as with --new-since or --test.");
    print_warning(text);
    return runs;
}

/// Whether BASE's filters also select the new runs. If not, accepting them would not change this comparison.
bool would_select_new_runs(const Selection& base, const Selection& fresh) {
    return base.runs.empty() && (base.until.empty() || base.until == fresh.until) &&
           (base.tags.empty() || base.tags == fresh.tags);
}

int compare(CompareOptions options) {
    const auto file_of = [](CompareSide& side, const std::string& otherwise) {
        return side.operand ? file_of_operand(*side.operand, side.selection) : otherwise;
    };
    const std::string base_file = file_of(options.base, default_results_file());
    const std::string new_file = file_of(options.fresh, base_file);
    options.document.file = new_file;
    DocumentSink sink(options.document);
    const std::size_t format =
        reports::choose_format(comparison_formats(), options.document.format, options.document.output);
    const std::vector<TimedRun> base = read_side(base_file, options.base.selection, false);
    const std::vector<TimedRun> fresh = read_side(new_file, options.fresh.selection, true);
    if (are_the_same_runs(base, fresh)) {
        throw UsageError(
            "BASE and NEW are the same runs. Name two files or runs, or separate them with filters such as "
            "--base-tag and --new-since.");
    }
    const auto files = would_select_new_runs(options.base.selection, options.fresh.selection)
                           ? std::optional(SideFiles{base_file, new_file})
                           : std::nullopt;
    const Comparison comparison = compare_runs(base, fresh, options.tolerance_percent, files);
    const auto name = [](const std::filesystem::path& file) { return file.filename().string(); };
    sink.write(format == 0   ? format_comparison(comparison)
               : format == 1 ? format_comparison_json(comparison)
                             : format_html(reports::comparison_page(comparison, name(base_file), name(new_file))));
    sink.publish();
    if (base_file != new_file) warn_of_unseen_jobs(base_file);
    warn_of_unseen_jobs(new_file);
    return exit_code(verdict_of(comparison.findings));
}

}  // namespace

Command compare_command() {
    using Text = const std::string&;
    const auto options = std::make_shared<CompareOptions>();
    std::vector<Argument> arguments{
        {"BASE", "", "The baseline: FILE, FILE:RUN, or a RUN of the default results file",
         [options](Text text) { options->base.operand = text; }},
        {"NEW", "", "The runs to compare with it, in the same forms (default: BASE's file)",
         [options](Text text) { options->fresh.operand = text; }},
        {"--tolerance", "PERCENT", "Allow times to rise by this much (default: 5, or 10 for single runs)",
         [options](Text text) { options->tolerance_percent = parse_tolerance_percent(text); }}};
    std::ranges::move(output_arguments(options->document, comparison_formats()), std::back_inserter(arguments));

    // Each filter has three flags: for both sides, for BASE and for NEW.
    const std::vector<Argument> for_base = selection_arguments(options->base.selection, "base-");
    const std::vector<Argument> for_new = selection_arguments(options->fresh.selection, "new-");
    for (std::size_t nth = 0; nth < for_base.size(); ++nth) {
        if (for_base[nth].names == "--base-run") continue;
        Argument& both = arguments.emplace_back(for_base[nth]);
        both.names.erase(2, std::string_view("base-").size());
        both.help += ", in both BASE and NEW";
        both.take = [one = for_base[nth].take, other = for_new[nth].take](Text text) {
            one(text);
            other(text);
        };
    }
    std::ranges::copy(for_base, std::back_inserter(arguments));
    std::ranges::copy(for_new, std::back_inserter(arguments));

    return {
        .name = "compare",
        .summary = "Compare new runs with a baseline, and show what changed",
        .arguments = std::move(arguments),
        .footer =
            "RUN is a run's id, the start of its id, or last. The exit code is 1 for a regression, and 3 when\n"
            "the new runs lack something that the baseline has, or a slowdown may be noise. A regression is reported\n"
            "until it is fixed, or accepted with rollcall accept.\n\n"
            "Examples:\n"
            "  rollcall compare before.h5 after.h5\n"
            "  rollcall compare before.h5 after.h5 -o comparison.html\n"
            "  rollcall compare results.h5 last --test allreduce\n"
            "  rollcall compare nightly.h5 --base-until 2026-01-30 --new-since 2026-01-31\n"
            "  rollcall compare --base-tag driver=old --new-tag driver=new\n"
            "  rollcall compare a.h5:20260131-1200 b.h5:last --tolerance 15",
        .run = [options] { return compare(*options); }};
}

}  // namespace rollcall
