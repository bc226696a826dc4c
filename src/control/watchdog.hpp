#pragma once

#include <future>
#include <set>

#include "control/kill_timer.hpp"
#include "control/progress.hpp"
#include "control/side_channel.hpp"
#include "core/errors.hpp"
#include "core/output_queue.hpp"

namespace rollcall {

struct WatchdogOptions {
    double timeout_s = 0;        ///< 0 for none
    double start_timeout_s = 0;  ///< applies until `all_arrived`; 0 for none

    /// False under mpirun, which ends a stopped process itself, and which suspends a job with SIGSTOP and no warning.
    bool ends_itself_if_stopped = true;

    // These come from the launcher, and are used until the side channel is open.
    int process = 0;
    int processes = 1;
    bool reports_if_alone = true;    ///< whether this process reports even when it can reach no other
    std::vector<std::string> hosts;  ///< where the processes should come from, if that is known

    /// Stores and prints a run that ends early, and returns its exit code. It is called at most once, on a thread of
    /// its own, while the main thread may be anywhere.
    std::function<int(const std::vector<Finding>& findings, int signal)> finish_run;
    /// Gives the verdict if `finish_run` does not return in time. It must not block.
    std::function<Verdict()> verdict_so_far;
    /// Whether the process waits for a file system, which may stall on a healthy host. It must not block.
    std::function<bool()> is_writing = [] { return false; };

    /// Time spent waiting for the reader of this output does not count towards the timeout.
    OutputQueue output;
};

/// Ends the job when it stalls, loses a process, fails or gets a signal. From its own thread, it takes a roll call over
/// the side channel. Then process 0 reports and tells the others to exit. If process 0 does not answer, a standby does.
class Watchdog {
public:
    explicit Watchdog(WatchdogOptions options);
    ~Watchdog();
    Watchdog(const Watchdog&) = delete;
    Watchdog& operator=(const Watchdog&) = delete;

    Progress& progress() { return progress_; }
    SideChannel& channel() { return channel_; }
    net::Loop& loop() { return loop_; }

    /// Switches from the start timeout to the normal one. Returns whether this process is process 0 or a standby.
    bool all_arrived(int process, int processes);
    /// Lets findings name ranks rather than processes.
    void set_ranks(std::vector<Rank> ranks);

    /// Ends the job because a call failed here. The others may be waiting for it inside a collective.
    [[noreturn]] void fail(const Failure& failure);

    /// Whether a signal, a failure or a hang in any process is about to end the job. Any thread may call it.
    bool is_job_ending() const { return is_job_ending_; }
    /// Sends a message to process 0 and the standbys, except this process. Any thread may call it, and it does not
    /// wait.
    void send_to_standbys(net::Kind kind, std::string body);

    /// Ends a run that completed: waits for the output to be written, then sends the exit code to the other processes.
    void announce_exit(int exit_code);
    /// Receives the exit code from process 0. Call it before anything that could let process 0 announce the code.
    std::future<int> expect_exit_code();

    /// Set while process 0 sends the others their work as requests. The processes then take no common steps, and
    /// process 0 handles a lost one itself. Only a signal, a failure or the loss of process 0 ends the job.
    void set_coordinated(bool is_coordinated);
    /// Leaves processes out of roll calls, because their loss is already recorded.
    void exclude(const std::vector<int>& processes);
    /// Process 0 calls this before it blames an unreachable host. It ends the job if no other host is reachable either.
    void exit_if_isolated();
    /// Process 0 ends the job without MPI_Finalize, because a process is lost or a call will never finish.
    [[noreturn]] void end_job(int exit_code);

    // These are for the loop's thread.
    void note_process_0_alive() { last_heard_from_process_0_ = Clock::now(); }
    void note_lost_neighbour() { lost_neighbour_ = true; }
    /// Whether the main thread has made no progress for as long as it is allowed.
    bool is_stuck() const;

private:
    using Clock = std::chrono::steady_clock;

    void tick();
    double timeout_s() const;
    void arm_kill_timer() const;
    void on_signal(int signal);
    void announce_ending();
    void on_message(net::Link& link, net::Kind kind, const std::string& body);
    Status status() const;
    bool needs_roll_call() const;
    bool is_standby() const;

    void ping_process_0();
    void request_roll_call();
    void take_roll_call();
    void act_on(const RollCall& roll);
    std::vector<Finding> judge_arrivals() const;
    void report(const std::vector<Finding>& findings, int signal);
    void end_alone(const std::vector<Finding>& findings, int signal);
    void end_all_processes(int exit_code);

    WatchdogOptions options_;
    Progress progress_;
    std::atomic<bool> is_job_ending_ = false;
    KillTimer kill_timer_;
    net::Loop loop_;
    SideChannel channel_{loop_};

    // All that follows belongs to the loop's thread.
    std::vector<Rank> ranks_;
    bool have_all_arrived_ = false;
    Position last_position_;
    Clock::time_point last_progress_ = Clock::now();
    Clock::time_point last_tick_ = Clock::now();

    Status own_;                ///< only the signal, the failure and the addresses are kept here
    bool was_writing_ = false;  ///< at the last tick
    bool lost_neighbour_ = false;
    std::optional<Clock::time_point> roll_call_needed_since_;
    Clock::time_point quiet_until_;  ///< until then, another process is expected to take the roll call
    bool is_taking_roll_call_ = false;
    bool is_ending_ = false;
    std::optional<std::promise<int>> exit_code_;

    bool is_coordinated_ = false;
    std::set<int> excused_;
    Clock::time_point last_heard_from_process_0_;
    bool lost_process_0_ = false;
    std::optional<std::promise<void>> roll_call_passed_;  ///< set when a roll call finds no fault
};

/// Process 0, followed by its standbys: process 1, and the first process on each of the next two hosts.
std::vector<int> standbys_in(const std::vector<net::Address>& addresses);

}  // namespace rollcall
