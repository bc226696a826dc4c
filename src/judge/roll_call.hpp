#pragma once

#include <map>

#include "core/records.hpp"

namespace rollcall {

/// How far a process has got. All processes take the same steps in the same order, so positions can be compared.
struct Position {
    /// Only a stall while testing shows a faulty part. A healthy host can take a minute to start, and a file system can
    /// delay the end.
    enum Stage : std::uint8_t { starting, testing, ending };

    std::uint64_t step = 0;
    std::string phase;  ///< follows "while" or "is" in a message, as in `timing 4 KiB (float sum, in place)`
    int iteration = 0;  ///< counted from 1; 0 outside a loop
    int iterations = 0;
    bool is_queued = false;  ///< the calls up to `iteration` have been queued, and any of them may be the one running
    std::int32_t stage = starting;

    /// Whether `phase` names one of several different calls. Its peers may have left it while it waits for their data.
    bool is_in_named_call() const { return iteration > 0 && iterations == 0; }

    static void fields(auto& self, auto&& visit) {
        visit("step", self.step);
        visit("phase", self.phase);
        visit("iteration", self.iteration);
        visit("iterations", self.iterations);
        visit("is_queued", self.is_queued);
        visit("stage", self.stage);
    }
};

/// Work of one rank that needs no other rank, and that has not finished.
struct Stall {
    Finding finding;
    bool is_beside_collective = false;  ///< it may then be queued behind a collective that waits for another rank

    static void fields(auto& self, auto&& visit) {
        visit("finding", self.finding);
        visit("is_beside_collective", self.is_beside_collective);
    }
};

/// What a process reports about itself in a roll call.
struct Status {
    Position position;
    double idle_s = 0;     ///< the time since it last made progress
    double allowed_s = 0;  ///< how long it may be idle in this step; 0 for no limit
    int signal = 0;        ///< the signal that asked it to end, or 0
    std::string failure;   ///< the message of a call that failed in it; empty if none did
    int failed_rank = -1;
    bool is_peer_failure = false;        ///< a connection failed, so the fault may be at its other end or on its path
    std::string peer;                    ///< the address or name of the other end; empty if the failure gives none
    std::vector<std::string> addresses;  ///< of its host, by which the failures of others name it
    std::vector<int> ranks_with_wrong_data;
    std::vector<Stall> stalls;

    bool is_overdue() const { return allowed_s > 0 && idle_s >= allowed_s; }

    static void fields(auto& self, auto&& visit) {
        visit("position", self.position);
        visit("idle_s", self.idle_s);
        visit("allowed_s", self.allowed_s);
        visit("signal", self.signal);
        visit("failure", self.failure);
        visit("failed_rank", self.failed_rank);
        visit("failure_is_a_peers", self.is_peer_failure);
        visit("peer", self.peer);
        visit("addresses", self.addresses);
        visit("ranks_with_wrong_data", self.ranks_with_wrong_data);
        visit("stalls", self.stalls);
    }
};

enum class Presence {
    present,
    silent,       ///< its host accepted the connection, but the process did not answer
    unreachable,  ///< its host did not accept the connection in time
    gone,         ///< its host refused the connection
    not_asked,    ///< its address is unknown, or it is excluded
};

struct Answer {
    Presence presence = Presence::not_asked;
    std::string host;
    Status status;
};

struct RollCall {
    int caller = 0;
    std::vector<Answer> answers;  ///< indexed by process, including the caller
    std::vector<Rank> ranks;      ///< empty until the ranks are assigned
};

/// Returns why the job must end, or nothing if it may continue. Processes that do not answer are at fault, and the
/// failures of the processes that waited for them are not reported. A connection that failed is the fault of neither
/// end. If all answer, the job is hung only when every process is overdue.
std::vector<Finding> judge_roll_call(const RollCall& roll);

/// Like `judge_roll_call`, while process 0 coordinates the work and handles lost processes itself. A missing process is
/// reported only if the job ends anyway: by a signal, or because process 0 is lost or reaches no other host.
std::vector<Finding> judge_coordinated_roll_call(const RollCall& roll);

/// Whether there are several other hosts, and neither process 0 nor any process on them answers the caller.
bool caller_lost_process_0(const RollCall& roll);

/// CORRUPT if a rank has found wrong data. This is for a job that ends before it has reported any.
std::vector<Finding> judge_unreported_data(const RollCall& roll);

/// HUNG, for `processes` that did not connect at start-up. `arrivals` counts the processes that did, by host. `hosts`
/// is the launcher's host list, if it has one.
Finding judge_missing(const std::vector<int>& processes, const std::map<std::string, int>& arrivals,
                      const std::vector<std::string>& hosts, double waited_s);

/// Whether there are several other hosts and the caller reaches none of them. Its own link is then the likely fault.
bool caller_is_isolated(const RollCall& roll);

/// The signal that ends the job, or 0.
int ending_signal(const RollCall& roll);

}  // namespace rollcall
