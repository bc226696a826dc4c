#pragma once

#include <gmock/gmock.h>

#include "support/command.hpp"
#include "support/scratch.hpp"

// Starts the built programs as a user would, and reads what they print.

namespace rollcall::testing {

struct PlacementColumns {
    std::string time_us, algbw, busbw, wrong;
    std::vector<std::string> per_iteration;
};

struct Line {
    std::uint64_t bytes = 0;
    std::uint64_t count = 0;
    std::string type, op;
    int root = 0;
    PlacementColumns out, in;
    std::string timestamp;
};

struct Report : Outcome {
    explicit Report(Outcome outcome);

    /// What follows `prefix` on each line of standard output that begins with it.
    std::vector<std::string> after(std::string_view prefix) const;
    std::vector<std::string> findings() const { return after("# Finding: "); }
    std::vector<std::string> notes() const { return after("# Note: "); }

    std::vector<Line> lines;
};

/// Checks the exit code, and that exactly this one verdict was printed.
::testing::AssertionResult ends_as(const Report& report, std::string_view verdict);

class ProgramTest : public ::testing::Test {
protected:
    /// A command line, with the programs on its PATH.
    Report run(const std::string& command, int limit_s = 120) const;

    /// `command` is a program and its flags. `settings` is variables, as `A=1 B=2`.
    Report on_mpi(int processes, const std::string& command, const std::string& settings = "") const;
    Report on_fake_gpus(int processes, const std::string& command, const std::string& settings = "") const;

    /// The setting that injects `fault` into MPI: see mpi_shim.cpp.
    static std::string mpi_fault(const std::string& fault);
    static std::string host();

    Scratch scratch;
};

/// Skipped in a build without CUDA.
class FakeGpuTest : public ProgramTest {
protected:
    void SetUp() override;
};

extern const bool built_with_cuda;
extern const std::filesystem::path source_folder;

}  // namespace rollcall::testing
