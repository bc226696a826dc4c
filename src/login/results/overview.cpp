#include "login/results/overview.hpp"

#include <algorithm>
#include <optional>
#include <unordered_set>
#include <utility>

#include "core/matrix_plan.hpp"

namespace rollcall {

Overview::Overview(const std::filesystem::path& file, const Selection& selection)
    : runs_(file), selected_(numbers_selected(runs_, selection)) {}

void Overview::read(Stages stages, const std::function<void(RunRecord)>& take) {
    // Without its runs, a matrix would look as if it had never started.
    std::unordered_set<std::string> selected_matrices;
    for (const std::size_t number : selected_) {
        if (runs_.run(number).test == matrix_test) selected_matrices.insert(runs_.run(number).run_id);
    }
    std::unordered_set<std::string> checks;
    const Run* latest_check = nullptr;
    for (std::size_t number = 0; number < runs_.size(); ++number) {
        const Run& run = runs_.run(number);
        // Without the record of its check, only a whole stage says which hosts passed.
        if (!is_check(run) || !selected_matrices.contains(run.run_id)) continue;
        checks.insert(run.run_id);
        if (latest_check == nullptr || run.started >= latest_check->started) latest_check = &run;
    }
    const bool reads_latest_whole = stages == Stages::latest_check_whole && latest_check != nullptr;

    for (std::size_t number = 0; number < runs_.size(); ++number) {
        const bool is_selected = std::ranges::binary_search(selected_, number);
        const bool may_be_linked = runs_.run(number).test != matrix_test;
        if (!is_selected && (selected_matrices.empty() || !may_be_linked)) continue;
        const bool needs_link = may_be_linked && (!is_selected || !checks.empty());
        const auto link = needs_link ? matrix_link_in(runs_.run_wide_facts(number)) : std::nullopt;
        if (!is_selected && !(link && selected_matrices.contains(link->matrix_id))) continue;

        number_of_[runs_.run(number).run_id] = number;
        const bool is_stage = link && checks.contains(link->matrix_id);
        const bool is_read_whole = !is_stage || (reads_latest_whole && link->matrix_id == latest_check->run_id);
        take(is_read_whole ? runs_.record(number, Timings::skip) : runs_.condensed_record(number));
    }
}

RunRecord Overview::whole(const std::string& run_id) { return runs_.record(number_of_.at(run_id), Timings::read); }

}  // namespace rollcall
