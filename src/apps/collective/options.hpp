#pragma once

#include <filesystem>

#include "launch/backend_choice.hpp"
#include "launch/dealing.hpp"
#include "launch/launcher.hpp"
#include "measure/meter.hpp"

namespace rollcall {

struct TestOptions {
    SweepOptions sweep;
    MeterOptions meter;
    DealOptions deal;
    BackendKind backend = BackendKind::automatic;
    LaunchOptions launch;
    bool binds = true;
    double timeout_s = 120;        ///< 0 for none
    double start_timeout_s = 600;  ///< 0 for none
    std::optional<int> expect_ranks;
    double min_busbw = 0;
    double max_latency_us = 0;

    std::optional<std::filesystem::path> results = "results.h5";
    bool results_were_named = false;
    std::optional<std::filesystem::path> csv;
    std::map<std::string, std::string> tags;
};

/// A flag, for `--help` and for parsing. `apply` throws UsageError, and its caller adds the flag's name.
struct Flag {
    std::string_view group;
    std::string_view names;
    std::string_view value;  ///< empty for a switch
    std::string_view help;
    void (*apply)(TestOptions& options, const std::string& text);
    std::string_view variable{};  ///< gives the value when the flag is absent
};

std::span<const Flag> test_flags();

/// The flags that run just that point and placement again, on the same data.
std::vector<std::string> repeat_flags(const TestOptions& options, BackendKind backend, const Point& point,
                                      const Call& call);

}  // namespace rollcall
