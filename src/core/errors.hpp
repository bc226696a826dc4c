#pragma once

#include <stdexcept>
#include <string>

namespace rollcall {

/// Bad arguments or a bad input file: nothing runs, and the exit code is `usage_exit_code`.
class UsageError : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;
};

/// A valid file that another program has locked.
class FileInUse : public UsageError {
public:
    using UsageError::UsageError;
};

constexpr int usage_exit_code = 2;

/// The set-up is wrong, or CUDA, NCCL or MPI failed. The code that catches it adds the host.
class Failure : public std::runtime_error {
public:
    explicit Failure(const std::string& message, int rank = -1, bool is_caused_by_peer = false)
        : std::runtime_error(message), rank_(rank), is_caused_by_peer_(is_caused_by_peer) {}

    /// The rank whose call failed, or -1 for the whole process.
    int rank() const { return rank_; }

    /// Whether another process failed first and caused this failure. That process's failure is the one to report.
    bool is_caused_by_peer() const { return is_caused_by_peer_; }

private:
    int rank_;
    bool is_caused_by_peer_;
};

}  // namespace rollcall
