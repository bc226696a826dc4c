#include <gmock/gmock.h>

#include <string>
#include <vector>

#include "core/blamed_parts.hpp"
#include "core/diagnosis.hpp"
#include "core/errors.hpp"
#include "made_up.hpp"
#include "report/model/host_report.hpp"
#include "report/page/headline.hpp"
#include "report/page/page.hpp"

namespace rollcall::reports {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;
using ::testing::SizeIs;
using ::testing::StartsWith;
using ::testing::ThrowsMessage;

class ReportedFaults : public ::testing::Test {
protected:
    /// An hour after the last one. Rank 11 is GPU 3 on node002, and has the serial `serial-11.`.
    RunRecord& add_run(const std::string& test = "allreduce", int hosts = 4) {
        RunRecord& record = records.emplace_back(testing::made_up_run(8 * hosts, static_cast<int>(records.size())));
        record.run.test = test;
        record.run.finished = record.run.started;
        record.rows.resize(2);
        for (const Rank& rank : record.ranks) {
            record.parts.push_back({"gpu", rank.host, fmt::format("GPU {}", rank.device), rank.model,
                                    fmt::format("serial-{}.", rank.rank), rank.uuid, "96.00", "", rank.pci});
        }
        return record;
    }

    void add_finding(Finding finding) {
        RunRecord& record = records.back();
        record.findings.push_back(std::move(finding));
        record.run.verdict = verdict_of(record.findings);
        identify_blamed_parts(record);
    }

    void add_fault(Verdict kind, int rank, const std::string& symptom, const std::string& text = "") {
        add_finding({.kind = kind,
                     .rank = rank,
                     .host = records.back().ranks.at(rank).host,
                     .text = text.empty() ? fmt::format("rank {}: {}.", rank, symptom) : text,
                     .diagnosis = with_figure(part_fault(symptom, "replace the GPU"), 480, "TFLOP/s", 600)});
    }

    void add_slow_link() {
        add_finding({.kind = Verdict::slow,
                     .text = "the link between node001 and node003 is slow.",
                     .blamed = "node001/rank=0 node003/rank=16",
                     .diagnosis = unknown_cause("slow link", "check the switch")});
    }

    Report report() const { return make_report(records); }
    std::string markdown() const { return format_markdown(report()); }

    Report report_of(const std::string& host) const {
        std::vector<RunSummary> runs;
        HistoryBuilder history(host);
        for (const RunRecord& record : records) {
            runs.push_back(summarise(record));
            history.add(record);
        }
        const auto read_whole = [&](const std::string& id) {
            return *std::ranges::find(records, id, [](const RunRecord& record) { return record.run.run_id; });
        };
        return make_host_report(host, runs, read_whole, history.finish());
    }

    static void expect_in_order(const std::string& text, const std::vector<std::string>& pieces) {
        std::size_t at = 0;
        for (const std::string& piece : pieces)
            ASSERT_NE(at = text.find(piece, at), std::string::npos) << piece << " in\n" << text;
    }

    std::vector<RunRecord> records;
};

TEST_F(ReportedFaults, OutrankIncompleteAndComeBeforeTheOtherFindingsTheHostsAndTheDetail) {
    add_run();
    add_fault(Verdict::slow, 11, "20% slower in bf16 products");
    add_finding({Verdict::incomplete, -1, "", "the time ran out."});

    EXPECT_EQ(report().verdict, Verdict::incomplete);
    EXPECT_THAT(markdown(), StartsWith("# SLOW: node002 is faulty (GPU 3: 20% slower in bf16 products)\n"));
    expect_in_order(
        markdown(),
        {"Some testing is incomplete", "## Confirmed faults", "Made-up GPU, serial serial-11.",
         "0000000b, VBIOS 96.00, slot 0000:03:00.0", "480 TFLOP/s, against 600 TFLOP/s for its peers (-20.0%)",
         "2026-01-01 00:00:00 UTC", "Replace the GPU.", "\n    rollcall run allreduce --hosts node002",
         "## Other findings", "the time ran out.", "## Hosts", "| node002 | bad |", "| node001 |", "## Cases"});
    expect_in_order(format_json(report()),
                    {R"("headline":{"verdict":"SLOW")", R"("verdict":"INCOMPLETE")", R"("faults":[{"kind":"SLOW")",
                     R"("value":480.0,"peer_value":600.0)", R"("repeat_command":"rollcall run)",
                     R"("findings":[{"kind":"INCOMPLETE")", R"("history":)", R"("details":)"});
}

