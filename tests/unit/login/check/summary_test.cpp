#include "login/check/summary.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <gmock/gmock.h>

#include "core/diagnosis.hpp"

namespace rollcall::check {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

void add_bad_host(CheckSummary& summary, const std::string& host, const std::string& symptom,
                  const std::string& next_step = "replace it") {
    summary.hosts.push_back({.host = host, .status = HostResult::bad, .reason = symptom});
    summary.faults.push_back({.host = host,
                              .kind = Verdict::slow,
                              .parts = {{.kind = Part::gpu_kind, .host = host, .name = "GPU 1"}},
                              .diagnosis = part_fault(symptom, next_step),
                              .test = "burn"});
}

TEST(CheckSummary, HostsWithTheSameFaultShareARowAndACommand) {
    CheckSummary summary{.run_id = "7", .verdict = Verdict::slow};
    add_bad_host(summary, "a", "20% slower");
    add_bad_host(summary, "b", "20% slower");
    summary.hosts.push_back({.host = "c", .status = HostResult::good});
    summary.hosts.push_back({.host = "d", .status = HostResult::untested});
    EXPECT_THAT(
        summary_lines(summary),
        ElementsAre("", "host  part   symptom     next step", "a, b  GPU 1  20% slower  replace it", "",
                    "Hosts: 1 good, 2 bad, 1 untested", "Nothing has been drained. To drain the bad hosts:",
                    "  scontrol update NodeName=a,b State=DRAIN Reason='20% slower (check 7)'", "Verdict: SLOW"));
}

TEST(CheckSummary, FiftyDifferentFaultsStayShortAndNarrowAndAllAreDrained) {
    CheckSummary summary{.run_id = "7"};
    for (int host = 1; host <= 50; ++host) {
        add_bad_host(summary, fmt::format("gpu-node-{:03}", host),
                     fmt::format("{}% slower than its peers in bf16 and fp16 products", host),
                     "check its cooling and its power limit, and then replace it");
    }
    const std::vector<std::string> lines = summary_lines(summary);
    EXPECT_LE(lines.size(), 35);
    for (const std::string& line : lines) EXPECT_LE(line.size(), 100) << line;
    EXPECT_THAT(lines, Contains(HasSubstr("Also faulty: gpu-node-[013-050].")));
    EXPECT_THAT(lines,
                Contains(HasSubstr("NodeName='gpu-node-[001-050]' State=DRAIN Reason='SLOW in burn (check 7)'")));
}

TEST(CheckSummary, AHostThatWasReachedByItsAddressIsDrainedByItsName) {
    CheckSummary summary;
    add_bad_host(summary, "10.0.0.7", "slow");
    summary.hosts[0].host = "node07";
    summary.hosts[0].node = "10.0.0.7";
    EXPECT_THAT(summary_lines(summary), Contains(HasSubstr("NodeName=node07 ")));
}

TEST(CheckSummary, AHostsTextCannotControlTheTerminal) {
    CheckSummary summary{.findings = {{.text = "a\033[2J"}}};
    add_bad_host(summary, "a", "one\ntwo\033[2J");
    EXPECT_EQ(fmt::to_string(fmt::join(summary_lines(summary), "")).find_first_of("\033\n"), std::string::npos);
}

}  // namespace
}  // namespace rollcall::check
