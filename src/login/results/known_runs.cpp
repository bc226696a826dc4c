#include "login/results/known_runs.hpp"

#include <fmt/format.h>

#include "core/errors.hpp"
#include "core/text.hpp"
#include "login/launch/pending_run.hpp"
#include "system/console.hpp"

namespace rollcall {
namespace {

std::vector<RunRecord> runs_left_on_hosts(const std::filesystem::path& file) {
    std::vector<RunRecord> runs;
    for (const auto& pending : PendingRun::read_all(file)) {
        if (pending->state() != PendingRun::State::caller_dead && pending->state() != PendingRun::State::stale)
            continue;
        auto run = pending->run_without_rows(fmt::format("Its rows and verdict are still on {}. To fetch them: {}",
                                                         list_of(pending->hosts()),
                                                         shell_line({"rollcall", "recover", file})));
        if (run) runs.push_back(std::move(*run));
    }
    return runs;
}

}  // namespace

KnownRuns::KnownRuns(const std::filesystem::path& file) try : ResultsWithLogs(file, runs_left_on_hosts(file)) {
} catch (const UsageError&) {
    // The file's first job may not have stored its run yet.
    warn_of_unseen_jobs(file);
}

bool is_results_file_in_use(const std::filesystem::path& file) {
    std::error_code ignored;
    return std::filesystem::exists(file, ignored) || has_row_logs(file) || !PendingRun::read_all(file).empty();
}

void warn_of_unseen_jobs(const std::filesystem::path& file) {
    auto [hosts, unreadable] = skipped_logs(file);
    for (const auto& pending : PendingRun::read_all(file)) {
        if (pending->is_marked_stored()) continue;
        if (pending->state() == PendingRun::State::running_elsewhere) hosts.insert(pending->caller());
        if (pending->state() == PendingRun::State::unreadable) unreadable.insert(pending->path().filename());
    }

    if (!hosts.empty()) {
        print_warning(fmt::format(
            "a job on {} has not stored its run yet, so that run is not shown. The job is running, or was killed "
            "within the last minute. If it is dead, run: {}",
            list_of({hosts.begin(), hosts.end()}, 3), shell_line({"rollcall", "recover", file, "--assume-dead"})));
    }
    if (!unreadable.empty()) {
        print_warning(fmt::format(
            "{} cannot be read, so a run may be missing here. As the file's owner, or with a newer Rollcall, run: {}",
            list_of({unreadable.begin(), unreadable.end()}, 3), shell_line({"rollcall", "recover", file})));
    }
}

}  // namespace rollcall
