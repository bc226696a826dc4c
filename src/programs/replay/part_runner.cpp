#include "programs/replay/part_runner.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "core/errors.hpp"
#include "kernels/hash.hpp"
#include "programs/replay/step_parts.hpp"
#include "programs/replay/wrong_data.hpp"

namespace rollcall::replay {
namespace {

/// How many calls the host may be ahead of a GPU. It keeps the GPU busy, and stays far below the length at which a
/// launch blocks, when the host could no longer tell which call hangs.
constexpr std::size_t calls_ahead_of_gpu = 64;
/// In host memory, the time spent queueing more calls would count as the time of the running one.
constexpr std::size_t calls_ahead_on_host = 2;

/// Every call of every step has other data in each group, so that data from another fails verification.
Expectation expectation_of(const Call& call, const CommRank& comm_rank, int index, std::uint64_t run_seed) {
    const std::uint64_t seed = kernels::mix_seed(kernels::mix_seed(run_seed, index), comm_rank.group);
    return {call, comm_rank.member, [call, seed](std::int64_t step) {
                return kernels::make_pattern(call.type, call.op, call.ranks, kernels::mix_seed(seed, step));
            }};
}

}  // namespace

PartRunner::PartRunner(const workload::WorkloadPlan& plan, std::vector<Communicator*> communicators,
                       std::uint64_t bytes, std::uint64_t seed, ControlPlane& control, Progress& progress)
    : plan_(plan), streams_(std::move(communicators)), seed_(seed), control_(control), progress_(progress) {
    for (const workload::CallKind& kind : plan.kinds) {
        Communicator& communicator = streams_.communicator(kind.partition);
        OwnKind& own = kinds_.emplace_back();
        for (int local = 0; local < streams_.local_ranks(); ++local) {
            const CommRank& place = communicator.comm_ranks()[local];
            if (const Call* const call = call_of_member(kind, place.group, place.member, place.members)) {
                own.locals.push_back(local);
                own.calls.push_back(*call);
            }
        }
        if (!own.locals.empty()) own.operation = communicator.prepare_overlapping(own.locals, own.calls);
    }
    for (Stream* const stream : streams_.communicator(0).streams())
        memory_.push_back(stream->device().allocate(bytes, Allocator::runtime));
}

PartResult PartRunner::run(const Part& part, const std::vector<bool>& is_timed) {
    progress_.enter("filling the buffers for " + part.step_name);
    fill(part);
    progress_.enter("waiting at the barrier before " + part.step_name);
    streams_.begin_part(control_);
    make_calls(part);

    progress_.enter("verifying " + part.step_name);
    streams_.wait();
    PartResult result{.time_us = streams_.part_time_us()};
    for (const OwnCall& call : calls_) {
        if (!is_timed[call.index]) continue;
        for (const StepStreams::Slot& slot : call.slots) result.times.push_back(streams_.time_of(call.index, slot));
    }
    verify(part, result);
    return result;
}

void PartRunner::fill(const Part& part) {
    calls_.clear();
    streams_.clear();
    std::vector<std::byte*> unused = memory_;
    for (int index = part.begin; index < part.end; ++index) {
        const OwnKind& kind = kinds_[plan_.step[index].kind];
        if (kind.locals.empty()) continue;
        const int partition = plan_.kinds[plan_.step[index].kind].partition;
        Communicator& communicator = streams_.communicator(partition);
        OwnCall& call = calls_.emplace_back(OwnCall{.index = index});
        for (std::size_t i = 0; i < kind.locals.size(); ++i) {
            const int local = kind.locals[i];
            const BufferBytes used = buffer_bytes(kind.calls[i]);
            const BufferBytes room = bytes_for_slots(used, 1);
            const Slots slots({unused[local], unused[local] + room[0]}, used, 1);
            unused[local] += room[0] + room[1];
            call.slots.push_back(streams_.add_slot(partition, local));
            call.buffers.push_back(slots.at(0));
            RankVerifier& verifier = call.verifiers.emplace_back(
                communicator, local, expectation_of(kind.calls[i], communicator.comm_ranks()[local], index, seed_),
                slots);
            verifier.write_guards();
            verifier.fill_buffers(part.step, 0);
        }
        progress_.keep_alive();
    }
    streams_.wait();
}

void PartRunner::make_calls(const Part& part) {
    const auto phase_of = [this, step = part.step_name](int number) {
        return fmt::format("making {}, in {}", describe_call(plan_, number - 1, waiting_rank_), step);
    };
    progress_.enter_calls("starting " + part.step_name, phase_of);
    // NCCL connects inside a communicator's first calls, where it blocks the host and may wait for the whole GPU. So
    // the first step makes one call at a time.
    const bool is_first_step = part.step == 0;
    const std::size_t ahead = streams_.communicator(0).queues_work() ? calls_ahead_of_gpu : calls_ahead_on_host;
    oldest_ = 0;
    if (!calls_.empty()) report_position(calls_.front(), calls_.front().slots.front());
    for (std::size_t next = 0; next < calls_.size(); ++next) {
        if (next >= ahead && !plan_.step[calls_[next - ahead].index].overlaps) wait_for(next - ahead);
        try {
            launch(calls_[next]);
        } catch (const Failure& failure) {
            waiting_rank_ = failure.rank();
            progress_.begin_iteration(calls_[next].index + 1);
            throw;
        }
        if (is_first_step) wait_for(next);
    }
    streams_.end_part();
    while (oldest_ < calls_.size()) wait_for(oldest_);
}

void PartRunner::launch(const OwnCall& call) {
    const workload::PlannedCall& planned = plan_.step[call.index];
    for (const StepStreams::Slot& slot : call.slots) streams_.begin_call(slot);
    kinds_[planned.kind].operation->enqueue(call.buffers);
    for (const StepStreams::Slot& slot : call.slots) streams_.end_call(slot, planned.overlaps);
}

// An earlier call with `overlap` need not end first. It is still watched, because it may be the one that hangs.
void PartRunner::wait_for(std::size_t call) {
    const auto first_running = [&](const OwnCall& own) -> const StepStreams::Slot* {
        const auto found =
            std::ranges::find_if(own.slots, [&](const StepStreams::Slot& slot) { return !streams_.has_ended(slot); });
        return found == own.slots.end() ? nullptr : &*found;
    };
    while (oldest_ <= call) {
        if (const StepStreams::Slot* const running = first_running(calls_[oldest_])) {
            report_position(calls_[oldest_], *running);
            if (oldest_ < call && first_running(calls_[call]) == nullptr) return;
        } else if (++oldest_ < calls_.size()) {
            report_position(calls_[oldest_], calls_[oldest_].slots.front());
        }
    }
}

void PartRunner::report_position(const OwnCall& call, const StepStreams::Slot& slot) {
    waiting_rank_ = streams_.communicator(0).comm_ranks()[slot.local].rank;
    progress_.begin_iteration(call.index + 1);
}

// A stream keeps the details of only one wrong call, so each call's evidence is fetched before the next is verified.
void PartRunner::verify(const Part& part, PartResult& result) {
    std::map<std::pair<int, int>, std::int64_t> wrong_by_kind_and_rank;
    std::size_t wrong_calls = 0;
    for (OwnCall& call : calls_) {
        for (RankVerifier& verifier : call.verifiers) verifier.verify_buffers(part.step, 0);
        bool is_wrong = false;
        for (RankVerifier& verifier : call.verifiers) {
            const std::optional<Mismatch> mismatch = verifier.finish();
            if (!mismatch) continue;
            is_wrong = true;
            wrong_by_kind_and_rank[{plan_.step[call.index].kind, mismatch->rank}] +=
                static_cast<std::int64_t>(mismatch->wrong);
            if (wrong_calls < PartResult::max_described_calls) result.wrong_calls.push_back({call.index, *mismatch});
        }
        if (is_wrong) ++wrong_calls;
        progress_.keep_alive();
    }
    for (const auto& [key, elements] : wrong_by_kind_and_rank)
        result.wrong_counts.push_back({key.first, key.second, elements});

    Communicator& world = streams_.communicator(0);
    for (int local = 0; local < streams_.local_ranks(); ++local) {
        if (world.take_alignment_error(local))
            result.wrong_alignments.push_back(
                {.rank = world.comm_ranks()[local].rank, .wrong = 1, .in_alignment = true});
    }
}

}  // namespace rollcall::replay
