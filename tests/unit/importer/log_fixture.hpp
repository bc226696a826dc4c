#pragma once

#include <fmt/format.h>

#include <sstream>
#include <string>
#include <vector>

#include "importer/test_log.hpp"

// Pieces of logs, in the layouts of nccl-tests. The figures are made up.

namespace rollcall::fixture {

inline std::string settings(std::uint64_t min_bytes = 1024, std::uint64_t max_bytes = 4096) {
    return fmt::format(
        "# nThread 1 nGpus 1 minBytes {} maxBytes {} step: 2(factor) warmup iters: 3 iters: 7 agg iters: 2 "
        "validation: 1 graph: 4\n#\n# Using devices\n",
        min_bytes, max_bytes);
}

inline std::string rank(int number, std::string_view host, int pid) {
    return fmt::format("#  Rank {:2} Group  0 Pid {:6} on {:>10} device  3 [0000:2a:00] Model X 80GB\n", number, pid,
                       host);
}

inline std::string titles(std::string_view before = "redop root", std::string_view each = "time algbw busbw #wrong") {
    return fmt::format("#   size   count   type  {0}   {1}   {1}\n#    (B)  (elements)  (us)\n", before, each);
}

inline std::string head(int pid = 100, std::uint64_t min_bytes = 1024, std::uint64_t max_bytes = 4096) {
    return "# nccl-tests version 2.17.1 nccl-headers=22700 nccl-library=22705\n"
           "# Collective test starting: all_reduce_perf\n" +
           settings(min_bytes, max_bytes) + rank(0, "ash", pid) + rank(1, "7elm", pid + 1) + titles();
}

inline std::string row(std::uint64_t bytes, double time_us = 10, std::string_view wrong = "0") {
    return fmt::format(
        "{:12}  {:12}     float     sum      -1  {:7.2f}    1.50    2.50  {:>6}  {:7.2f}    3.50    4.50       0\n",
        bytes, bytes / 4, time_us, wrong, time_us + 1);
}

inline std::string rows(double time_us = 10) { return row(1024, time_us) + row(2048, time_us) + row(4096, time_us); }

inline std::string foot(std::string_view bounds = "0 OK", std::string_view average = "3.5") {
    return fmt::format("# Out of bounds values : {}\n# Avg bus bandwidth    : {}\n#\n", bounds, average);
}

inline std::string whole(int pid = 100, double time_us = 10) { return head(pid) + rows(time_us) + foot(); }

inline std::string json() {
    return R"({"version": 3, "start_time": "2025-03-04 05:06:07", "args": ["/opt/reduce_scatter_perf", "-g", "2"],
"env": ["NCCL_ALGO=Ring", "HOME=/home/me", "NCCL_API_TOKEN=hush"], "nccl_version": 22703,
"config": {"nthreads": 1, "ngpus": 2, "minimum_bytes": 1024, "maximum_bytes": 2048, "step_factor": 2, "iterations": 9,
 "validation": 1, "devices": [
  {"rank": 0, "group": 0, "pid": 5, "hostname": "ash", "device": 0, "device_hex": "0000:2a:00", "device_info": "X"},
  {"rank": 2, "group": 0, "pid": 6, "hostname": "elm", "device": 4, "device_hex": "0000:3a:00", "device_info": "X"}]},
"results": [
 {"size": 1024, "count": 64, "type": "float", "redop": "max", "root": "    -1",
  "out_of_place": {"time": 8.25, "alg_bw": 0.125, "bus_bw": 0.09, "nwrong": 0.0},
  "out_of_place_per_iter": {"min_us": 1, "times_us": [1, 2]},
  "in_place": {"time": 9, "alg_bw": 0.11, "bus_bw": 0.08, "nwrong": null}},
 {"size": 2048, "count": 128, "type": "float", "redop": "max", "root": "    -1", "out_of_place": null,
  "in_place": {"time": 9.5, "alg_bw": 0.21, "bus_bw": 0.16, "nwrong": 0.0}}],
"out_of_bounds": {"count": 0, "okay": "true"}, "average_bus_bandwidth": {"bandwidth": 0.11, "okay": "unchecked"},
"errors": [""], "end_time": "2025-03-04 05:06:09"}
)";
}

inline std::string prefixed(std::string_view prefix, const std::string& text) {
    std::istringstream lines(text);
    std::string result;
    for (std::string line; std::getline(lines, line);) result += fmt::format("{}{}\n", prefix, line);
    return result;
}

inline std::string replaced(std::string text, std::string_view old_part, std::string_view new_part) {
    return text.replace(text.find(old_part), old_part.size(), new_part);
}

inline TestLog read(const std::string& text, const LogContext& context = {.source = "a.log"}) {
    std::istringstream bytes(text);
    return read_test_log(bytes, context);
}

/// Throws unless there is exactly one.
inline RunRecord only_run(const std::string& text, const LogContext& context = {.source = "a.log"}) {
    const TestLog log = read(text, context);
    if (log.runs.size() != 1) throw std::runtime_error(fmt::format("{} runs in:\n{}", log.runs.size(), text));
    return log.runs.front();
}

/// Each as `host=value`, or as the value alone.
inline std::vector<std::string> values(const RunRecord& record, std::string_view key) {
    std::vector<std::string> found;
    for (const Fact& fact : record.facts) {
        if (fact.key == key) found.push_back(fact.host.empty() ? fact.value : fact.host + "=" + fact.value);
    }
    return found;
}

}  // namespace rollcall::fixture
