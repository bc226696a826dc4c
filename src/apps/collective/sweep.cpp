#include "collective/sweep.hpp"

#include <fmt/format.h>

#include "backends/mpi/mpi_backend.hpp"
#include "backends/nccl/nccl_backend.hpp"
#include "core/text.hpp"
#include "job/exchange.hpp"
#include "judge/limits.hpp"
#include "launch/affinity.hpp"
#include "launch/relaunch.hpp"
#include "measure/memory_fit.hpp"

namespace rollcall {

void Sweep::run() {
    accept_arguments();
    if (take_roll() && make_plan() && open_backend()) {
        enter("creating the communicator");
        backend_->connect();
        const std::span<const std::uint64_t> sizes = sizes_that_fit();
        recorder_.begin();
        measure_all(sizes);
        if (job_.is_lead()) judge(sizes.size() == plan_.range.sizes.size());
        share_record();
        enter("closing the communicator");
        backend_->disconnect();
    }
    enter("releasing memory");
    backend_.reset();
}

void Sweep::accept_arguments() {
    enter("checking the arguments and files");
    std::string refusal = invocation_.refusal;
    try {
        if (job_.is_lead() && refusal.empty()) recorder_.check_files();
    } catch (const UsageError& error) {
        refusal = error.what();
    }
    for (const std::string& other : job_.gather(refusal)) {
        if (refusal.empty()) refusal = other;
    }
    refusal = job_.broadcast(refusal);
    if (!refusal.empty()) throw UsageError(refusal);
    options_.meter.seed = broadcast(job_, options_.meter.seed);
    // Never over the side channel, which must not be able to name a file.
    if (job_.uses_mpi()) {
        const std::string file =
            job_.broadcast(options_.results ? std::filesystem::absolute(*options_.results).string() : "");
        if (!job_.is_lead())
            recorder_.use_results_file(file.empty() ? std::nullopt : std::optional<std::filesystem::path>(file));
    }
    share_record();
}

bool Sweep::take_roll() {
    enter("looking for GPUs");
    const Task own = survey_task(invocation_);
    enter("dealing the ranks");
    tasks_ = gather(job_, own);
    roster_ = broadcast(job_, job_.is_lead() ? make_roster(invocation_, tasks_, job_.uses_mpi()) : Roster{});
    watchdog_.introduce(ranks());
    std::ranges::copy_if(ranks(), std::back_inserter(own_ranks_),
                         [&](const Rank& rank) { return rank.process == job_.process(); });

    recorder_.edit([&](RunRecord& record) {
        record.run.backend = name_of(roster_.backend);
        record.run.processes = job_.processes();
        record.run.hosts = static_cast<int>(hosts_of(tasks_).size());
        record.run.ranks = static_cast<int>(ranks().size());
        record.ranks = ranks();
        std::ranges::move(facts_of(tasks_), std::back_inserter(record.facts));
    });
    recorder_.add(roster_.deal.notes, roster_.deal.findings);
    return roster_.can_run();
}

bool Sweep::make_plan() {
    const Platform platform{static_cast<int>(ranks().size()), roster_.backend == BackendKind::nccl, roster_.lacks_fp8};
    plan_ = plan_sweep(options_.sweep, *invocation_.collective, platform);
    recorder_.edit([&](RunRecord& record) {
        record.run.min_bytes = plan_.range.min_bytes;
        record.run.max_bytes = plan_.range.max_bytes;
        record.run.step_bytes = plan_.range.step_bytes;
        record.run.step_factor = plan_.range.step_factor;
    });
    recorder_.add(plan_.notes, plan_.findings);
    return !plan_.arithmetics.empty();
}

// All must have their GPUs before any waits for the others inside NCCL.
bool Sweep::open_backend() {
    enter("opening the GPUs");
    const Rank& first = own_ranks_.front();
    std::vector<Fact> bindings;
    std::vector<Finding> failures;
    try {
        if (roster_.backend == BackendKind::mpi) {
            backend_ = make_mpi_backend(first.rank);
        } else {
            const std::string binding = options_.binds ? bind_near_gpus(own_ranks_) : "none";
            bindings.push_back({first.host, fmt::format("binding.{}", job_.process()), binding});
            backend_ = make_nccl_backend(job_, {own_ranks_, plan_.ranks, shares_a_gpu(own_ranks_)});
        }
    } catch (const Failure& failure) {
        const Rank& rank = ranks()[std::max(failure.rank(), first.rank)];
        failures.push_back(
            {Verdict::error, rank.rank, rank.host, fmt::format("{}: {}", describe(rank), failure.what())});
    }

    enter("waiting for all to open their GPUs");
    bindings = gather_joined(job_, bindings);
    failures = gather_joined(job_, failures);
    recorder_.edit([&](RunRecord& record) { std::ranges::move(bindings, std::back_inserter(record.facts)); });
    recorder_.add({}, failures);
    share_record();
    return broadcast(job_, failures.empty());
}

std::span<const std::uint64_t> Sweep::sizes_that_fit() {
    enter("measuring the free memory");
    std::vector<Memory> own(own_ranks_.size());
    for (int local = 0; local < std::ssize(own); ++local) own[local] = backend_->memory(local);
    const std::vector<Memory> all = gather_joined(job_, own);
    const MemoryFit fit = job_.is_lead() ? fit_in_memory(plan_, ranks(), all) : MemoryFit{};
    recorder_.add(fit.notes, fit.findings);
    share_record();
    return std::span(plan_.range.sizes).first(broadcast(job_, fit.sizes));
}

void Sweep::measure_all(std::span<const std::uint64_t> sizes) {
    if (sizes.empty()) return;
    enter("allocating buffers");
    Meter meter(job_, watchdog_.progress(), *backend_, own_ranks_, plan_.buffers_for(sizes.back()), options_.meter);
    for (const Arithmetic& arithmetic : plan_.arithmetics) {
        for (const int root : plan_.roots) {
            for (const std::uint64_t bytes : sizes) measure(meter, {arithmetic, root, bytes});
        }
    }
}

// Each placement is kept as soon as it is measured, and by the heirs too before it is printed.
void Sweep::measure(Meter& meter, const Point& point) {
    for (const bool in_place : plan_.in_place) {
        const Call call = plan_.call(point, in_place);
        std::pair<Row, std::vector<Finding>> result;
        if (const auto measurement = meter.measure(point, call)) {
            result.first = measurement->row;
            if (!measurement->mismatches.empty()) {
                result.second =
                    judge_mismatches(result.first, measurement->mismatches, ranks(), repeat_command(point, call));
            }
            recorder_.add_row(result.first, result.second);
        }
        result = broadcast(job_, result);
        if (!job_.is_lead()) recorder_.add_row(result.first, result.second);
    }
    job_.barrier();
    recorder_.end_line();
}

void Sweep::judge(bool largest_ran) {
    const RunRecord record = recorder_.record();
    std::vector<Finding> findings = judge_limits(record.run, record.rows, largest_ran, shares_a_gpu(ranks()));
    for (Finding& finding : findings) {
        if (finding.kind == Verdict::slow && !roster_.slow_hint.empty())
            finding.text += " Note that " + roster_.slow_hint;
    }
    recorder_.add({}, findings);
}

/// Gives the others the lead's record, but for the rows, which they get one by one.
void Sweep::share_record() {
    RunRecord shared = job_.is_lead() ? recorder_.record() : RunRecord{};
    shared.rows.clear();
    shared = broadcast(job_, shared);
    if (job_.is_lead()) return;
    recorder_.edit([&](RunRecord& record) {
        shared.rows = std::move(record.rows);
        record = std::move(shared);
    });
}

std::string Sweep::repeat_command(const Point& point, const Call& call) const {
    std::vector<std::string> words = relaunch_words(invocation_.launch, tasks_);
    std::ranges::move(common_settings_words(tasks_), std::back_inserter(words));
    words.push_back(invocation_.words.front());
    std::ranges::move(repeat_flags(options_, roster_.backend, point, call), std::back_inserter(words));
    return shell_line(words);
}

bool Sweep::shares_a_gpu(const std::vector<Rank>& some) const {
    const std::vector<int> sharers = count_sharers(ranks());
    return std::ranges::any_of(some, [&](const Rank& rank) { return rank.device >= 0 && sharers[rank.rank] > 1; });
}

}  // namespace rollcall