TEST_F(ReportedFaults, DoNotHideAMoreSevereFindingThatBlamesNoHost) {
    add_run();
    add_fault(Verdict::slow, 11, "20% slower");
    add_run("alltoall");
    add_finding({Verdict::corrupt, -1, "", "every rank got wrong data."});

    EXPECT_EQ(headline_of(report()).verdict, Verdict::corrupt);
    EXPECT_THAT(headline_of(report()).text, AllOf(HasSubstr("node002 is faulty"), HasSubstr("a more severe finding")));
}

TEST_F(ReportedFaults, AreNotMadeFromALinkOrABusyGpu) {
    add_run();
    add_slow_link();
    add_finding({.kind = Verdict::error, .rank = 9, .host = "node002", .text = "it is busy.", .diagnosis = busy_gpu()});

    EXPECT_THAT(report().faults, IsEmpty());
    EXPECT_THAT(markdown(), AllOf(StartsWith("# ERROR: "), Not(HasSubstr("faulty")), Not(HasSubstr("| bad |"))));
    expect_in_order(markdown(), {"## Findings", "it is busy.", "the link between", "## Hosts"});
}

TEST_F(ReportedFaults, AreOneEntryOverManyRunsUnlessThePartOrTheErrorDiffers) {
    for (const char* const symptom : {"20% slower", "9% slower", "21% slower"}) {
        add_run();
        add_fault(Verdict::slow, 11, symptom);
    }
    ASSERT_THAT(report().faults, SizeIs(1));
    EXPECT_THAT(markdown(), AllOf(HasSubstr("GPU 3 on node002: 21% slower"),
                                  HasSubstr("In 3 runs: first 2026-01-01 00:00:00 UTC; last 2026-01-01 02:00:00 UTC")));

    RunRecord& replaced = add_run();
    replaced.ranks[11].uuid = replaced.parts[11].uuid = "GPU-new";
    add_fault(Verdict::slow, 11, "20% slower");
    add_fault(Verdict::error, 0, "Code 48");
    add_fault(Verdict::error, 0, "Code 79");
    EXPECT_THAT(report().faults, SizeIs(4));
}

TEST_F(ReportedFaults, TakeInTheFindingsThatRepeatThemAtOtherSizes) {
    add_run();
    add_fault(Verdict::corrupt, 11, "wrong sums", "wrong at 8 B.");
    add_fault(Verdict::corrupt, 11, "wrong sums", "wrong at 16 B.");

    EXPECT_THAT(report().faults, SizeIs(1));
    EXPECT_THAT(report().findings, IsEmpty());
    expect_in_order(markdown(), {"wrong at 8 B.", "## The run", "wrong at 16 B."});
}

TEST_F(ReportedFaults, SayThatAHostHasPassedSinceOnlyAfterTheSameTest) {
    add_run();
    add_fault(Verdict::corrupt, 11, "wrong sums");
    add_run("alltoall");
    EXPECT_THAT(markdown(), AllOf(StartsWith("# CORRUPT: node002 is faulty"), HasSubstr("| node002 | bad |")));

    add_run();
    EXPECT_THAT(markdown(), AllOf(StartsWith("# CORRUPT: node002 was faulty, and has passed since\n"),
                                  HasSubstr("**Last passed:** 2026-01-01 02:00 UTC"), HasSubstr("| node002 | good |")));

    add_run();
    add_fault(Verdict::slow, 12, "20% slower");
    EXPECT_THAT(markdown(), StartsWith("# SLOW: node002 is faulty (GPU 4: 20% slower)\n"));
    expect_in_order(markdown(), {"### GPU 4 on node002", "### GPU 3 on node002", "The host has passed since."});
}

