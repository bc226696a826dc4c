#include "nccl_log/nccl_log.hpp"

#include <fmt/format.h>
#include <gmock/gmock.h>
#include <rapidcheck.h>

#include "core/errors.hpp"
#include "nccl_log/nccl_summary.hpp"
#include "support/nccl_logs.hpp"
#include "support/scratch.hpp"

namespace rollcall {
namespace {

using ::testing::Contains;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::Field;
using ::testing::HasSubstr;
using ::testing::Pair;
using testing::summary_of;

/// Of a process that logs these at INFO.
NcclRank rank_that_says(const std::vector<std::string>& texts) {
    std::string log;
    for (const std::string& text : texts) log += "oak:7:9 [2] NCCL INFO " + text + '\n';
    return summary_of(log).ranks.at(0);
}

/// One of a job with 8 ranks a host.
std::vector<std::string> lines_of_rank(int rank, int ranks, bool has_gdr) {
    const std::string identity = fmt::format("comm 0xa{} rank {} nranks {} cudaDev {}", rank, rank, ranks, rank % 8);
    std::vector<std::string> lines{fmt::format("Bootstrap: Using eth0:10.1.{}.{}<0>", rank / 8 / 256, rank / 8 % 256),
                                   "NCCL version 2.27.5+cuda12.9",
                                   "NET/Plugin: Could not find: libnccl-net.so.",
                                   "NET/IB : Using [0]mlx5_1:1/IB [1]mlx5_0:1/IB [RO]; OOB eth0:10.9.9.9<0>",
                                   "Using network IB",
                                   "ncclCommInitRank " + identity + " busId 1000 commId 0x1 - Init START",
                                   "8 coll channels, 8 collnet channels, 0 nvls channels, 8 p2p channels",
                                   "ncclCommInitRank " + identity + " busId 1000 commId 0x1 - Init COMPLETE",
                                   fmt::format("Channel 00/0 : {}[0] -> 0[0] [send] via NET/IB/1(3){}", rank,
                                               has_gdr ? "/GDRDMA(PCI)/Shared" : "")};
    for (std::string& line : lines)
        line = fmt::format("n{:03}:{}:1 [{}] NCCL INFO {}\n", rank / 8, 100 + rank % 8, rank % 8, line);
    return lines;
}

std::string job_log(int ranks, int rank_without_gdr = -1) {
    std::string log;
    for (int rank = 0; rank < ranks; ++rank) {
        for (const std::string& line : lines_of_rank(rank, ranks, rank != rank_without_gdr)) log += line;
    }
    return log;
}

TEST(NcclLog, ReadsARanksTransport) {
    EXPECT_EQ(summary_of(job_log(16)).ranks.at(11), (NcclRank{.host = "n001",
                                                              .pid = 103,
                                                              .device = 3,
                                                              .rank = 11,
                                                              .version = "2.27.5",
                                                              .network = "IB",
                                                              .network_kind = "rdma",
                                                              .plugin = "none",
                                                              .hcas = {"mlx5_0:1/IB", "mlx5_1:1/IB"},
                                                              .gdr = "on",
                                                              .nvls = Nvls::off,
                                                              .used_network = true,
                                                              .shows_communicators = true,
                                                              .communicators = {{16, 1}},
                                                              .bus_id = "0000:01:00.0"}));
}

TEST(NcclLog, FindsTheWriterBehindPrefixesTimesAndSourceLocations) {
    for (const char* line :
         {"[1,3]<stdout>:oak-1:7:9 [2] NCCL WARN x", " 3: [2026-01-02 03:04:05] oak-1:7:9 [2] a.cc:1 (f) NCCL WARN x",
          "oak-1:7:9 [2] f(), a.cc:1 NCCL INFO x", "oak-1:7:9 [2] 0.25 f:1 NCCL TRACE x \r"}) {
        const NcclLine parsed = parse_nccl_line(line).value_or(NcclLine{});
        EXPECT_EQ(std::tie(parsed.host, parsed.pid, parsed.device, parsed.text), std::tuple("oak-1", 7, 2, "x"))
            << line;
    }
    EXPECT_FALSE(parse_nccl_line("set NCCL INFO to see more"));
}

TEST(NcclLog, ALineJoinedToACellOrATruncatedLineAddsNoHost) {
    const NcclLogSummary summary = summary_of(
        "oak:7:9 [0] NCCL INFO Using network IB\n"
        "  1024  256  float  sum  -1oak:7:9 [0] NCCL INFO Channel 00 : 0[0] -> 1[0] [send] via NET/IB/0/GDRDMA\n"
        "oak:7:9 [0] NCCL INFO Channel 01 : 0[0] -> 1[0] [send] via NET/IB/0/Goak:7:9 [0] NCCL INFO Connected all "
        "rings\n"
        "0: soak:7:9 [0] NCCL INFO Using network IB\n");
    EXPECT_THAT(summary.ranks, ElementsAre(Field(&NcclRank::gdr, "on"), Field(&NcclRank::host, "soak")));
}

TEST(NcclLog, ReadsRcclsVersionInEachOfItsForms) {
    EXPECT_EQ(rank_that_says({"RCCL version : 2.26.6-HEAD:1a2b3c4"}).version, "2.26.6");
    EXPECT_THAT(summary_of("RCCL version : 2.20.5-Unknown\nRCCL version 2.18.3+hip6.0 HEAD:1a2b\n"
                           "the job needs RCCL version 2.1.0\n")
                    .versions_without_host,
                ElementsAre("2.18.3", "2.20.5"));
}

TEST(NcclLog, SocketsAreAFallbackOnlyWhereHostsAreCrossed) {
    const std::string sockets = "Using network Socket";
    EXPECT_EQ(rank_that_says({sockets}).between_hosts(), "");
    EXPECT_EQ(rank_that_says({sockets, "comm 0x1 rank 0 nRanks 4 nNodes 1 localRanks 4"}).between_hosts(), "none");
    const NcclRank fell = rank_that_says({"NET/IB : No device found.", sockets, "comm 0x1 rank 0 nRanks 4 nNodes 2 x"});
    EXPECT_EQ(fell.between_hosts(), "sockets");
    EXPECT_THAT(fell.why_no_rdma, HasSubstr("no RDMA device"));
}

TEST(NcclLog, LibibverbsIsMissingOnlyIfItsLastNameIs) {
    const auto why = [](const char* line) { return rank_that_says({line, "Using network Socket"}).why_no_rdma; };
    for (const char* line :
         {"Failed to open libibverbs.so[.1]", "Count not open libibverbs.so.1", "Could not open libibverbs.so.1"})
        EXPECT_EQ(why(line), "it could not load libibverbs") << line;
    EXPECT_EQ(why("Could not open libibverbs.so"), "");
}

TEST(NcclLog, APluginIsRdmaOnlyOnEvidence) {
    const auto kind = [](const std::string& evidence) {
        return rank_that_says({evidence, "Channel 00/0 : 0[0] -> 1[0] [send] via NET/Some Fabric/0"}).between_hosts();
    };
    EXPECT_EQ(kind("NET/OFI Selected Provider is efa (found 4 nics)"), "rdma");
    EXPECT_EQ(kind("NET/OFI Selected provider is tcp, fabric is x"), "sockets");
    EXPECT_EQ(kind("NET/IB : Using [0]mlx5_0:1/RoCE [RO]; OOB eth0:10.0.0.1<0>"), "rdma");
    EXPECT_EQ(kind("NET/IB : Using [RO]; OOB eth0:10.0.0.1<0>"), "");
    EXPECT_EQ(rank_that_says({"NET/Plugin: Loaded net plugin Acme v2 (v9)", "Using network Socket"}).plugin,
              "Acme v2 (not in use)");
}

TEST(NcclLog, GpuDirectIsWhatTheConnectionsHave) {
    const std::string link = "Channel 00/0 : 1[0] -> 5[0] [receive] via NET/IB/0";
    EXPECT_EQ(rank_that_says({"Connected all rings, use ring PXN 0 GDR 1"}).gdr, "");
    EXPECT_EQ(rank_that_says({"NET/IB : GPU Direct RDMA Enabled for HCA 0 'mlx5_0'", link}).gdr, "off");
    EXPECT_EQ(rank_that_says({link, link + "/GDRDMA"}).gdr, "partial");
    EXPECT_EQ(rank_that_says({link}).rank, 5);
}

TEST(NcclLog, NvlsIsUsedOnlyWhenACallSetsItUp) {
    const std::string channels = "24 coll channels, 16 nvls channels, 32 p2p channels";
    const std::string created = "comm 0xa rank 0 nranks 8 cudaDev 2 busId 1 - Init COMPLETE";
    const std::string buffers = "NVLS comm 0xa headRank 0 nHeads 8";
    EXPECT_EQ(rank_that_says({"NVLS multicast support is available on dev 2"}).nvls, Nvls::not_shown);
    EXPECT_EQ(rank_that_says({"NVLS multicast support is not available on dev 2"}).nvls, Nvls::off);
    EXPECT_EQ(rank_that_says({channels, created}).nvls, Nvls::available);
    EXPECT_EQ(rank_that_says({buffers, channels, created}).nvls, Nvls::set_up);
    EXPECT_EQ(rank_that_says({channels, created, buffers}).nvls, Nvls::used);
}

TEST(NcclLog, CountsCommunicatorsAndTakesTheRankFromTheLargest) {
    const NcclRank rank = rank_that_says(
        {"comm 0xa rank 1 nranks 2 cudaDev 2 - Init START", "comm 0xa rank 1 nranks 2 cudaDev 2 - Init COMPLETE",
         "comm 0xb rank 9 nranks 16 cudaDev 2 - Init START", "comm 0xb rank 9 nranks 16 cudaDev 2 - Init COMPLETE",
         "comm 0xa rank 1 nranks 2 cudaDev 2 - Destroy COMPLETE",
         "ncclCommSplit comm 0xc rank 0 nranks 2 cudaDev 2 parent 0xb color 1 key 0- Init START"});
    EXPECT_EQ(rank.rank, 9);
    EXPECT_THAT(rank.communicators, ElementsAre(Pair(2, 1), Pair(16, 1)));
    EXPECT_EQ(rank.unfinished_communicators, 1);
}

TEST(NcclLog, AValueThatTheLogDoesNotShowIsNeverReportedAsOff) {
    const NcclLogSummary summary =
        summary_of("NCCL version 2.20.5+cuda12.4\n\noak:7:9 [0] a.cc:1 NCCL WARN something new\n");
    const NcclCells cells = fold_by_property(summary);
    EXPECT_THAT(cells.at(0), ElementsAre("version", "2.20.5", "on a line that names no host"));
    EXPECT_THAT(NcclCells(cells.begin() + 1, cells.end()), Each(Contains("not shown")));
    EXPECT_THAT(describe_errors(summary),
                ElementsAre("", "Error: something new", "  likely cause: not known.", "  on oak (pid 7)"));
    EXPECT_THAT(format_nccl_json(summary), HasSubstr(R"("gdr": null)"));
}

TEST(NcclLog, ThousandsOfRanksFoldAndTheOddOneShows) {
    const NcclCells cells = fold_by_property(summary_of(job_log(2048, 1234)));
    EXPECT_EQ(cells.size(), 9);
    EXPECT_THAT(cells, Contains(ElementsAre("network", "IB", "all")));
    EXPECT_THAT(cells,
                Contains(ElementsAre("GPUDirect RDMA", "on", "2047 ranks on n000, n001, n002, n003 and 252 more")));
    EXPECT_THAT(cells, Contains(ElementsAre("", "off", "n154 (rank 1234)")));
}

TEST(NcclLog, AnErrorIsListedWithItsPeerAndCauseBeforeItsConsequences) {
    std::string log =
        job_log(24) + "n000:100:5 [0] a.cc:1 NCCL WARN socketProgress: Connection closed by remote peer n002<5>\n";
    // The three spellings of a status, written by threads that chose no device.
    int pid = 101;
    for (const char* status :
         {"error 12,", "status=12", "status=IBV_WC_RETRY_EXC_ERR(12)", "status=0", "status=IBV_WC_SUCCESS(0)"}) {
        log += fmt::format(
            "n001:{}:5 [0] a.cc:1 NCCL WARN NET/IB: Got completion from peer 10.1.0.2<{}> with {} opcode=RECV(4)\n",
            pid, pid, status);
        ++pid;
    }
    log += "n001:100:5 [0] 1.5 f:1 NCCL TRACE Got completion from peer 10.1.0.2<1> with status=0 opcode=1\n";
    EXPECT_THAT(
        describe_errors(summary_of(log)),
        ElementsAre("", HasSubstr("Error (3 like it): NET/IB: Got completion"), HasSubstr("did not answer over RDMA"),
                    HasSubstr("at fault: either end"), "  on n001 (ranks 9-11), with peer 10.1.0.2 (n002)", "",
                    HasSubstr("Connection closed"), HasSubstr("exited first"), "  on n000 (rank 0), with peer n002"));
}

TEST(NcclLog, OnlyALocalProtectionErrorIsTheWritersOwn) {
    const auto completion = [](std::string_view status) {
        return fmt::format("NET/IB: Got completion from peer 10.1.0.2<1> with status={} opcode=IBV_WC_SEND(0)", status);
    };
    for (const char* status : {"5", "10", "11", "IBV_WC_RETRY_EXC_ERR(12)", "13", "14"})
        EXPECT_EQ(site_of(completion(status)), FaultSite::connection) << status;
    EXPECT_EQ(site_of("NET/OFI Request 0x1 completed with error. RC: 103."), FaultSite::connection);
    EXPECT_EQ(site_of("Cuda failure 2 'out of memory'"), FaultSite::not_known);
    EXPECT_THAT(describe_errors(summary_of(job_log(24) + "n001:101:5 [0] a.cc:1 NCCL WARN " +
                                           completion("IBV_WC_LOC_PROT_ERR(4)") + '\n')),
                ElementsAre("", HasSubstr("Got completion"), HasSubstr("ACS"),
                            HasSubstr("at fault: the host that logged it"), "  on n001 (rank 9)"));
}

TEST(NcclLog, AnErrorThatLostItsHostIsStillAnError) {
    EXPECT_THAT(
        describe_errors(summary_of("... NCCL WARN Cuda failure 2 'out of memory'\n")),
        ElementsAre("", HasSubstr("Cuda failure 2"), HasSubstr("no memory left"), "  on a line that names no host"));
}

TEST(NcclLog, ANoticeIsNcclsLineAndNoError) {
    const NcclLogSummary summary = summary_of("[2026-01-01 00:00:00] oak:7:9 [2] a.cc:1 (f) NCCL ATTN It is odd.\n");
    EXPECT_THAT(summary.ranks, ElementsAre(Field(&NcclRank::host, "oak")));
    EXPECT_TRUE(summary.errors.empty());
}

TEST(NcclLog, ASharedGpuIsKnownInBothWordings) {
    for (const std::string text : {"Duplicate GPU detected : rank 0 and rank 1 both on CUDA device 18000",
                                   "Multiple Ranks are using the same GPU/Partition."})
        EXPECT_EQ(summary_of("oak:7:9 [0] a.cc:1 NCCL WARN " + text + '\n').errors.at(0).kind, "duplicate-gpu");
}

TEST(NcclLog, EndlessWarningsTakeBoundedMemory) {
    NcclLog log;
    for (std::size_t i = 0; i < NcclLog::max_errors + 3; ++i)
        log.take(fmt::format("oak:7:9 [0] NCCL WARN lost peer p{}<1>", i));
    EXPECT_EQ(log.summary().errors.size(), NcclLog::max_errors);
    EXPECT_EQ(log.summary().unlisted_errors, 3);
}

TEST(NcclLog, AFolderGivesEachFileOnce) {
    const testing::Scratch scratch;
    const auto first = scratch.write("job/a.log", "");
    const auto second = scratch.write("job/more/b.log", "");
    EXPECT_THAT(log_files_in({second, scratch / "job", "-"}), ElementsAre(second, first, "-"));
    std::filesystem::create_directory(scratch / "empty");
    EXPECT_THROW(log_files_in({scratch / "empty"}), UsageError);
}

TEST(NcclLogProperty, InterleavingPrefixesAndNoiseChangeNothing) {
    EXPECT_TRUE(rc::check([] {
        const int ranks = *rc::gen::inRange(1, 12);
        const int odd = *rc::gen::inRange(0, ranks);
        std::vector<std::vector<std::string>> waiting;
        waiting.reserve(ranks);
        for (int rank = 0; rank < ranks; ++rank) waiting.push_back(lines_of_rank(rank, ranks, rank != odd));
        std::string log;
        while (!waiting.empty()) {
            const auto next = waiting.begin() + *rc::gen::inRange<int>(0, static_cast<int>(waiting.size()));
            log +=
                *rc::gen::element<std::string>("", "12: ", "[1,2]<stdout>:", "\x1b[32m", "# NCCL rocks\r\n", "\xff\n");
            log += next->front();
            next->erase(next->begin());
            if (next->empty()) waiting.erase(next);
        }
        RC_ASSERT(summary_of(log).ranks == summary_of(job_log(ranks, odd)).ranks);
    }));
}

TEST(NcclLogProperty, LostLinesNeverProduceAWrongValue) {
    EXPECT_TRUE(rc::check([] {
        std::string log;
        for (const std::string& line : lines_of_rank(3, 16, true)) log += *rc::gen::arbitrary<bool>() ? line : "";
        for (const NcclRank& rank : summary_of(log).ranks) {
            RC_ASSERT((rank.gdr.empty() || rank.gdr == "on"));
            RC_ASSERT((rank.between_hosts().empty() || rank.between_hosts() == "rdma"));
            RC_ASSERT((rank.rank == -1 || rank.rank == 3));
        }
    }));
}

TEST(NcclLog, RingsConnectedBeforeTheFirstCommunicatorIsCompleteAreEager) {
    const std::string identity = "comm 0xa rank 0 nranks 2 cudaDev 2 - Init ";
    const std::string rings = "Connected all rings, use ring PXN 0 GDR 1";
    EXPECT_TRUE(rank_that_says({identity + "START", rings, identity + "COMPLETE"}).connected_eagerly);
    EXPECT_FALSE(rank_that_says({identity + "START", identity + "COMPLETE", rings}).connected_eagerly);
}

TEST(NcclLog, ACountOfCommunicatorsPassesOnlyWhenEveryRankShowsIt) {
    const auto line = [](int rank, const char* stage) {
        return fmt::format("oak:{0}:9 [{1}] NCCL INFO comm 0xa rank {1} nranks 2 cudaDev {1} - Init {2}\n", 70 + rank,
                           rank, stage);
    };
    const auto made = [&](int rank) { return line(rank, "START") + line(rank, "COMPLETE"); };
    const auto judged = [](const std::string& log) { return judge_communicator_count(summary_of(log), 1); };
    const auto only = [](Verdict kind, int rank, const char* text) {
        return ElementsAre(::testing::AllOf(Field(&Finding::kind, kind), Field(&Finding::rank, rank),
                                            Field(&Finding::text, HasSubstr(text))));
    };
    const std::string both = made(0) + made(1);
    EXPECT_THAT(judged(both), ElementsAre());
    EXPECT_THAT(judged(both + "oak:71:9 [0] NCCL INFO NVLS multicast support is not available\n"), ElementsAre());
    EXPECT_THAT(judged(both + made(1)), only(Verdict::error, 1, "oak (rank 1) created 2"));
    EXPECT_THAT(judged(made(0) + line(1, "START")), only(Verdict::error, 1, "created 0"));
    EXPECT_THAT(judged(both + line(0, "START")), only(Verdict::incomplete, 0, "began to create more"));
    EXPECT_THAT(judged(made(0)), only(Verdict::incomplete, -1, "1 of a communicator's 2 ranks"));
    EXPECT_THAT(judged(made(0) + "oak:71:9 [1] init.cc:1 NCCL WARN oh\n"),
                only(Verdict::incomplete, -1, "oak (pid 71) cannot be counted"));
    EXPECT_THAT(judged("NCCL version 2.21.5+cuda12.4\n"), only(Verdict::incomplete, -1, "NCCL_DEBUG=INFO"));
}

}  // namespace
}  // namespace rollcall
