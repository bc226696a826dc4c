#include "runner/run_context.hpp"

#include "control/exchange.hpp"
#include "ranks/relaunch.hpp"

namespace rollcall {

void RunContext::accept_arguments(Body& body) {
    progress.enter("checking the arguments and files");
    std::string refusal = invocation.refusal;
    try {
        if (job.is_lead() && refusal.empty()) {
            recorder.check_files();
            body.read_files();
        }
    } catch (const UsageError& error) {
        refusal = error.what();
    }
    for (const std::string& other : job.gather(refusal)) {
        if (refusal.empty()) refusal = other;
    }
    refusal = job.broadcast(refusal);
    if (!refusal.empty()) throw UsageError(refusal);
    options.meter.seed = broadcast(job, options.meter.seed);
    // Never over the side channel, which must not be able to name a file.
    if (job.uses_mpi()) {
        const std::string file =
            job.broadcast(options.results ? std::filesystem::absolute(*options.results).string() : "");
        if (!job.is_lead())
            recorder.use_results_file(file.empty() ? std::nullopt : std::optional<std::filesystem::path>(file));
    }
    share_record();
}

void RunContext::take_roll() {
    progress.enter("looking for GPUs", survey_stretch_s(invocation));
    const Task own = survey_task(invocation);
    progress.enter("dealing the ranks", survey_stretch_s(invocation));
    tasks = gather(job, own);
    roster = broadcast(job, job.is_lead() ? make_roster(invocation, tasks, job.uses_mpi()) : Roster{});
    watchdog.introduce(ranks());
    std::ranges::copy_if(ranks(), std::back_inserter(own_ranks),
                         [&](const Rank& rank) { return rank.process == job.process(); });

    recorder.edit([&](RunRecord& record) {
        record.run.backend = name_of(roster.backend);
        record.run.processes = job.processes();
        record.run.hosts = static_cast<int>(hosts_of(tasks).size());
        record.run.ranks = static_cast<int>(ranks().size());
        record.ranks = ranks();
        std::ranges::move(facts_of(tasks), std::back_inserter(record.facts));
    });
    recorder.add(roster.deal.notes, roster.deal.findings);
    recorder.add({}, roster.set_aside.findings);
    if (roster.can_run() && roster.backend == BackendKind::mpi) require_meaning_on_mpi(options);
}

void RunContext::share_record() {
    RunRecord shared = job.is_lead() ? recorder.record() : RunRecord{};
    shared.rows.clear();
    shared = broadcast(job, shared);
    if (job.is_lead()) return;
    recorder.edit([&](RunRecord& record) {
        shared.rows = std::move(record.rows);
        record = std::move(shared);
    });
}

std::vector<std::string> RunContext::relaunch() const {
    if (!job.is_lead()) return {};
    std::vector<std::string> words = relaunch_words(invocation.launch, tasks);
    std::ranges::move(common_settings_words(tasks), std::back_inserter(words));
    words.push_back(invocation.words.front());
    return words;
}

bool RunContext::shares_a_gpu(const std::vector<Rank>& some) const {
    const std::vector<int> sharers = count_sharers(ranks());
    return std::ranges::any_of(some, [&](const Rank& rank) { return rank.device >= 0 && sharers[rank.rank] > 1; });
}

}  // namespace rollcall
