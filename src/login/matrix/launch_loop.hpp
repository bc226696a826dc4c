#pragma once

#include <functional>

#include "login/matrix/placement.hpp"

// The loop that runs a matrix or a check. The two differ only in their policy.

namespace rollcall::matrix {

/// How a matrix reaches its hosts and prints. These are functions so that a matrix can be tested without hosts.
struct MatrixActions {
    std::function<Survey(const Cluster& cluster, const std::string& test)> survey;
    /// `number` is the case's number, or `MatrixLink::preflight`. It stores nothing.
    std::function<JobOutcome(const PlacedCase& placed, const Survey& survey, std::size_t number)> run;
    /// Returns the signal that asked the matrix to stop, or 0.
    std::function<int()> signal;
    std::function<void(const std::string& line)> print_line;
    std::function<void(const std::string& sentence)> warn;
    /// Fetches the runs that an earlier attempt left on the hosts when it was killed.
    std::function<void(const Cluster& cluster, const Survey& survey, const RunSaver& keep)> fetch_abandoned;
};

struct Launch {
    std::size_t number = MatrixLink::preflight;
    Case each;
    PlacedCase placed;
};

/// Chooses what runs next and on which hosts, and draws the conclusions from each run.
class LaunchPolicy {
public:
    LaunchPolicy() = default;
    LaunchPolicy(const LaunchPolicy&) = delete;
    LaunchPolicy& operator=(const LaunchPolicy&) = delete;
    virtual ~LaunchPolicy() = default;

    /// Surveys the hosts. The survey lasts as long as the policy.
    virtual const Survey& begin() = 0;
    /// Empty when nothing more is to run.
    virtual std::optional<Launch> next() = 0;
    /// The outcome always has a record, even if the job could not start.
    virtual void take(const Launch& launch, JobOutcome outcome) = 0;
    /// Stores the verdict, and returns the exit code. `signal` is the one that ended the loop, or 0.
    virtual int close(int signal) = 0;
};

/// Returns the exit code. Each record says which of `hosts`, those of the plan, it did not cover.
int run_launches(LaunchPolicy& policy, const MatrixActions& actions, const std::vector<std::string>& hosts);

}  // namespace rollcall::matrix
