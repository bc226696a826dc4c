#include <fmt/format.h>
#include <gmock/gmock.h>

#include <algorithm>
#include <random>
#include <tuple>

#include "nccl_log/nccl_summary.hpp"
#include "support/nccl_logs.hpp"

namespace rollcall {
namespace {

using ::testing::ElementsAre;
using ::testing::Field;
using ::testing::HasSubstr;
using testing::summary_of;

struct LoggingProcess {
    std::string host;
    int pid = 0;
    int device = 0;
    int rank = 0;
    std::vector<std::string> lines;
};

/// Four GPUs a host, with a communicator of all ranks and one of each pair.
std::vector<LoggingProcess> logging_job(const std::vector<std::string>& hosts, bool has_equal_pids) {
    const int ranks = 4 * static_cast<int>(hosts.size());
    std::vector<LoggingProcess> job;
    for (int rank = 0; rank < ranks; ++rank) {
        const int device = rank % 4;
        const int pid = 4100 + (has_equal_pids ? device : 7 * rank);
        LoggingProcess& process = job.emplace_back(LoggingProcess{hosts[rank / 4], pid, device, rank});
        const auto say = [&](int thread, const std::string& text) {
            process.lines.push_back(
                fmt::format("{}:{}:{} [{}] NCCL INFO {}\n", process.host, pid, thread, device, text));
        };
        say(pid, "cudaDriverVersion 12040");
        say(pid, fmt::format("Bootstrap: Using eth0:10.0.0.{}<0>", rank / 4));
        say(pid, "NCCL version 2.27.5+cuda12.9");
        for (const int size : {ranks, 2}) {
            const int thread = pid + 300 + size;
            const int own = rank % size;
            const std::string who = fmt::format(
                "ncclCommInitRank comm 0x55{0}0 rank {1} nranks {0} cudaDev {2} nvmlDev "
                "{2} busId 1{2}000 commId 0x1a2b",
                size, own, device);
            say(thread, "Using network IB");
            say(thread, who + " - Init START");
            say(thread, fmt::format("comm 0x55{0}0 rank {1} nRanks {0} nNodes 1 localRanks 4", size, own));
            for (int channel = 0; channel < 8; ++channel) {
                say(thread, fmt::format("Channel 0{}/0 : {}[{}] -> {}[0] [send] via NET/IB/0/GDRDMA", channel, own,
                                        device, (own + 1) % size));
            }
            say(thread, who + " - Init COMPLETE");
        }
    }
    return job;
}

std::string all_lines_of(const LoggingProcess& process) {
    std::string text;
    for (const std::string& line : process.lines) text += line;
    return text;
}

std::vector<LoggingProcess> seeded_job(std::mt19937& random) {
    const std::vector<std::vector<std::string>> names = {{"gpu-a01", "gpu-a02", "gpu-a11"},
                                                         {"node1", "gpu-node1", "node11"},
                                                         {"worker-0", "worker-1", "worker-2", "worker-10"},
                                                         {"8h200-1"}};
    const auto& hosts = names[random() % names.size()];
    return logging_job(hosts, random() % 2 == 0);
}

/// Takes turns at random among the pieces of each process, and keeps each one's order.
std::string interleaved(std::vector<std::vector<std::string>> pieces, std::mt19937& random) {
    std::string text;
    while (!pieces.empty()) {
        const auto next = pieces.begin() + static_cast<int>(random() % pieces.size());
        text += next->front();
        next->erase(next->begin());
        if (next->empty()) pieces.erase(next);
    }
    return text;
}

/// Every process is there once. A rank may be unknown, but is never wrong. Returns how many are unknown.
int expect_only_the_job(const NcclLogSummary& summary, const std::vector<LoggingProcess>& job) {
    std::set<std::tuple<std::string, int, int>> real;
    std::set<std::tuple<std::string, int, int>> found;
    int unknown = 0;
    for (const NcclRank& rank : summary.ranks) found.emplace(rank.host, rank.pid, rank.device);
    for (const LoggingProcess& process : job) {
        real.emplace(process.host, process.pid, process.device);
        for (const NcclRank& rank : summary.ranks) {
            if (rank.host != process.host || rank.pid != process.pid) continue;
            EXPECT_THAT(rank.rank, ::testing::AnyOf(-1, process.rank)) << rank.host;
            unknown += rank.rank < 0 ? 1 : 0;
        }
    }
    EXPECT_EQ(found, real);
    return unknown;
}

TEST(TornLines, OutputWrittenInBlocksInventsNoHostProcessOrRank) {
    int unknown = 0;
    int ranks = 0;
    for (unsigned seed = 0; seed < 200; ++seed) {
        SCOPED_TRACE(seed);
        std::mt19937 random(seed);
        const auto job = seeded_job(random);
        std::vector<std::vector<std::string>> blocks;
        for (const LoggingProcess& process : job) {
            const std::string text = all_lines_of(process);
            auto& own = blocks.emplace_back();
            for (std::size_t at = 0; at < text.size(); at += own.back().size())
                own.push_back(text.substr(at, 200 + random() % 800));
        }
        unknown += expect_only_the_job(summary_of(interleaved(blocks, random)), job);
        ranks += static_cast<int>(job.size());
    }
    EXPECT_LT(unknown, ranks / 50);
}

TEST(TornLines, TextWithoutANewlineInventsNothingAndLosesNoRank) {
    const std::vector<std::string> unfinished = {"Loading", "step 12 loss 0.53", " 45%|####  | 12.3it/s",
                                                 "  1024  float  -1"};
    for (unsigned seed = 0; seed < 100; ++seed) {
        SCOPED_TRACE(seed);
        std::mt19937 random(seed);
        const auto job = seeded_job(random);
        std::vector<std::vector<std::string>> lines;
        for (const LoggingProcess& process : job) {
            for (std::string& line : lines.emplace_back(process.lines)) {
                const std::string& other = process.lines[random() % process.lines.size()];
                const std::string cut = other.substr(0, random() % (other.size() - 1));
                if (random() % 20 == 0)
                    line.insert(0, random() % 2 == 0 ? cut : unfinished[random() % unfinished.size()]);
            }
        }
        EXPECT_EQ(expect_only_the_job(summary_of(interleaved(lines, random)), job), 0);
    }
}

TEST(TornLines, ALineThatIsJoinedBeforeItsProcessIsKnownStillCounts) {
    const NcclLogSummary summary = summary_of(
        "oak:7:9 [0] NCCL INFO Channel 00 : 0[0] -> 1[0] [senelm:8:8 [0] NCCL INFO NCCL version 2.27.5+cuda12.9\n"
        "elm:8:9 [0] NCCL INFO Using network IB\n");
    ASSERT_THAT(summary.ranks, ElementsAre(Field(&NcclRank::host, "elm")));
    EXPECT_EQ(summary.ranks[0].version, "2.27.5");
}

TEST(TornLines, AWarningThatIsCutShortIsStillAnError) {
    const NcclLogSummary summary =
        summary_of("oak:7:9 [0] a.cc:1 NCCL WARN Cuda failure 2 'out of memelm:8:8 [0] NCCL INFO Using network IB\n");
    ASSERT_EQ(summary.errors.size(), 1);
    EXPECT_THAT(summary.errors[0].text, HasSubstr("Cuda failure 2"));
    EXPECT_THAT(summary.errors[0].writers, ElementsAre(Field(&NcclWriter::host, "oak")));
}

TEST(TornLines, AWarningThatLostTheStartOfItsHostNamesTheWholeHost) {
    const auto job = logging_job({"gpu-a01"}, false);
    const NcclLogSummary summary = summary_of(all_lines_of(job[0]) + "a01:4100:4100 [0] a.cc:1 NCCL WARN oh\n");
    EXPECT_EQ(summary.ranks.size(), 1);
    EXPECT_THAT(summary.errors.at(0).writers, ElementsAre(NcclWriter{"gpu-a01", 0, 4100}));
}

TEST(TornLines, AProcessThatOnlyWarnsIsRealEvenWithAnotherContainersPid) {
    const auto job = logging_job({"worker-0"}, true);
    const NcclLogSummary summary = summary_of(all_lines_of(job[0]) + "worker-1:4100:4100 [0] a.cc:1 NCCL WARN oh\n");
    EXPECT_THAT(summary.errors.at(0).writers, ElementsAre(NcclWriter{"worker-1", -1, 4100}));
}

TEST(MergedLogs, GiveWhatOneLogOfAllTheLinesGives) {
    for (unsigned seed = 0; seed < 30; ++seed) {
        std::mt19937 random(seed);
        std::vector<std::vector<std::string>> lines;
        for (const LoggingProcess& process : seeded_job(random)) {
            auto& own = lines.emplace_back(process.lines);
            own.push_back(fmt::format("{}:{}:1 [0] a.cc:1 NCCL WARN Connection closed by remote peer 10.0.0.{}<1>\n",
                                      process.host, process.pid, random() % 3));
            own.emplace_back("NCCL version 2.20.5+cuda12.4\n");
        }
        const std::string text = interleaved(lines, random);
        NcclLog merged;
        for (std::size_t at = 0; at < text.size();) {
            const std::size_t end = std::min(text.find('\n', at + random() % 5000), text.size() - 1) + 1;
            merged.merge(testing::nccl_log_of(text.substr(at, end - at)));
            at = end;
        }
        EXPECT_EQ(format_nccl_json(merged.summary()), format_nccl_json(summary_of(text))) << seed;
    }
}

}  // namespace
}  // namespace rollcall
