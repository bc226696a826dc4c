#pragma once

#include <stdexcept>
#include <string>

namespace rollcall {

/// Bad arguments or a bad input file: nothing runs, and the exit code is `usage_exit_code`.
class UsageError : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;
};

constexpr int usage_exit_code = 2;

/// The set-up is wrong, or CUDA, NCCL or MPI failed. Whoever catches it adds the host.
class Failure : public std::runtime_error {
public:
    explicit Failure(const std::string& message, int rank = -1) : std::runtime_error(message), rank_(rank) {}

    /// The rank whose call failed, or -1 for the whole process.
    int rank() const { return rank_; }

private:
    int rank_;
};

}  // namespace rollcall
