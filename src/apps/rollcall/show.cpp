#include "show.hpp"

#include "choose_run.hpp"
#include "grid.hpp"
#include "report/table.hpp"
#include "store/results_reader.hpp"

namespace rollcall {
namespace {

std::string or_dash(const std::string& text) { return text.empty() ? "-" : text; }

std::string format_runs(const std::vector<Run>& runs) {
    Grid grid{{"run", "started", "test", "backend", "ranks", "hosts", "verdict"}};
    for (const auto& run : runs) {
        grid.push_back({run.run_id, or_dash(run.started), or_dash(run.test), or_dash(run.backend),
                        std::to_string(run.ranks), std::to_string(run.hosts), std::string(name_of(run.verdict))});
    }
    return format_grid(std::move(grid));
}

}  // namespace

std::string show(const ShowOptions& options) {
    if (!options.run) return format_runs(list_runs(options.file));
    return format_run(read_run(options.file, choose_run(options.file, *options.run)));
}

}  // namespace rollcall
