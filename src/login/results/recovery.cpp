#include "login/results/recovery.hpp"

#include <fmt/format.h>
#include <algorithm>
#include "core/errors.hpp"
#include "core/replay_rows.hpp"
#include "core/text.hpp"
#include "login/launch/abandoned_runs.hpp"
#include "store/results_reader.hpp"
#include "store/run_writer.hpp"

namespace rollcall {
namespace {

std::string why_kept(const KeptLog& log, bool assume_dead) {
    if (log.reason == KeptLog::Reason::running) return fmt::format("its job is running here, as pid {}.", log.pid);
    if (log.reason == KeptLog::Reason::remote && !assume_dead) {
        return fmt::format("its job on {} may be alive, as it wrote {} s ago. If it is dead, pass --assume-dead.",
                           log.host, log.idle_time.count());
    }
    return "it is unreadable, from a newer Rollcall, or still being written.";
}

std::string why_kept(const PendingRun& pending, bool assume_dead) {
    using State = PendingRun::State;
    if (pending.state() == State::running) return "its job is running, and was started here.";
    if (pending.state() == State::running_elsewhere) {
        return fmt::format("rollcall on {} is running its job, or was within the last minute.", pending.caller());
    }
    if (pending.state() == State::unreadable) return "it cannot be read.";
    if (!pending.is_own()) return "it belongs to another user. Ask that user to run rollcall recover.";
    if (pending.state() == State::stale && !assume_dead) {
        return fmt::format(
            "rollcall on {} may only be suspended, and fetching its run would end its job. If it is "
            "dead, pass --assume-dead.",
            pending.caller());
    }
    return fmt::format(
        "its run could not be fetched from {} on {}. Try again when ssh reaches them, or inside a Slurm "
        "allocation that holds them. To give the run up, remove this file.",
        pending.folder(), list_of(pending.hosts()));
}

std::string describe_stored(const std::string& file, const std::vector<std::string>& ids) {
    std::string text;
    ResultsReader reader(file);
    for (std::size_t i = 0; i < reader.size(); ++i) {
        const Run& run = reader.run(i);
        if (std::ranges::find(ids, run.run_id) == ids.end()) continue;
        const RunRecord record = reader.record(i, Timings::skip);
        text += fmt::format("Stored run {} in {}: {}, {}, {}.\n", one_line(run.run_id), one_line(shell_line({file})),
                            one_line(run.test), count_of(count_measured_rows(record), "row"), name_of(run.verdict));
    }
    return text;
}

}  // namespace

std::string recover(const RecoverOptions& options) {
    require_appendable(options.file);
    Recovered recovered = recover_runs(options.file, options.assume_dead);
    std::ranges::move(recover_abandoned_runs(options.file, options.assume_dead), std::back_inserter(recovered.run_ids));
    const std::string file = one_line(shell_line({options.file}));

    std::string text = recovered.run_ids.empty() ? "" : describe_stored(options.file, recovered.run_ids);
    const auto add_left = [&](const std::filesystem::path& path, const std::string& why) {
        text += one_line(fmt::format("Left {}: {}", path.filename().string(), why)) + '\n';
    };
    for (const KeptLog& log : recovered.kept) add_left(log.path, why_kept(log, options.assume_dead));
    for (const auto& pending : PendingRun::read_all(options.file))
        add_left(pending->path(), why_kept(*pending, options.assume_dead));
    if (!text.empty()) return text;
    if (!std::filesystem::exists(options.file)) {
        throw UsageError(fmt::format("there is no {}, and no job left rows for it. Name the results file.", file));
    }
    return fmt::format("Nothing to recover for {}.\n", file);
}

}  // namespace rollcall
