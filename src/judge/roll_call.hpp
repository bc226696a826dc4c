#pragma once

#include <map>

#include "core/records.hpp"

namespace rollcall {

/// Where a process is. All take the same steps in the same order, so positions compare.
struct Position {
    std::uint64_t step = 0;
    std::string phase;  ///< to follow "while", as in `timing 4 KiB (float sum, in place)`
    int iteration = 0;  ///< counted from 1; 0 outside a loop
    int iterations = 0;
    bool is_queued = false;  ///< the calls up to `iteration` have been queued, and any of them may be the one running

    static void fields(auto& self, auto&& visit) {
        visit("step", self.step);
        visit("phase", self.phase);
        visit("iteration", self.iteration);
        visit("iterations", self.iterations);
        visit("is_queued", self.is_queued);
    }
};

/// What a process says of itself in a roll call.
struct Status {
    Position position;
    double idle_s = 0;     ///< since it last made progress
    double allowed_s = 0;  ///< how long it may be idle here; 0 for ever
    int signal = 0;        ///< that asked it to end
    std::string failure;   ///< of a call that it made; empty when none
    int failed_rank = -1;
    bool is_peer_failure = false;
    std::vector<int> ranks_with_wrong_data;

    static void fields(auto& self, auto&& visit) {
        visit("position", self.position);
        visit("idle_s", self.idle_s);
        visit("allowed_s", self.allowed_s);
        visit("signal", self.signal);
        visit("failure", self.failure);
        visit("failed_rank", self.failed_rank);
        visit("failure_is_a_peers", self.is_peer_failure);
        visit("ranks_with_wrong_data", self.ranks_with_wrong_data);
    }
};

enum class Presence {
    present,
    silent,       ///< its host took the call, but it did not answer
    unreachable,  ///< its host did not take the call
    gone,         ///< its host says that it no longer listens
    not_asked,    ///< there is no way to call it
};

struct Answer {
    Presence presence = Presence::not_asked;
    std::string host;
    Status status;
};

struct RollCall {
    int caller = 0;
    std::vector<Answer> answers;  ///< by process, the caller's own among them
    std::vector<Rank> ranks;      ///< empty until they are dealt
};

/// Why the job must end; nothing when it may go on. Whoever is absent is at fault, and then the failures of those who
/// waited for them are not reported. A job in which all are present is hung only when every one has run out of time.
std::vector<Finding> judge_roll_call(const RollCall& roll);

/// The same while process 0 hands out the work, and itself deals with the loss of others. Their absence counts only
/// when the job ends anyway: by a signal, or because process 0 is lost or reaches no other host.
std::vector<Finding> judge_coordinated_roll_call(const RollCall& roll);

/// Whether the caller finds neither process 0 nor anybody on the other hosts, of which there are several.
bool caller_lost_process_0(const RollCall& roll);

/// For a job that ends before it has reported any wrong data: CORRUPT if some rank has seen it all the same.
std::vector<Finding> judge_unreported_data(const RollCall& roll);

/// For a job that never came together. `arrivals` counts those that came, by host. `hosts` is the launcher's list, if
/// any.
Finding judge_missing(const std::vector<int>& processes, const std::map<std::string, int>& arrivals,
                      const std::vector<std::string>& hosts, double waited_s);

/// Whether the caller reaches no other host, of which there are several, and so is probably the one that is cut off.
bool caller_is_isolated(const RollCall& roll);

/// The signal that ends the job, or 0.
int ending_signal(const RollCall& roll);

}  // namespace rollcall
