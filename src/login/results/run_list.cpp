#include "login/results/run_list.hpp"

#include "core/matrix_plan.hpp"
#include "report/terminal/grid.hpp"

namespace rollcall {
namespace {

std::string or_dash(const std::string& text) { return text.empty() ? "-" : text; }

}  // namespace

std::string list_runs(const std::string& file, const Selection& selection) {
    KnownRuns reader(file);
    Grid grid{{"run", "started", "test", "backend", "ranks", "hosts", "verdict"}};
    if (reader.size() == 0) return format_grid(std::move(grid));
    bool has_matrix = false;
    for (std::size_t i = 0; i < reader.size(); ++i) has_matrix |= reader.run(i).test == matrix_test;
    if (has_matrix) grid.front().emplace_back("case");
    for (const std::size_t number : numbers_selected(reader, selection)) {
        const Run& run = reader.run(number);
        grid.push_back({run.run_id, or_dash(run.started), or_dash(run.test), or_dash(run.backend),
                        std::to_string(run.ranks), std::to_string(run.hosts), std::string(name_of(run.verdict))});
        if (has_matrix) grid.back().push_back(or_dash(tag_in(reader.facts(number), "case")));
    }
    return format_grid(std::move(grid));
}

}  // namespace rollcall
