#include "programs/burn/process_load.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>

#include "control/exchange.hpp"
#include "core/burn_work.hpp"
#include "core/gpu_faults.hpp"
#include "core/vendor.hpp"
#include "programs/burn/judge/wrong_data.hpp"
#include "ranks/assignment.hpp"

namespace rollcall::burn {
namespace {

std::string work_and_phase(const BurnRow& row) { return fmt::format("{} in the {} phase", name_work(row), row.phase); }

}  // namespace

ProcessLoad::ProcessLoad(RunContext& context, Collector& collector, const BurnOptions& options,
                         const std::vector<Rank>& ranks, const std::vector<Device*>& devices)
    : context_(context),
      collector_(collector),
      options_(options),
      record_(context.recorder.record()),
      parts_(record_.ranks, record_.parts),
      stall_s_(context.options.timeout_s > 0 ? context.options.timeout_s / 2 : 60) {
    for (std::size_t local = 0; local < ranks.size(); ++local)
        loads_.emplace_back(ranks[local], *devices[local], options, context.options.measure.seed);
    // Its threads start only now, because loading the matrix library changes the environment.
    sampler_.emplace(ranks, context.ranks().size(), options.duration_s);
}

ProcessLoad::~ProcessLoad() {
    context_.progress.set_stall_source(nullptr);
    context_.progress.set_wrong_data_source(nullptr);
}

std::vector<RankSetUp> ProcessLoad::allocate() {
    context_.progress.enter("measuring the free memory");
    context_.control.barrier();
    std::vector<Memory> memory;
    memory.reserve(loads_.size());
    for (const RankLoad& load : loads_) memory.push_back(load.memory());
    context_.control.barrier();  // ranks that share memory must all measure it before any takes its part

    context_.progress.enter("allocating the memory to test");
    const std::vector<int> sharers = count_sharers(context_.ranks());
    std::vector<RankSetUp> set_ups;
    for (RankLoad& load : loads_) {
        const Rank& rank = load.rank();
        load.allocate({memory[set_ups.size()], sharers[rank.rank], rank.device >= 0, options_.duration_s,
                       options_.max_memory_bytes},
                      context_.options.binds, hooks_for(rank.rank));
        set_ups.push_back(load.set_up());
        context_.progress.keep_alive();
    }
    context_.progress.set_stall_source([this] { return stalls(); });
    return set_ups;
}

LoadThread::Hooks ProcessLoad::hooks_for(int rank) {
    return {.must_stop = [this, rank] { return context_.watchdog.is_job_ending() || sampler_->is_too_hot(rank); },
            .on_wrong_data =
                [this](const BurnRow& row, const std::string& first_wrong) {
                    const std::lock_guard lock(mutex_);
                    if (reported_.emplace(row.rank, row.phase, row.work).second)
                        collector_.send_at_once(wrong_data_finding(record_, row, first_wrong));
                },
            .on_failure =
                [this](const BurnRow& row, const Failure& failure) {
                    send_last_telemetry();
                    context_.watchdog.fail(Failure(fmt::format("{} failed during {}: {}", parts_.name(row.rank),
                                                               work_and_phase(row), failure.what()),
                                                   row.rank));
                }};
}

std::vector<double> ProcessLoad::time_shape(const ShapeChoice& choice) {
    std::vector<RankLoad*> chosen;
    for (RankLoad& load : loads_) {
        if (load.use_shape(choice)) chosen.push_back(&load);
    }
    for (RankLoad* const load : chosen) {
        sampler_->set_work(load->rank().rank, {.phase = BurnRow::compute});
        load->start({.phase = BurnRow::compute, .work = std::string(name_of(choice.type))});
    }
    for (RankLoad* const load : chosen) load->thread().finish();
    is_beside_collective_ = false;
    wait_until_work_is_queued();
    context_.progress.wait_for_queued_work([this] { wait_until_idle(); });

    std::vector<double> rates;
    for (RankLoad* const load : chosen) {
        const LoadResult result = load->thread().take_result().value_or(LoadResult{});
        load->tally().add(result.row, {});
        if (result.rates.empty()) continue;
        // The wall time counts too, because it is what delays a stop. A GPU's first batch includes loading a kernel,
        // so its fastest batch counts. A CPU that has other work is fast only for a moment, so its mean counts.
        const double products_per_s = load->rank().device >= 0
                                          ? result.operations_per_s
                                          : static_cast<double>(result.row.operations) / result.row.seconds;
        rates.push_back(std::min(std::ranges::max(result.rates), products_per_s * choice.shape().flop() / 1e12));
    }
    return rates;
}

void ProcessLoad::choose_shapes(std::vector<ShapeChoice>& choices) {
    while (!std::ranges::all_of(choices, &ShapeChoice::is_final)) {
        context_.progress.enter("choosing the shapes of the matrices");
        std::vector<std::vector<double>> rates;
        rates.reserve(choices.size());
        for (const ShapeChoice& choice : choices)
            rates.push_back(choice.is_final ? std::vector<double>{} : time_shape(choice));

        context_.progress.enter("waiting for all ranks to time their products");
        const auto by_process = gather(context_.control, rates);
        for (std::size_t i = 0; i < choices.size(); ++i) {
            std::vector<double> all;
            for (const auto& each : by_process) std::ranges::copy(each[i], std::back_inserter(all));
            advance_choice(choices[i], all);
        }
        choices = broadcast(context_.control, choices);
    }
    for (const ShapeChoice& choice : choices) {
        for (RankLoad& load : loads_) load.use_shape(choice);
    }
}

void ProcessLoad::start(const Turn& turn) {
    is_beside_collective_ = turn.has_collectives();
    if (!turn.has_collectives())
        context_.progress.set_wrong_data_source([this] { return ranks_with_unreported_wrong_data(); });
    for (RankLoad& load : loads_) {
        const int rank = load.rank().rank;
        const bool works = !sampler_->is_too_hot(rank) && (load.start(turn) || turn.has_collectives());
        sampler_->set_work(rank, works ? Activity{turn.period, turn.phase, turn.work} : Activity{});
    }
}

void ProcessLoad::wait_briefly() {
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
    stay_if_job_is_ending();
    if (longest_batch_s() < std::min(stall_s_ / 2, 5.0)) context_.progress.keep_alive();
    context_.recorder.add_queued_findings();
}

void ProcessLoad::wait_until_work_is_queued() {
    const auto is_loading_kernels = [](const RankLoad& load) {
        const auto batch = load.thread().running_batch();
        return batch && !batch->has_queued_work;
    };
    while (std::ranges::any_of(loads_, is_loading_kernels)) wait_briefly();
}

void ProcessLoad::wait_until_idle() {
    is_beside_collective_ = false;
    for (RankLoad& load : loads_) load.thread().finish();
    for (const RankLoad& load : loads_) {
        while (load.thread().running_batch()) wait_briefly();
    }
    stay_if_job_is_ending();
}

void ProcessLoad::finish() {
    wait_until_idle();
    for (RankLoad& load : loads_) {
        if (const auto result = load.thread().take_result()) load.tally().add(result->row, result->rates);
    }
}

void ProcessLoad::add_calls(std::size_t local_rank, BurnRow row, const BatchResult& calls) {
    RankLoad& load = loads_[local_rank];
    row.rank = load.rank().rank;
    row.operations = calls.operations;
    row.wrong = calls.wrong;
    load.tally().add(row, calls.rates);
}

bool ProcessLoad::has_done_enough() const {
    return std::ranges::all_of(loads_, [](const RankLoad& load) { return load.thread().has_done_enough(); });
}

std::size_t ProcessLoad::ranks_too_hot() const {
    return std::ranges::count_if(loads_, [&](const RankLoad& load) { return sampler_->is_too_hot(load.rank().rank); });
}

void ProcessLoad::stay_if_job_is_ending() const {
    while (context_.watchdog.is_job_ending()) std::this_thread::sleep_for(std::chrono::hours(1));
}

void ProcessLoad::report() {
    std::vector<BurnRow> rows;
    for (RankLoad& load : loads_) std::ranges::move(load.tally().take_changed_rows(), std::back_inserter(rows));
    for (BurnRow& row : rows) sampler_->summarise(row);
    collector_.collect(std::move(rows), sampler_->take_update());
}

void ProcessLoad::stop_telemetry() {
    for (const RankLoad& load : loads_) sampler_->set_work(load.rank().rank, {});
    sampler_->stop();
}

void ProcessLoad::send_last_telemetry() {
    sampler_->stop();
    RunRecord record = record_;
    for (const Finding& finding : TelemetryJudge().add({sampler_->take_update()}, record))
        collector_.send_at_once(finding);
}

double ProcessLoad::longest_batch_s() const {
    double longest_s = 0;
    for (const RankLoad& load : loads_) {
        if (const auto batch = load.thread().running_batch()) longest_s = std::max(longest_s, batch->age_s);
    }
    return longest_s;
}

std::vector<Stall> ProcessLoad::stalls() const {
    std::vector<Stall> found;
    for (const RankLoad& load : loads_) {
        const auto batch = load.thread().running_batch();
        if (!batch || batch->age_s <= stall_s_) continue;
        const int rank = load.rank().rank;
        const std::string advice = load.rank().device < 0
                                       ? "Look in dmesg on that host."
                                       : fmt::format("Look for {} in dmesg on that host, and reset the GPU with {}.",
                                                     gpu_vendor.error_log_tag, gpu_vendor.reset_command);
        found.push_back(
            {parts_.blame(Verdict::hung, rank,
                          fmt::format("{} hangs in {}. {} Its last work has not finished after {:.0f} s. If "
                                      "it is only slow, raise --timeout.",
                                      parts_.name(rank), work_and_phase(batch->row), advice, batch->age_s),
                          part_fault("hangs in " + name_work(batch->row),
                                     load.rank().device < 0 ? "look in dmesg" : reset_step)),
             is_beside_collective_});
    }
    return found;
}

// The stream counts wrong data even in a batch that never finishes.
std::vector<int> ProcessLoad::ranks_with_unreported_wrong_data() {
    const std::lock_guard lock(mutex_);
    std::vector<int> ranks;
    for (const RankLoad& load : loads_) {
        if (reported_.empty() && load.stream().failed_verifications() > 0) ranks.push_back(load.rank().rank);
    }
    return ranks;
}

}  // namespace rollcall::burn
