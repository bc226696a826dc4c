#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace rollcall {

struct KnownTest {
    std::string name;  ///< such as `allreduce` or `preflight`
    std::string summary;
    bool is_collective = true;  ///< false for a diagnostic, which takes few of a collective's flags

    std::string program() const { return name + "_test"; }
};

/// The collectives, then the diagnostics.
std::vector<KnownTest> known_tests();

/// Finds a test by any spelling, such as `all_reduce`, `send-recv`, `allreduce_test` or `all_reduce_perf`. Throws
/// UsageError, which gives the nearest name.
KnownTest test_named(std::string_view spelling);

/// The program that came with `tool`, which is the real path of a `rollcall` in a build, an install or the bundle. The
/// file need not exist.
std::filesystem::path program_beside(const std::filesystem::path& tool, std::string_view program);

/// The absolute path of a program that came with this one, such as `allreduce_test` or `rollcall` itself. Throws
/// Failure when it is not there.
std::filesystem::path find_program(std::string_view program);

}  // namespace rollcall
