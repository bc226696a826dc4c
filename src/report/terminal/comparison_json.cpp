#include <cmath>
#include <nlohmann/json.hpp>

#include "compare/shown_cases.hpp"
#include "core/algorithm_names.hpp"
#include "report/terminal/comparison.hpp"

namespace rollcall {
namespace {

using nlohmann::ordered_json;

ordered_json number_if(bool is_known, double number) { return is_known ? ordered_json(number) : ordered_json(); }

ordered_json compared_work_json(const ComparedCase& each, WorkKind kind) {
    const CaseKey& which = each.which;
    const auto rate = [](double time_us) { return time_us > 0 ? ordered_json(invert_rate(time_us)) : ordered_json(); };
    return {{"phase", phase_of(kind)},
            {"work", which.dtype},
            {"shape", which.shape},
            {"bytes", which.bytes},
            {"model", which.model},
            {"gpu", which.of_slowest_gpu ? "slowest" : "median"},
            {"unit", unit_of(kind)},
            {"outcome", name_of(each.outcome)},
            {"base_rate", rate(each.base_us)},
            {"new_rate", rate(each.new_us)},
            {"rate_change_percent",
             each.has_both() ? ordered_json(rate_change_percent(each.change_percent())) : ordered_json()},
            {"noise_percent", number_if(each.noise_percent.has_value(), each.noise_percent.value_or(0))},
            {"rate_limit_percent",
             number_if(each.has_both() && std::isfinite(each.limit_percent), rate_change_percent(each.limit_percent))}};
}

ordered_json compared_choice_json(const AlgorithmChoice& choice) {
    if (!choice.is_known()) return nullptr;
    return {{"algo", choice.algo},
            {"proto", choice.proto.empty() ? ordered_json() : ordered_json(choice.proto)},
            {"channels", choice.channels > 0 ? ordered_json(choice.channels) : ordered_json()}};
}

ordered_json compared_case_json(const ComparedCase& each) {
    const CaseKey& which = each.which;
    ordered_json object{
        {"bytes", which.bytes},
        {"dtype", which.dtype},
        {"op", which.op},
        {"root", which.root},
        {"group", which.group},
        {"in_place", which.in_place},
        {"staged", which.staged},
        {"outcome", name_of(each.outcome)},
        {"base_us", number_if(each.base_us > 0, each.base_us)},
        {"new_us", number_if(each.new_us > 0, each.new_us)},
        {"change_percent", each.has_both() ? ordered_json(each.change_percent()) : ordered_json()},
        {"noise_percent", number_if(each.noise_percent.has_value(), each.noise_percent.value_or(0))},
        {"limit_percent", number_if(each.has_both() && std::isfinite(each.limit_percent), each.limit_percent)},
        {"base_choice", compared_choice_json(each.base_choice)},
        {"new_choice", compared_choice_json(each.new_choice)},
        {"choice_changed", choices_differ(each.base_choice, each.new_choice)}};
    if (which.is_replayed()) object.update({{"call", which.call}, {"group_name", which.group_name}});
    return object;
}

ordered_json compared_setup_json(const ComparedSetup& compared) {
    ordered_json changes = ordered_json::array();
    for (const Change& change : compared.changes) {
        changes.push_back(
            {{"kind", name_of(change.kind)}, {"key", change.key}, {"base", change.before}, {"new", change.after}});
    }
    ordered_json cases = ordered_json::array();
    ordered_json burn_cases = ordered_json::array();
    for (const ComparedCase& each : compared.cases) {
        if (each.which.work_kind) {
            burn_cases.push_back(compared_work_json(each, *each.which.work_kind));
        } else {
            cases.push_back(compared_case_json(each));
        }
    }
    const Setup& setup = compared.setup;
    return {{"test", setup.test},
            {"backend", setup.backend},
            {"ranks", setup.ranks},
            {"model", setup.model},
            {"split", setup.split},
            {"arrangement", setup.arrangement},
            {"workload", setup.workload},
            {"load", setup.load},
            {"parts", setup.parts},
            {"base_runs", compared.base_runs},
            {"new_runs", compared.new_runs},
            {"slower_since", compared.slower_since.empty() ? ordered_json() : ordered_json(compared.slower_since)},
            {"runs_needed", compared.runs_needed == 0 ? ordered_json() : ordered_json(compared.runs_needed)},
            {"changes", changes},
            {"cases", cases},
            {"burn_cases", burn_cases}};
}

}  // namespace

std::string format_comparison_json(const Comparison& comparison) {
    ordered_json findings = ordered_json::array();
    for (const Finding& finding : comparison.findings) {
        findings.push_back({{"kind", name_of(finding.kind)}, {"text", finding.text}});
    }
    ordered_json setups = ordered_json::array();
    for (const ComparedSetup& compared : comparison.setups) setups.push_back(compared_setup_json(compared));
    const ordered_json document{{"verdict", name_of(verdict_of(comparison.findings))},
                                {"findings", findings},
                                {"notes", comparison.notes},
                                {"setups", setups}};
    return document.dump(1, ' ', false, ordered_json::error_handler_t::replace) + "\n";
}

}  // namespace rollcall
