#include <gmock/gmock.h>

#include <cmath>

#include "core/host_names.hpp"
#include "judge/limits.hpp"
#include "made_up.hpp"
#include "report/export/export.hpp"
#include "report/page/page.hpp"

namespace rollcall::reports {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using testing::made_up_run;
using ::testing::Not;
using ::testing::SizeIs;
using ::testing::StartsWith;

RunRecord judged(RunRecord record, double min_busbw, double max_latency_us, bool largest_ran = true) {
    record.run.min_busbw = min_busbw;
    record.run.max_latency_us = max_latency_us;
    record.findings = judge_limits(record.run, record.rows, largest_ran, false, record.ranks);
    record.run.verdict = verdict_of(record.findings);
    return record;
}

std::pair<LimitStatus, LimitStatus> statuses(const RunRecord& record, std::size_t nth = 0) {
    const CaseSummary found = summarise(record).cases.at(nth);
    return {found.busbw.status, found.latency_us.status};
}

std::string markdown_of(const std::vector<RunRecord>& records) { return format_markdown(make_report(records)); }

const Chart& chart_named(const Page& page, std::string_view title) {
    for (const Section& section : page.sections) {
        for (const Card& card : section.cards) {
            const auto chart = std::ranges::find(card.charts, title, &Chart::title);
            if (chart != card.charts.end()) return *chart;
        }
    }
    throw std::out_of_range("no such chart");
}

TEST(ReportedLimits, AgreeWithTheFindingsOfTheRun) {
    using enum LimitStatus;
    EXPECT_EQ(statuses(made_up_run(2)), std::pair(no_limit, no_limit));
    EXPECT_EQ(statuses(judged(made_up_run(2), 394, 21)), std::pair(met, met));
    EXPECT_EQ(statuses(judged(made_up_run(2), 395, 21)), std::pair(missed, met));
    EXPECT_EQ(statuses(judged(made_up_run(2), 394, 20)), std::pair(met, missed));
    EXPECT_EQ(statuses(judged(made_up_run(2), 395, 20, false)), std::pair(not_judged, missed));
    EXPECT_EQ(statuses(judged(made_up_run(1), 395, 21)), std::pair(not_judged, not_judged));
}

TEST(ReportedLimits, NeverContradictTheRecordedVerdict) {
    for (const Verdict verdict : {Verdict::skipped, Verdict::incomplete, Verdict::hung}) {
        RunRecord record = made_up_run(2);
        record.run.min_busbw = 395;
        record.run.max_latency_us = 21;
        record.run.verdict = verdict;
        EXPECT_EQ(statuses(record), std::pair(LimitStatus::not_judged, LimitStatus::not_judged));
        record.run.verdict = Verdict::pass;
        EXPECT_EQ(statuses(record), std::pair(LimitStatus::not_judged, LimitStatus::met));
    }
}

TEST(ReportedLimits, SayMetInTextButKeepTheValueHeldInJson) {
    const Report report = make_report(std::vector{judged(made_up_run(2), 394, 0)});

    EXPECT_THAT(format_markdown(report), AllOf(HasSubstr("| met (≥ 394 GB/s) |"), Not(HasSubstr("held"))));
    EXPECT_THAT(format_json(report), HasSubstr(R"("limit":394.0,"standing":"held")"));
}

TEST(ReportedLimits, IncludeTheAverageOfTheSweep) {
    RunRecord record = made_up_run(2);
    record.run.min_average_busbw = 1000;
    EXPECT_THAT(markdown_of({judged(record, 0, 0)}), AllOf(HasSubstr("average of"), HasSubstr("missed (≥ 900 GB/s)")));
}

TEST(ReportedLimits, IncludeTheBaseline) {
    const auto against = [](const char* judgement, Verdict verdict) {
        RunRecord record = made_up_run(2);
        record.run.verdict = verdict;
        record.facts.push_back({"", "baseline", "/good.h5"});
        record.facts.push_back({"", "baseline.note", "it is noisy."});
        if (judgement != nullptr) record.facts.push_back({"", "baseline.verdict", judgement});
        return record;
    };
    EXPECT_EQ(summarise(made_up_run(2)).baseline, LimitStatus::no_limit);
    EXPECT_EQ(summarise(against("PASS", Verdict::slow)).baseline, LimitStatus::met);
    EXPECT_EQ(summarise(against("PASS", Verdict::corrupt)).baseline, LimitStatus::not_judged);
    EXPECT_EQ(summarise(against("INCOMPLETE", Verdict::incomplete)).baseline, LimitStatus::not_judged);
    EXPECT_EQ(summarise(against(nullptr, Verdict::hung)).baseline, LimitStatus::not_judged);
    EXPECT_THAT(markdown_of({against("SLOW", Verdict::slow)}), HasSubstr("| all sizes |  | missed (baseline) |"));
    EXPECT_THAT(markdown_of({against("PASS", Verdict::pass)}),
                AllOf(HasSubstr("met (baseline)"), HasSubstr("Note: it is noisy."), Not(HasSubstr("No limit was"))));
}

TEST(ReportedLimits, AreJudgedForEachGroupThatHasFigures) {
    RunRecord record = made_up_run(4);
    for (Rank& rank : record.ranks) rank.group = rank.rank / 2;
    EXPECT_THAT(summarise(record).cases, SizeIs(1));

    for (Row& row : record.rows) {
        row.rank_times_us = {5, 5, 5, 15};
        row.groups = {{0, 2, row.bytes, -1, 5, 1, 300, 0}, {1, 2, row.bytes, -1, 5, 1, 300, 0}};
    }
    record = judged(record, 200, 0);
    EXPECT_EQ(statuses(record, 0).first, LimitStatus::met);
    EXPECT_EQ(statuses(record, 1).first, LimitStatus::missed);
    const Page page = make_page(make_report(std::vector{record}));
    EXPECT_EQ(chart_named(page, "Bus bandwidth by group").drawn_series.at(0).markers.at(1).value, "100 GB/s");
}

TEST(ReportedLimits, AreDrawnBesideTheSlowestRanksCurve) {
    const auto at_the_largest_size = [](const RunRecord& record) {
        const Page page = make_page(make_report(std::vector{record}));
        return chart_named(page, "Bus bandwidth").drawn_series.at(0).markers.back().value;
    };
    EXPECT_EQ(at_the_largest_size(made_up_run(2)), "398.5 GB/s");
    EXPECT_EQ(at_the_largest_size(judged(made_up_run(2), 395, 0)), "394.6 GB/s");
}

TEST(Report, SaysHowManyCallsWereVerifiedWhereThatIsKnown) {
    RunRecord record = made_up_run(2);
    EXPECT_THAT(markdown_of({record}), Not(HasSubstr("Verified")));

    record.run.calls = {.made = 1176, .verified = 1120};
    EXPECT_THAT(markdown_of({record}), HasSubstr("Verified 1,120 of 1,176 calls."));
    EXPECT_THAT(format_json(make_report(std::vector{record})), HasSubstr(R"("calls":1176,"verified_calls":1120)"));
}

TEST(Report, ShowsTheVerdictThenFindingsCasesInventoryAndSettings) {
    const std::string text = markdown_of({judged(made_up_run(16), 450, 0), made_up_run(16, 1)});

    EXPECT_THAT(text, StartsWith("# SLOW: 1 of 2 runs did not pass\n"));
    std::size_t at = 0;
    for (const char* const piece :
         {"No limit was set on speed in 1 passing run", "## Findings", "under the limit of 450", "## Cases",
          "| 394.6 GB/s (at 1 GiB) | missed (≥ 450 GB/s) |", "## Inventory", "## Settings", "| network | IB |"}) {
        ASSERT_NE(at = text.find(piece, at), std::string::npos) << piece << " in\n" << text;
    }
}

TEST(Report, OfThousandsOfRanksIsSmallAndNamesItsSlowestRank) {
    std::vector records{made_up_run(4096)};
    for (Row& row : records[0].rows) row.rank_times_us[2749] *= 1.5;
    const Report report = make_report(records);

    EXPECT_LT(format_html(report).size(), 10'000'000);
    EXPECT_LT(format_json(report).size(), 10'000'000);
    EXPECT_THAT(format_markdown(report), AllOf(HasSubstr(":|\n| rank 2749 on node344 |"), HasSubstr(":|\n| node344 |"),
                                               HasSubstr("node\\[001-512\\]"), HasSubstr("shows 64 of 4,096 GPUs")));
    const Page page = make_page(report);
    const Chart& chart = chart_named(page, "Time by rank");
    EXPECT_EQ(std::ranges::count(chart.drawn_series.at(0).markers, "rank 2749 on node344", &Marker::at), 1);
    EXPECT_THAT(chart.remark, HasSubstr("highest and lowest"));
}

TEST(Report, OfAYearKeepsAnOldFailureAndSaysWhatItLeavesOut) {
    RunRecord good = made_up_run(2);
    const RunRecord bad = judged(made_up_run(2, 17), 450, 0);
    std::vector<RunSummary> runs(10'000, summarise(good));
    for (int nth = 0; nth < 10'000; ++nth) {
        runs[nth].run_id = std::to_string(nth);
        runs[nth].started = fmt::format("{:%Y-%m-%dT%H:%M:%S}Z", fmt::gmtime(1'767'225'600 + 3'150 * nth));
    }
    runs[17] = summarise(bad);
    const Report report = make_report(runs, [&](const std::string& id) {
        good.run.run_id = id;
        return id == bad.run.run_id ? bad : good;
    });

    ASSERT_THAT(report.details, SizeIs(max_detailed_runs));
    EXPECT_EQ(report.details.front().run.run_id, "9999");
    EXPECT_EQ(report.details.back().run.run_id, bad.run.run_id);
    const Page page = make_page(report);
    const Chart& trend = chart_named(page, "Bus bandwidth at 1 GiB");
    EXPECT_EQ(trend.drawn_series.at(1).markers.at(0).value, "SLOW");
    EXPECT_EQ(trend.x_ticks.at(1).label, "2026-04");
    const std::string html = format_html(page);
    EXPECT_LT(html.size(), 2'000'000);
    EXPECT_THAT(html, AllOf(HasSubstr("1 of 10,000 runs did not pass"), HasSubstr("shows 200 of 10,000 runs"),
                            HasSubstr("shows 16 of 10,000 runs")));
}

TEST(Report, DrawsTrendsOnlyOverRunsOfOneShape) {
    std::vector records{made_up_run(2, 5), made_up_run(4, 1), made_up_run(2, 2), made_up_run(2, 3), made_up_run(2, 4)};
    records[3].run.test = records[4].run.test = "unknown";
    const Report report = make_report(records);

    ASSERT_THAT(report.trends, SizeIs(2));
    ASSERT_THAT(report.trends[0].points, SizeIs(2));
    EXPECT_EQ(report.trends[0].points[1].run_id, records[0].run.run_id);
}

TEST(Report, ShowsASoaksTimeSeriesAndItsSlowestSummary) {
    RunRecord record = made_up_run(2);
    record.run.method.duration_s = 60;
    record.rows.assign(3, record.rows.back());
    for (int nth = 0; nth < 3; ++nth) {
        record.rows[nth].cycle = nth;
        record.rows[nth].summary = {100, 10, 20, 30.0 + nth, 2.5 * nth, 5};
    }
    record.rows[1].time_us = 9000;
    const Report report = make_report(std::vector{record});

    EXPECT_EQ(report.details[0].curves.at(0).points.at(0).time_us, 9000);
    EXPECT_THAT(format_markdown(report), HasSubstr("| slowest (1) | 100 | 10 µs | 20 µs | 31 µs | +2.5% |"));
    EXPECT_THAT(chart_named(make_page(report), "Time through the soak").drawn_series, SizeIs(4));
}

TEST(Report, FoldsFindingsThatDifferOnlyInTheHostExceptInJson) {
    RunRecord record = made_up_run(16);
    record.run.verdict = Verdict::error;
    record.findings = {{Verdict::error, -1, "node001", "node001: a port is down."},
                       {Verdict::error, -1, "node002", "node002: a port is down."}};
    const Report report = make_report(std::vector{record});

    EXPECT_THAT(format_markdown(report),
                AllOf(HasSubstr("| node001 and node002: a port is down. |"), Not(HasSubstr("| node002: a port"))));
    EXPECT_THAT(format_json(report), HasSubstr(R"("host":"node002","text":"node002: a port is down.")"));
}

TEST(Report, AcceptsRunsWithAlmostNoData) {
    RunRecord imported{.run = {.run_id = "a", .test = "unknown", .verdict = Verdict::pass},
                       .rows = made_up_run(0).rows};
    EXPECT_THAT(markdown_of({imported}), AllOf(StartsWith("# PASS: unknown\n"), HasSubstr("undated"),
                                               HasSubstr("no times by rank"), HasSubstr("No hosts were recorded")));
    EXPECT_THAT(markdown_of({{.run = {.run_id = "b", .test = "reduce", .verdict = Verdict::error}}}),
                AllOf(StartsWith("# ERROR"), HasSubstr("No reason was recorded"), HasSubstr("nothing measured")));
    EXPECT_THAT(markdown_of({}), StartsWith("# INCOMPLETE: No runs"));
}

TEST(Report, NeitherPrintsNorDrawsNanOrInfinity) {
    for (const double odd : {0.0, -1.0, 1e-300, 1e300, double{NAN}, double{INFINITY}}) {
        std::vector records{made_up_run(2), made_up_run(2, 100)};
        for (RunRecord& record : records) {
            record.rows.resize(4);
            for (Row& row : record.rows) row.time_us = row.busbw = row.rank_times_us[0] = row.rank_times_us[1] = odd;
        }
        const std::string html = format_html(make_report(records));
        for (const char* const word : {"nan%", "nan ", "nan<", "inf%", "inf ", "inf<"}) {
            EXPECT_EQ(html.find(word), std::string::npos) << word << " for " << odd;
        }
        EXPECT_NE(html.find("no usable figure"), std::string::npos) << odd;
    }
}

TEST(Prometheus, AFailureToStartIsClearedOnlyByALaterRunOnAsManyHosts) {
    const auto is_cleared_by = [](const RunRecord& other) {
        RunRecord failed{.run = made_up_run(0, 5).run};
        failed.run.hosts = 1;
        failed.run.verdict = Verdict::error;
        std::string text;
        const auto exporter = prometheus_exporter([&](std::string_view piece) { text += piece; });
        exporter->add(failed);
        exporter->add(other);
        exporter->finish();
        EXPECT_THAT(text, HasSubstr(R"(verdict="ERROR"} 1)"));
        return text.find(R"(rollcall_run_passed{test="allreduce",backend="nccl",ranks="0")") == std::string::npos;
    };
    EXPECT_TRUE(is_cleared_by(made_up_run(8, 6)));
    EXPECT_TRUE(is_cleared_by(made_up_run(8, 5)));
    EXPECT_FALSE(is_cleared_by(made_up_run(8, 4)));
    EXPECT_FALSE(is_cleared_by(made_up_run(16, 6)));
}

TEST(Inventory, GroupsIdenticalHostsAndShowsHowOthersDiffer) {
    RunRecord record = made_up_run(48);
    record.ranks.pop_back();
    for (int host = 1; host <= 6; ++host) {
        record.facts.push_back({fmt::format("node{:03}", host), "cuda_driver", host == 3 ? "12.2" : "12.8"});
        record.facts.push_back({fmt::format("node{:03}", host), "SLURM_NODEID", std::to_string(host)});
    }
    const std::vector<HostGroup> groups = inventory_of(record);

    ASSERT_THAT(groups, SizeIs(3));
    EXPECT_EQ(fold_hosts(groups[0].hosts), "node[001-002,004-005]");
    EXPECT_FALSE(groups[0].is_minority);
    EXPECT_EQ(groups[1], (HostGroup{{"node006"}, "7 × Made-up GPU", {}, true}));
    EXPECT_THAT(groups[2].differences, ElementsAre("cuda_driver is 12.2, not 12.8"));
}

TEST(PublishedFigure, MatchesOnlyTheSameTestModelAndCounts) {
    const auto figures = [](
                             const char* model, int ranks, void (*change)(RunRecord&) = [](RunRecord&) {}) {
        RunRecord record = made_up_run(ranks);
        for (Rank& rank : record.ranks) rank.model = model;
        change(record);
        std::vector<double> found;
        for (const PublishedFigure& each : published_for(record)) found.push_back(each.busbw);
        return found;
    };
    EXPECT_THAT(figures("NVIDIA A100-SXM4-80GB", 8), ElementsAre(235, 228));
    EXPECT_THAT(figures("NVIDIA H100 80GB HBM3", 16), ElementsAre(289, 487));
    EXPECT_THAT(figures("NVIDIA H200", 32), ElementsAre(365));
    EXPECT_THAT(figures("NVIDIA H200", 4), IsEmpty());
    for (const char* const model : {"NVIDIA GH200", "NVIDIA GB200", "NVIDIA H100 PCIe", "NVIDIA RTX A1000", ""}) {
        EXPECT_THAT(figures(model, 8), IsEmpty()) << model;
    }
    EXPECT_THAT(figures("B200", 8, [](RunRecord& record) { record.run.test = "alltoall"; }), IsEmpty());
    EXPECT_THAT(figures("B200", 8, [](RunRecord& record) { record.ranks[1].group = 1; }), IsEmpty());
    EXPECT_THAT(figures("B200", 8, [](RunRecord& record) { record.ranks[1].uuid = record.ranks[0].uuid; }), IsEmpty());
}

TEST(PublishedFigure, DoesNotAffectTheVerdict) {
    RunRecord record = made_up_run(8);
    for (Rank& rank : record.ranks) rank.model = "NVIDIA B200";
    EXPECT_THAT(markdown_of({record}), AllOf(StartsWith("# PASS"), Not(HasSubstr("missed")), HasSubstr("not a limit"),
                                             HasSubstr("| 846 GB/s | at 16 GiB | stas00/ml-engineering |")));
}

}  // namespace
}  // namespace rollcall::reports