TEST_F(ReportedFaults, OfSeveralChecksAreHeadedByACountOfChecksAndNotOfStages) {
    for (const Verdict verdict : {Verdict::pass, Verdict::incomplete}) {
        RunRecord check{.run = add_run().run, .facts = matrix_plan_facts({.name = "check", .cases = {{"all"}}})};
        check.run.run_id += "-check";
        check.run.test = matrix_test;
        check.run.program = check_program;
        check.run.verdict = verdict;
        records.back().facts = matrix_link_facts({check.run.run_id, 1});
        records.push_back(check);
    }
    EXPECT_THAT(markdown(),
                StartsWith("# INCOMPLETE: 1 of 2 checks passed\n\nThe latest check's verdict is INCOMPLETE.\n"));
}

TEST_F(ReportedFaults, ComeGravestFirstAndManyGiveAPageOfBoundedSize) {
    RunRecord& record = add_run("allreduce", 1200);
    for (int host = 1; host <= 1000; ++host) {
        record.findings.push_back({.kind = host == 701 ? Verdict::corrupt : Verdict::slow,
                                   .rank = 8 * (host - 1),
                                   .host = fmt::format("node{:03}", host),
                                   .text = fmt::format("fault {}.", host)});
    }
    identify_blamed_parts(record);
    const Report many = report();

    EXPECT_THAT(many.faults, SizeIs(1000));
    EXPECT_THAT(format_markdown(many), AllOf(StartsWith("# CORRUPT: 1,000 hosts are faulty: node701, node001,"),
                                             HasSubstr("shows 200 of 1,000 faults")));
    EXPECT_LT(format_html(many).size(), 1'000'000);
}

TEST_F(ReportedFaults, OfOneHostComeWithNothingAboutAnother) {
    add_run();
    add_fault(Verdict::slow, 11, "20% slower", "it was slow with node001 and node004.");
    add_fault(Verdict::corrupt, 27, "wrong sums");
    add_finding({Verdict::error, 8, "node002", "a peer went away.", "", {}, unknown_cause("lost a peer", "")});
    const Report own = report_of("node002");

    EXPECT_THAT(format_markdown(own), StartsWith("# SLOW: node002 is faulty (GPU 3: 20% slower)\n"));
    for (const std::string& text : {format_markdown(own), format_html(own), format_json(own)}) {
        EXPECT_THAT(text, AllOf(HasSubstr("serial-8."), HasSubstr("serial-15."), HasSubstr("with another host and")));
        for (const char* const other : {"serial-7.", "serial-16.", "serial-27.", "node004", "wrong sums", "CORRUPT"})
            EXPECT_THAT(text, Not(HasSubstr(other)));
    }
}

TEST_F(ReportedFaults, OfOneHostLeaveNoFalsePass) {
    add_run();
    EXPECT_THAT(format_markdown(report_of("node001")), StartsWith("# PASS: node001 passed\n"));

    add_run();
    add_slow_link();
    EXPECT_THAT(format_markdown(report_of("node001")),
                AllOf(StartsWith("# SLOW: node001 has no confirmed fault\n"),
                      HasSubstr("the link between node001 and another host"), Not(HasSubstr("serial-16."))));

    records.clear();
    add_run().rows.clear();
    add_fault(Verdict::hung, 27, "hung");
    EXPECT_THAT(format_markdown(report_of("node001")), StartsWith("# INCOMPLETE: node001 was neither blamed nor"));
}

TEST_F(ReportedFaults, OfAnUnknownHostAreAnErrorWithTheNearestNames) {
    add_run("allreduce", 40);
    EXPECT_THAT([&] { report_of("node17"); }, ThrowsMessage<UsageError>(HasSubstr("nearest names are node017, ")));
}

}  // namespace
}  // namespace rollcall::reports
