#pragma once

#include <sstream>

#include "programs.hpp"

namespace rollcall::testing {

/// Whether the run passed, and its line `# Verified N of M calls.` says that it made calls and verified all of them.
inline ::testing::AssertionResult passes_with_every_call_verified(const Report& report) {
    if (auto passed = ends_as(report, "PASS"); !passed) return passed;
    const std::vector<std::string> lines = report.after("# Verified ");
    std::int64_t verified = 0;
    std::int64_t made = 0;
    std::string of;
    if (lines.size() == 1) std::istringstream(lines[0]) >> verified >> of >> made;
    if (made > 0 && verified == made) return ::testing::AssertionSuccess();
    return ::testing::AssertionFailure() << "it verified " << verified << " of " << made << " calls: " << report;
}

}  // namespace rollcall::testing
