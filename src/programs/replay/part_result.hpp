#pragma once

#include <vector>

#include "judge/corruption.hpp"

// What each process sends to process 0 after a part of a step.

namespace rollcall::replay {

/// One rank's time in one call. The ranks' clocks are unrelated, but every rank enters a barrier before any leaves it.
/// So for a moment inside the barrier before the part, a time since its entry is an upper bound, and a time since its
/// exit is a lower bound.
struct CallTime {
    static constexpr bool encodes_by_column = true;

    std::int32_t call = 0;  ///< an index in the step
    std::int32_t rank = 0;
    float latest_start_us = 0;  ///< since the rank entered the barrier
    float earliest_end_us = 0;  ///< since it left the barrier
    float duration_us = 0;      ///< this includes the wait for members that came later

    static void fields(auto& self, auto&& visit) {
        visit("call", self.call);
        visit("rank", self.rank);
        visit("start", self.latest_start_us);
        visit("end", self.earliest_end_us);
        visit("duration", self.duration_us);
    }
};

struct WrongCall {
    std::int32_t call = 0;  ///< an index in the step
    Mismatch mismatch;

    static void fields(auto& self, auto&& visit) {
        visit("call", self.call);
        visit("mismatch", self.mismatch);
    }
};

struct WrongCount {
    std::int32_t kind = 0;
    std::int32_t rank = 0;
    std::int64_t elements = 0;

    static void fields(auto& self, auto&& visit) {
        visit("kind", self.kind);
        visit("rank", self.rank);
        visit("elements", self.elements);
    }
};

struct PartResult {
    /// A process describes only its first calls with wrong data, since a fault may spoil every call.
    static constexpr std::size_t max_described_calls = 16;

    double time_us = 0;  ///< of the process's slowest rank
    std::vector<CallTime> times;
    std::vector<WrongCall> wrong_calls;  ///< in the order of the step
    std::vector<WrongCount> wrong_counts;
    std::vector<Mismatch> wrong_alignments;

    static void fields(auto& self, auto&& visit) {
        visit("time_us", self.time_us);
        visit("times", self.times);
        visit("wrong_calls", self.wrong_calls);
        visit("wrong_counts", self.wrong_counts);
        visit("wrong_alignments", self.wrong_alignments);
    }
};

}  // namespace rollcall::replay
