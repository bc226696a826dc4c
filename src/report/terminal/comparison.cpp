#include "report/terminal/comparison.hpp"

#include <fmt/format.h>

#include "compare/shown_cases.hpp"
#include "core/algorithm_names.hpp"
#include "core/bytes.hpp"
#include "core/fold_findings.hpp"
#include "core/text.hpp"
#include "report/terminal/grid.hpp"

namespace rollcall {
namespace {

std::string change_lines(const std::vector<Change>& changes) {
    if (changes.empty()) return "  No recorded version, setting or transport changed.\n";
    Grid grid;
    for (const Change& change : changes) {
        grid.push_back({fmt::format("  {}", name_of(change.kind)), change.name,
                        fmt::format("{} -> {}", change.before, change.after)});
    }
    return format_grid(std::move(grid));
}

std::string size_columns(std::string_view size, std::string_view placement) {
    return fmt::format("  {:>10}  {:<5}", size, placement);
}

std::string work_columns(std::string_view work, std::string_view size) {
    return fmt::format("  {:>13}  {:>17}", one_line(work), one_line(size));
}

std::string case_line(std::string line, const std::vector<std::string>& figures, std::string_view word) {
    for (const std::string& figure : figures) line += fmt::format("  {:>9}", figure);
    return fmt::format("{}{}{}\n", line, word.empty() ? "" : "  ", word);
}

std::string call_columns(std::string_view call, std::string_view size) {
    return fmt::format("  {:<40}  {:>10}", one_line(call), size);
}

std::string name_columns(const CaseKey& which) {
    if (which.is_replayed()) return call_columns(describe_call(which), describe_work_size(which));
    return which.work_kind ? work_columns(which.dtype, describe_work_size(which))
                           : size_columns(format_bytes(which.bytes), which.in_place ? "in" : "out");
}

std::string case_heading(const CaseKey& which) {
    const std::string title = one_line(describe_sweep(which));
    if (!which.work_kind) {
        return fmt::format("\n  {}\n", title) +
               case_line(which.is_replayed() ? call_columns("call", "size") : size_columns("size", "place"),
                         {"base (us)", "new (us)", "change", "noise", "limit"}, "");
    }
    return fmt::format("\n  {} ({})\n", title, unit_of(*which.work_kind)) +
           case_line(work_columns("work", "size"), {"base", "new", "change", "noise", "limit"}, "");
}

std::string case_line(const ComparedCase& each) {
    const CaseKey& which = each.which;
    const std::string_view word = each.outcome == CaseOutcome::same      ? ""
                                  : each.outcome == CaseOutcome::slower  ? "SLOWER"
                                  : each.outcome == CaseOutcome::missing ? "MISSING"
                                                                         : name_of(each.outcome);
    const bool names_choice = each.outcome == CaseOutcome::slower || each.outcome == CaseOutcome::unclear ||
                              choices_differ(each.base_choice, each.new_choice);
    return case_line(name_columns(which), figures_of(each),
                     trim(fmt::format("{} {}{}", word, one_line(which.model), names_choice ? choices_of(each) : "")));
}

std::string setup_section(const ComparedSetup& compared) {
    std::string text =
        fmt::format("{}\n  base: {}\n  new:  {}\n", one_line(describe(compared.setup)),
                    one_line(describe_runs(compared.base_runs)), one_line(describe_runs(compared.new_runs)));
    if (!compared.cases.empty()) text += "\n" + change_lines(compared.changes);
    const ShownCases shown = cases_to_show(compared.cases);
    for (const std::span<const ComparedCase> sweep : shown.sweeps) {
        text += case_heading(sweep.front().which);
        for (const ComparedCase& each : sweep) text += case_line(each);
    }
    if (!shown.remark.empty()) text += "\n  " + shown.remark + "\n";
    return text + "\n";
}

}  // namespace

std::string format_comparison(const Comparison& comparison) {
    std::string text;
    for (const ComparedSetup& compared : comparison.setups) text += setup_section(compared);
    text += fmt::format("# Verdict: {}\n", name_of(verdict_of(comparison.findings)));
    for (const Finding& finding : fold_findings(comparison.findings))
        text += fmt::format("# Finding: {}\n", one_line(finding.text));
    for (const std::string& note : comparison.notes) text += fmt::format("# Note: {}\n", one_line(note));
    return text;
}

}  // namespace rollcall
