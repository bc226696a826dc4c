#include <fmt/format.h>

#include <filesystem>

#include "core/text.hpp"
#include "programs.hpp"
#include "trace.hpp"

// From the files that a training job left, through `rollcall logs --workload-out`, to `replay_test`.

namespace rollcall::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::ElementsAreArray;
using ::testing::HasSubstr;

/// NCCL's log of three steps of one rank in a job of two pipeline stages, each with two data-parallel ranks.
std::string pipeline_log(int rank) {
    struct LoggedGroup {
        int handle, member, size, id;
    };
    const LoggedGroup world{1, rank, 4, 10};
    const LoggedGroup dp{2, rank % 2, 2, 20 + rank / 2};
    const LoggedGroup pp{3, rank / 2, 2, 30 + rank % 2};
    const std::string prefix = fmt::format("node01:{}:7 [{}] NCCL INFO ", 500 + rank, rank);
    std::string log;
    for (const LoggedGroup& group : {world, dp, pp}) {
        log += fmt::format("{}comm 0x{} rank {} nranks {} cudaDev {} nvmlDev 0 busId 60 commId 0x{} - Init COMPLETE\n",
                           prefix, group.handle, group.member, group.size, rank, group.id);
    }
    const auto call = [&](const char* name, int count, int type, int op, int root, const LoggedGroup& group) {
        log += fmt::format(
            "{}{}: opCount 0 sendbuff 0x70 recvbuff 0x80 count {} datatype {} op {} root {} comm 0x{} "
            "[nranks={}] stream 0x5\n",
            prefix, name, count, type, op, root, group.handle, group.size);
    };
    const bool is_first = pp.member == 0;
    call("Broadcast", 77, 0, 0, 0, world);
    for (int step = 0; step < 3; ++step) {
        call(is_first ? "Send" : "Recv", 3000, 6, 0, 1 - pp.member, pp);
        call(is_first ? "Recv" : "Send", 2000, 9, 0, 1 - pp.member, pp);
        call("ReduceScatter", is_first ? 4000 : 5000, 7, 4, 0, dp);
        call("AllReduce", 3, 8, 2, 0, world);
    }
    return log;
}

template <class Base>
class FromJob : public Base {
protected:
    static std::filesystem::path real_job() { return source_folder / "../shared/samples/torch/h100-healthy"; }

    void write_workload(const std::string& files) const {
        const Report report = this->run("rm -f job.yaml; rollcall logs " + files + " --workload-out job.yaml");
        ASSERT_EQ(report.exit_code, 0) << report.err;
    }

    void write_pipeline_workload() const {
        for (int rank = 0; rank < 4; ++rank) this->scratch.write(fmt::format("nccl_{}.log", rank), pipeline_log(rank));
        write_workload("nccl_*.log");
    }

    /// One GPU's calls in a warm-up step and a timed one, without those of one integer that set the groups up.
    std::vector<std::string> replayed_calls(int device) const {
        const Report report = this->on_fake_gpus(4, "replay_test job.yaml -n 1", "FAKE_NCCL_TRACE=trace.txt");
        EXPECT_TRUE(ends_as(report, "PASS"));
        const Trace trace =
            Trace(this->run("grep ' count=' trace.txt | grep -v ' count=1 type=u*int'; rm trace.txt").out)
                .where("device", std::to_string(device));
        std::vector<std::string> calls = split_text(trace.functions(), ' ');
        for (const char* key : {"count", "type", "op"}) {
            const std::vector<std::string> values = trace.values(key);
            for (std::size_t at = 0; at < values.size(); ++at) calls[at] += " " + values[at];
        }
        return calls;
    }

    static std::vector<std::string> twice(const std::vector<std::string>& step) {
        std::vector<std::string> calls = step;
        calls.insert(calls.end(), step.begin(), step.end());
        return calls;
    }
};

using JobReplay = FromJob<ProgramTest>;
using JobReplayOnGpus = FromJob<FakeGpuTest>;

TEST_F(JobReplay, APipelineReplaysInHostMemoryAlsoOnMoreRanks) {
    write_pipeline_workload();
    EXPECT_THAT(run("cat job.yaml").out, HasSubstr("layout: dp=auto,pp=2\n"));
    for (const int ranks : {4, 6}) {
        const Report report = on_mpi(ranks, "replay_test job.yaml -n 1");
        EXPECT_TRUE(ends_as(report, "PASS"));
        EXPECT_THAT(report.after("# Verified "), ElementsAre("10 of 10 calls."));
    }
}

TEST_F(JobReplayOnGpus, EachStageMakesItsOwnCalls) {
    write_pipeline_workload();
    EXPECT_THAT(replayed_calls(1), ElementsAreArray(twice({"Send 3000 half none", "Recv 2000 bfloat16 none",
                                                           "ReduceScatter 4000 float avg", "AllReduce 3 double max"})));
    EXPECT_THAT(replayed_calls(2), ElementsAreArray(twice({"Recv 3000 half none", "Send 2000 bfloat16 none",
                                                           "ReduceScatter 5000 float avg", "AllReduce 3 double max"})));
}

TEST_F(JobReplay, ARealJobReplaysInHostMemoryAndAFlippedBitInAnyCallIsCorrupt) {
    if (!std::filesystem::exists(real_job())) GTEST_SKIP() << real_job() << " is not there";
    write_workload(real_job());
    EXPECT_TRUE(ends_as(on_mpi(4, "replay_test job.yaml -n 1"), "PASS"));
    for (int call = 0; call < 5; ++call) {
        const std::string fault = mpi_fault(fmt::format("flip-nth 2 {}", 5 + call));
        EXPECT_TRUE(ends_as(on_mpi(4, "replay_test job.yaml -n 1", fault), "CORRUPT")) << call;
    }
}

TEST_F(JobReplayOnGpus, EachSourceOfARealJobReplaysItsOwnCalls) {
    if (!std::filesystem::exists(real_job())) GTEST_SKIP() << real_job() << " is not there";
    const std::vector<std::string> step = {"AllReduce 65536 bfloat16 sum", "AllReduce 65536 bfloat16 sum",
                                           "ReduceScatter 131072 float sum", "AllGather 131072 float none",
                                           "AllReduce 1 float sum"};
    int device = 0;
    for (const char* files : {"", "rank_?.json", "kineto_2.json.gz", "nccl_?.log"}) {
        write_workload(real_job() / files);
        EXPECT_THAT(replayed_calls(device++), ElementsAreArray(twice(step))) << files;
    }
    for (const char* call :
         {"call=allreduce,type=bfloat16,after=2", "call=allreduce,type=bfloat16,after=3", "call=reducescatter,after=1",
          "call=allgather,type=float,after=1", "call=allreduce,type=float,after=1"}) {
        const std::string fault = fmt::format("FAKE_NCCL_FAULT=flip,device=2,times=1,{}", call);
        EXPECT_TRUE(ends_as(run(fault + " with-fake-gpus replay_test job.yaml -g 4 -n 1"), "CORRUPT")) << call;
    }
}

}  // namespace
}  // namespace rollcall::testing
