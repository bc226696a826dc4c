#include "choose_run.hpp"

#include <fmt/format.h>

#include <vector>

#include "core/errors.hpp"
#include "core/text.hpp"
#include "store/results_reader.hpp"

namespace rollcall {

std::string choose_run(const std::filesystem::path& file, const std::string& wanted) {
    if (wanted.empty()) throw UsageError("--run is empty. Give a run's id, the start of one, or last.");
    const std::vector<Run> runs = list_runs(file);
    if (runs.empty()) throw UsageError(fmt::format("{} holds no runs yet. Run a test first.", file.string()));
    if (wanted == "last") return runs.back().run_id;

    std::vector<std::string> matches;
    for (const auto& run : runs) {
        if (run.run_id == wanted) return wanted;
        if (run.run_id.starts_with(wanted)) matches.push_back(run.run_id);
    }
    if (matches.empty()) {
        throw UsageError(fmt::format("{} holds no run {}. To list its runs: {}", file.string(), wanted,
                                     shell_line({"rollcall", "show", file})));
    }
    if (matches.size() > 1) {
        throw UsageError(fmt::format("{} is the start of {}: {}. Give more of the id.", wanted,
                                     count_of(matches.size(), "run"), list_of(matches, 3)));
    }
    return matches.front();
}

}  // namespace rollcall
