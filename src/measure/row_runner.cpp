#include "measure/row_runner.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <utility>

#include "control/exchange.hpp"
#include "core/algorithm_names.hpp"
#include "core/stopwatch.hpp"
#include "measure/memory_fit.hpp"
#include "measure/retiming.hpp"

namespace rollcall {
namespace {

/// A step may take the timeout plus this many times its expected duration.
constexpr double step_margin = 4;

/// After this many calls the processes ask each other for wrong data. If there is any, the row ends early to report it.
constexpr std::int64_t calls_between_error_polls = 1024;

}  // namespace

RowRunner::RowRunner(ControlPlane& control, ThreadTeam& team, Progress& progress, ProcessCommunicator& communicator,
                     const Plan& plan, std::vector<Group> groups, const BufferBytes& capacity,
                     const MeasureOptions& options)
    : control_(control),
      team_(team),
      progress_(progress),
      communicator_(communicator),
      plan_(plan),
      groups_(std::move(groups)),
      capacity_(capacity),
      options_(options),
      order_(call_order(plan.method, options)),
      queues_work_(communicator.for_thread(0).queues_work()) {
    thread_runners_.reserve(team.size());
    for (int thread = 0; thread < team.size(); ++thread) {
        thread_runners_.emplace_back(communicator.for_thread(thread), ThreadSync{team, thread, progress}, plan,
                                     capacity, options);
    }
    std::vector<const Communicator*> communicators(team.size());
    for (int thread = 0; thread < team.size(); ++thread) communicators[thread] = &communicator.for_thread(thread);
    progress.set_wrong_data_source([communicators] { return ranks_with_failed_verifications(communicators); });
}

// After a failure the communicators are not destroyed, and the watchdog still has to ask them for wrong data.
RowRunner::~RowRunner() {
    if (std::uncaught_exceptions() == 0) progress_.set_wrong_data_source(nullptr);
}

bool RowRunner::register_buffers() {
    std::atomic<bool> all_did = true;
    on_each_thread([&](ThreadRunner& runner) {
        if (!runner.register_buffers()) all_did = false;
    });
    return all_did;
}

std::optional<Measurement> RowRunner::measure(const Point& point, bool in_place) {
    const Call call = plan_.call(point, in_place);
    const std::uint64_t bytes = std::max<std::uint64_t>(bytes_of(call), 1);
    // The watchdog's estimates start from those of the previous row, and grow with the size.
    const double growth = std::max(1.0, static_cast<double>(bytes) / static_cast<double>(row_bytes_));
    call_s_ *= growth;
    fill_and_verify_s_ *= growth;
    row_bytes_ = bytes;
    const std::int64_t slots = slots_for_row(plan_, options_, capacity_, point, in_place);
    row_ = {describe(make_row(call, {0}, options_.average)) + name_suffix_, options_.verifies() ? slots : INT64_MAX};

    enter_step("preparing");
    on_each_thread([&](ThreadRunner& runner) { runner.prepare(point, in_place, slots); });
    warm_up();
    plan_.method.checks_every ? time_and_verify_each() : time();
    verify_each();

    enter_step("collecting the results of");
    const CallCount calls = thread_runners_.front().calls();
    std::vector<std::vector<Sample>> by_thread(thread_runners_.size());
    team_.run([&](int thread) { by_thread[thread] = thread_runners_[thread].finish(); });
    std::vector<Sample> samples;
    for (std::vector<Sample>& some : by_thread) std::ranges::move(some, std::back_inserter(samples));
    for (Sample& sample : samples) sample.choice = row_.choice.value_or(AlgorithmChoice{});
    samples = gather_joined(control_, samples);
    if (!control_.is_process_0()) return std::nullopt;

    Measurement measurement{make_row(plan_, point, in_place, groups_, samples, options_), {}, row_.includes_suspension};
    measurement.row.calls = calls;
    for (const Sample& sample : samples)
        std::ranges::copy(sample.mismatches, std::back_inserter(measurement.mismatches));
    return measurement;
}

void RowRunner::shorten_rows(int iterations, const std::string& remark) {
    options_.warmups = 1;
    options_.iterations = iterations;
    order_ = call_order(plan_.method, options_);
    order_.verification_calls = 0;
    name_suffix_ = " " + remark;
}

void RowRunner::on_each_thread(const std::function<void(ThreadRunner&)>& step) {
    team_.run([&](int thread) { step(thread_runners_[thread]); });
}

void RowRunner::enter_step(std::string_view activity, double expected_s) {
    progress_.enter(fmt::format("{} {}", activity, row_.name), step_margin * std::max(call_s_, expected_s));
}

// On GPUs, as many as `queued` iterations may run before the host sees any progress.
void RowRunner::enter_loop_step(std::string_view activity, std::int64_t iterations, std::int64_t queued,
                                double iteration_s) {
    const double unobserved = queues_work_ ? std::max(static_cast<double>(queued), 1.0) : 1;
    progress_.enter(fmt::format("{} {}", activity, row_.name), step_margin * iteration_s * unobserved,
                    static_cast<int>(iterations), unobserved > 1);
}

// The barrier is a step of its own, so that the watchdog sees a process that never reaches it as behind the others.
void RowRunner::barrier_before(std::string_view activity) {
    progress_.enter(fmt::format("waiting at the barrier before {} {}", activity, row_.name));
    control_.barrier();
}

void RowRunner::capture(std::int64_t calls) {
    if (plan_.method.graph_launches == 0 || thread_runners_.front().has_graph(calls)) return;
    enter_loop_step("capturing", std::max<std::int64_t>(calls / order_.aggregated, 1), 1, call_s_);
    on_each_thread([&](ThreadRunner& runner) { runner.capture(calls); });
}

void RowRunner::fill_run_verify(std::int64_t first_call, const Batch& batch, const std::function<void()>& run) {
    const auto calls = static_cast<double>(batch.calls);
    if (options_.verifies()) {
        enter_step("filling the buffers for", fill_and_verify_s_ * calls);
        const Stopwatch clock;
        on_each_thread([&](ThreadRunner& runner) { runner.fill(first_call, batch); });
        fill_and_verify_s_ = 2 * clock.elapsed_s() / calls;
    }
    run();
    // This step begins even with -c 0, so that the watchdog sees which processes have finished their calls.
    enter_step(options_.verifies() ? "verifying" : "finishing", fill_and_verify_s_ * calls);
    if (options_.verifies()) on_each_thread([&](ThreadRunner& runner) { runner.verify(first_call, batch); });
}

void RowRunner::time_and_keep(const Batch& batch, int launches, const std::function<void()>& time_batch) {
    // The row's time already includes a suspension, so repeating later batches would not make it valid.
    if (row_.includes_suspension) {
        time_batch();
    } else {
        row_.includes_suspension = !time_without_suspension(control_, time_batch);
    }
    call_s_ = 0;
    for (ThreadRunner& runner : thread_runners_) {
        runner.keep_times(batch, launches);
        call_s_ = std::max(call_s_, runner.slowest_us() / 1e6);
    }
}

bool RowRunner::stops_after(const Batch& batch) {
    row_.calls_since_error_poll += batch.calls;
    if (options_.verifies() && row_.calls_since_error_poll >= calls_between_error_polls) {
        row_.calls_since_error_poll = 0;
        enter_step("waiting for the other ranks to verify");
        row_.is_stopped |= any_process(control_, std::ranges::any_of(thread_runners_, &ThreadRunner::has_failed));
    }
    return row_.is_stopped;
}

void RowRunner::observe(const std::function<void()>& make_calls) {
    const AlgorithmChoice choice = communicator_.observe_choice(make_calls);
    row_.choice = common_choice(row_.choice.value_or(choice), choice);
}

void RowRunner::warm_up() {
    for (Batch batch; batch.end() < order_.warmup_calls();) {
        // The run's first iteration is a batch of its own, because there is no estimate yet of how long a call takes.
        const std::int64_t most =
            std::exchange(has_made_a_call_, true) ? row_.batch_calls : std::min(row_.batch_calls, order_.aggregated);
        batch = batch_at(batch.end(), order_.warmup_calls(), most, order_.aggregated);
        fill_run_verify(0, batch, [&] {
            barrier_before("warming up");
            enter_loop_step("warming up", order_.warmups, batch.calls / order_.aggregated,
                            call_s_ * plan_.method.aggregated);
            const Stopwatch clock;
            observe([&] { on_each_thread([&](ThreadRunner& runner) { runner.warm_up(batch); }); });
            call_s_ = clock.elapsed_s() / static_cast<double>(batch.calls);
        });
        if (stops_after(batch)) return;
    }
}

// A graph's launches are timed one at a time so that each can be verified. With -c 0 they are timed together.
void RowRunner::time() {
    const int launches = static_cast<int>(order_.launches);
    const int at_once = options_.verifies() ? 1 : launches;
    for (int launch = 0; launch < launches; launch += at_once) {
        for (Batch batch; batch.end() < order_.loop_calls();) {
            batch = batch_at(batch.end(), order_.loop_calls(), row_.batch_calls, order_.aggregated);
            capture(batch.calls);
            time_and_keep(batch, at_once, [&] {
                fill_run_verify(order_.first_of_launch(launch), batch, [&] { time_batch(batch, launch, at_once); });
            });
            const bool ends_an_iteration = batch.end() % order_.aggregated == 0;
            if (stops_after(batch) && ends_an_iteration) return;
        }
    }
}

void RowRunner::time_batch(const Batch& batch, int first_launch, int launches) {
    const Method& method = plan_.method;
    barrier_before("timing");
    if (method.graph_launches > 0) {
        enter_loop_step("timing", order_.launches, launches, call_s_ * static_cast<double>(batch.calls));
    } else {
        enter_loop_step("timing", order_.iterations, method.blocking != 0 ? 1 : batch.calls / order_.aggregated,
                        call_s_ * method.aggregated);
    }
    on_each_thread([&](ThreadRunner& runner) { runner.time(batch, first_launch, launches); });
}

void RowRunner::time_and_verify_each() {
    capture(1);
    for (Batch batch; batch.end() < order_.iterations;) {
        batch = batch_at(batch.end(), order_.iterations, max_queued_calls);
        time_and_keep(batch, 1, [&] {
            barrier_before("timing and checking");
            enter_loop_step("timing and checking", order_.iterations, plan_.method.blocking != 0 ? 1 : batch.calls,
                            call_s_ + fill_and_verify_s_);
            on_each_thread(
                [&](ThreadRunner& runner) { runner.time_and_verify_each(order_.first_of_launch(0), batch); });
            enter_step("finishing");
        });
        if (stops_after(batch)) return;
    }
}

void RowRunner::verify_each() {
    for (Batch batch; batch.end() < order_.verification_calls && !row_.is_stopped;) {
        batch = batch_at(batch.end(), order_.verification_calls, max_queued_calls);
        capture(1);
        enter_loop_step("checking", order_.verification_calls, batch.calls, call_s_ + fill_and_verify_s_);
        const auto make_calls = [&] {
            on_each_thread(
                [&](ThreadRunner& runner) { runner.verify_each(order_.first_of_launch(order_.launches), batch); });
        };
        verification_shows_choice(plan_.method, options_) ? observe(make_calls) : make_calls();
        stops_after(batch);
    }
}

}  // namespace rollcall
