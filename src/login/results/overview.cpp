#include "login/results/overview.hpp"

#include <algorithm>
#include <map>
#include <optional>
#include <string_view>

#include "core/matrix_plan.hpp"

namespace rollcall {

Overview::Overview(const std::filesystem::path& file, const Selection& selection)
    : runs_(file), selected_(numbers_selected(runs_, selection)) {}

void Overview::read(Stages stages, const std::function<void(RunRecord)>& take) {
    std::unordered_map<std::string_view, const Run*> matrices;
    // By name, so that the gate of one host does not take the place of a check of the cluster.
    std::map<std::string, const Run*> latest_checks;
    for (const std::size_t number : selected_) {
        const Run& run = runs_.run(number);
        if (run.test == matrix_test) matrices.emplace(run.run_id, &run);
        if (!is_check(run)) continue;
        // Only a check of one host can be a gate, and the facts of a large check take long to read.
        const Run*& latest =
            latest_checks[run.hosts == 1 ? matrix_plan_in(runs_.run_wide_facts(number)).name : "check"];
        if (latest == nullptr || run.started >= latest->started) latest = &run;
    }
    const auto is_latest_check = [&](const Run* run) {
        return std::ranges::any_of(latest_checks, [&](const auto& named) { return named.second == run; });
    };
    const auto selected_matrix_of = [&](std::size_t number) -> const Run* {
        if (matrices.empty() || runs_.run(number).test == matrix_test) return nullptr;
        const std::optional<MatrixLink> link = matrix_link_in(runs_.run_wide_facts(number));
        const auto found = link ? matrices.find(link->matrix_id) : matrices.end();
        return found == matrices.end() ? nullptr : found->second;
    };

    for (std::size_t number = 0; number < runs_.size(); ++number) {
        // Without its runs, a matrix would look as if it had never started.
        const Run* const matrix = selected_matrix_of(number);
        if (matrix == nullptr && !std::ranges::binary_search(selected_, number)) continue;
        number_of_[runs_.run(number).run_id] = number;
        // Only the check's own record says what a condensed stage found of the healthy hosts.
        const bool is_condensed =
            matrix != nullptr && is_check(*matrix) && (stages == Stages::condensed || !is_latest_check(matrix));
        take(is_condensed ? runs_.condensed_record(number) : runs_.record(number, Timings::skip));
    }
}

RunRecord Overview::whole(const std::string& run_id) { return runs_.record(number_of_.at(run_id), Timings::read); }

}  // namespace rollcall
