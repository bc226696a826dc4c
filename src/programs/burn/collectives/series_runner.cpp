#include "programs/burn/collectives/series_runner.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "control/exchange.hpp"
#include "core/rank_parts.hpp"
#include "core/stopwatch.hpp"
#include "kernels/hash.hpp"
#include "programs/burn/collectives/call_plan.hpp"

namespace rollcall::burn {
namespace {

/// A step may take the timeout plus this many times the duration of the last batch.
constexpr double batch_margin = 4;

/// Returns a function that lists the ranks that find wrong data from now on.
std::function<std::vector<int>()> watch_for_new_wrong_data(const Communicator& communicator) {
    std::vector<std::uint32_t> before;
    for (const Stream* const stream : communicator.streams()) before.push_back(stream->failed_verifications());
    return [&communicator, before] {
        std::vector<int> ranks;
        for (int local = 0; local < std::ssize(before); ++local) {
            if (communicator.stream(local).failed_verifications() != before[local])
                ranks.push_back(communicator.comm_ranks()[local].rank);
        }
        return ranks;
    };
}

void keep_rates(PlannedCollective& planned, const std::vector<Call>& calls, std::vector<BatchResult>& results) {
    for (int local = 0; local < std::ssize(calls); ++local) {
        for (int slot = 1; slot < calls_in_batch; ++slot) {
            const double time_us = planned.communicator->stream(local).elapsed_us(slot - 1, slot);
            results[local].rates.push_back(make_row(calls[local], {time_us}, Average::max).busbw);
            planned.call_s = time_us / 1e6;
        }
    }
}

/// `GPU 2 on node03 (rank 18)`, or in host memory `rank 18 on node03`.
std::string name_with_rank(Recorder& recorder, const Rank& rank) {
    std::string name = describe(rank);
    if (rank.device < 0) return name;
    recorder.edit([&](const RunRecord& record) {
        name = fmt::format("{} (rank {})", RankParts(record.ranks, record.parts).name(rank.rank), rank.rank);
    });
    return name;
}

}  // namespace

std::vector<Call> PlannedCollective::calls() const {
    std::vector<Call> own;
    for (const CommRank& comm_rank : communicator->comm_ranks())
        own.push_back(float_call(*collective, comm_rank.members, bytes));
    return own;
}

SeriesRunner::SeriesRunner(RunContext& context, std::vector<Buffers> buffers)
    : context_(context),
      control_(context.control),
      progress_(context.progress),
      buffers_(std::move(buffers)),
      seed_(context.options.measure.seed),
      faults_([&context](const Rank& rank) { return name_with_rank(context.recorder, rank); },
              context.repeat_command()) {}

// Under load, each kernel may wait for a whole product. So the guards are written before the load starts, and
// verified after it has stopped.
std::vector<BatchResult> SeriesRunner::run(PlannedCollective& planned, const TurnControl& turn) {
    Communicator& communicator = *planned.communicator;
    const bool is_under_load = static_cast<bool>(turn.start_load);
    const std::string subject = fmt::format("{}{}", planned.collective->name, is_under_load ? " under load" : "");
    const std::vector<Call> calls = planned.calls();
    std::vector<Slots> slots;
    slots.reserve(calls.size());
    for (const Call& call : calls) slots.emplace_back(buffers_[slots.size()], buffer_bytes(call), calls_in_batch);

    progress_.enter("preparing " + subject);
    progress_.set_wrong_data_source(watch_for_new_wrong_data(communicator));
    seed_ = kernels::mix_seed(seed_, 1);
    VerifiedCalls series(communicator, calls, std::move(slots), seed_, communicator.prepare(calls));
    communicator.wait();

    std::vector<BatchResult> results(calls.size());
    const Stopwatch clock;
    if (turn.start_load) turn.start_load();
    do {
        run_batch(planned, series, subject);
        keep_rates(planned, calls, results);
    } while (agree_to_go_on(turn, turn.seconds - clock.elapsed_s() > planned.batch_s / 2, subject));
    if (turn.stop_load) turn.stop_load();

    progress_.enter("collecting the results of " + subject);
    VerifiedTurn verified{calls.front(), is_under_load, series.count().verified};
    const std::vector<Sample> samples = series.finish();
    for (std::size_t local = 0; local < samples.size(); ++local) {
        results[local].operations = verified.calls;
        for (const Mismatch& mismatch : samples[local].mismatches) {
            // Changed guards belong to no one call.
            results[local].wrong = std::max<std::int64_t>(static_cast<std::int64_t>(mismatch.failed_verifications), 1);
            verified.mismatches.push_back(mismatch);
        }
    }
    context_.recorder.edit([&](RunRecord& record) { record.run.calls += series.count(); });
    record_findings(std::move(verified), *planned.ranks);
    progress_.set_wrong_data_source(nullptr);
    return results;
}

// Each step waits for its work, so that the watchdog sees a process whose GPU is stuck as behind the others.
void SeriesRunner::run_batch(PlannedCollective& planned, VerifiedCalls& series, const std::string& subject) {
    Communicator& communicator = *planned.communicator;
    const double extra_timeout_s = batch_margin * planned.batch_s;
    const std::int64_t first_call = series.count().made;
    const Stopwatch clock;
    // NCCL connects while a call is enqueued, and not after that.
    const auto wait = [&] { progress_.wait_for_queued_work([&] { communicator.wait(); }); };
    progress_.enter("filling the buffers for " + subject, extra_timeout_s);
    series.fill(first_call, calls_in_batch);
    wait();

    progress_.enter("running " + subject, extra_timeout_s, calls_in_batch, communicator.queues_work());
    for (int slot = 0; slot < calls_in_batch; ++slot) {
        progress_.begin_iteration(slot + 1);
        series.enqueue(slot);
        record_events(communicator.streams(), slot);
    }
    wait();

    progress_.enter("verifying " + subject, extra_timeout_s);
    series.verify(first_call, calls_in_batch);
    wait();
    planned.batch_s = clock.elapsed_s();
}

bool SeriesRunner::agree_to_go_on(const TurnControl& turn, bool has_time_left, const std::string& subject) {
    constexpr const char* end = "e";
    constexpr const char* more = "m";
    progress_.enter("waiting for the other ranks to verify " + subject);
    const bool must_end = turn.must_end && turn.must_end();
    const bool needs_more = (control_.is_process_0() && has_time_left) || (turn.needs_more && turn.needs_more());
    const std::vector<std::string> votes = control_.gather(must_end ? end : needs_more ? more : "");
    return broadcast(control_, std::ranges::count(votes, more) > 0 && std::ranges::count(votes, end) == 0);
}

// Every process gets the findings, so that a standby can store them if process 0 is lost.
void SeriesRunner::record_findings(VerifiedTurn verified, const std::vector<Rank>& ranks) {
    verified.mismatches = gather_joined(control_, verified.mismatches);
    const std::vector<Finding> findings =
        control_.is_process_0() ? faults_.judge(verified, ranks) : std::vector<Finding>{};
    context_.recorder.add({}, findings);
    const std::vector<Finding> received = broadcast(control_, findings);
    if (!control_.is_process_0()) context_.recorder.add({}, received);
}

}  // namespace rollcall::burn
