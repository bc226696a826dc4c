#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "compare/comparison.hpp"
#include "core/fact_keys.hpp"
#include "report/terminal/comparison.hpp"
#include "support/made_up_replay.hpp"

namespace rollcall {
namespace {

using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::ElementsAre;
using ::testing::Field;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

class ComparingReplays : public ::testing::Test {
protected:
    using Change = std::function<void(RunRecord&)>;

    std::vector<TimedRun> replays(
        int count, const Change& change = [](RunRecord&) {}) {
        std::vector<TimedRun> all;
        for (int nth = 0; nth < count; ++nth) {
            ++made_;
            RunRecord record = testing::MadeUpReplay{.periods = 2, .step_noise = 0.01, .seed = made_}.record(
                "replay" + std::to_string(made_));
            change(record);
            all.push_back(timed_run_of(record));
        }
        return all;
    }

    static Change with_fact(const char* key, const char* value) {
        return [=](RunRecord& record) { std::ranges::find(record.facts, key, &Fact::key)->value = value; };
    }

    static void slow_dp(RunRecord& record) {
        for (ReplayRow& row : record.replay_rows) row.time_us *= row.group == "dp" || row.is_whole_step() ? 1.5 : 1;
    }

    static auto is_finding(Verdict kind, const char* text) {
        return AllOf(Field(&Finding::kind, kind), Field(&Finding::text, HasSubstr(text)));
    }

private:
    unsigned made_ = 0;
};

TEST_F(ComparingReplays, TheStepAndEachKindOfCallAreTheCases) {
    const Comparison comparison = compare_runs(replays(5), replays(5, with_fact(replay_facts::workload, "renamed")));
    EXPECT_THAT(comparison.findings, IsEmpty());
    ASSERT_EQ(comparison.setups.at(0).cases.size(), 4);
    EXPECT_EQ(describe(comparison.setups[0].cases[0].which), "the whole step");
}

TEST_F(ComparingReplays, ASlowerKindIsNamed) {
    const Comparison comparison = compare_live(replays(5), replays(1, slow_dp)[0], std::nullopt);
    EXPECT_THAT(comparison.findings, ElementsAre(is_finding(Verdict::slow, "in the whole step and 1 kind of call")));
    EXPECT_THAT(format_comparison(comparison),
                ContainsRegex(R"(reducescatter in dp \(bfloat16 sum\) +16 MiB .* SLOWER)"));
    const auto cases = nlohmann::json::parse(format_comparison_json(comparison))["setups"][0]["cases"];
    for (const auto& each : cases)
        EXPECT_EQ(each["outcome"] == "slower", each["call"] == "step" || each["group_name"] == "dp") << each;
}

TEST_F(ComparingReplays, AnotherWorkloadLoadOrNumberOfPartsIsNeverComparedAndIsNoPass) {
    for (const Change& change : {with_fact(replay_facts::digest, "ffff0000"), with_fact(replay_facts::load, "bf16"),
                                 with_fact(replay_parts_key, "3")}) {
        EXPECT_THAT(compare_live(replays(3), replays(1, change)[0], std::nullopt).findings,
                    ElementsAre(is_finding(Verdict::incomplete, "speed was not judged")));
        EXPECT_THAT(compare_runs(replays(3), replays(3, change)).findings,
                    ::testing::Contains(is_finding(Verdict::incomplete, "nothing was compared")));
    }
}

TEST_F(ComparingReplays, TheRatesOfTheLoadAreNoCases) {
    const auto loaded = [](RunRecord& record) {
        record.burn_rows.push_back(
            {.phase = BurnRow::overlap, .work = "bf16", .unit = BurnRow::tflops, .rate = 9, .samples = 9});
    };
    EXPECT_EQ(replays(1, loaded)[0].times_us.size(), 4);
}

TEST_F(ComparingReplays, ADifferenceThatTheClocksCannotShowIsNoRegression) {
    const auto with_sends_of = [](double time_us) {
        return [=](RunRecord& record) {
            for (ReplayRow& row : record.replay_rows) row.time_us = row.group == "pp" ? time_us : row.time_us;
        };
    };
    EXPECT_THAT(compare_runs(replays(3, with_sends_of(0)), replays(3, with_sends_of(40))).findings, IsEmpty());
    EXPECT_THAT(compare_runs(replays(3, with_sends_of(10)), replays(3, with_sends_of(400))).findings,
                ElementsAre(is_finding(Verdict::slow, "The send next of 16 MiB")));
}

TEST_F(ComparingReplays, AcceptingOneWorkloadKeepsTheBaselineOfAnother) {
    std::vector<TimedRun> stored = replays(5);
    stored.push_back(replays(1, [](RunRecord& record) {
        slow_dp(record);
        with_fact(replay_facts::digest, "ffff0000")(record);
    })[0]);
    stored.back().accepted_from = stored.back().id;
    EXPECT_EQ(verdict_of(compare_live(stored, replays(1, slow_dp)[0], std::nullopt).findings), Verdict::slow);

    stored.push_back(replays(1, slow_dp)[0]);
    stored.back().accepted_from = stored.back().id;
    EXPECT_THAT(compare_live(stored, replays(1, slow_dp)[0], std::nullopt).findings, IsEmpty());
}

}  // namespace
}  // namespace rollcall
