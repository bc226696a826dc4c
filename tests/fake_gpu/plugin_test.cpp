// How the stand-in NCCL finds and calls plugins, as the site's plugins of this folder see it.

#include <unistd.h>

#include <algorithm>
#include <array>
#include <filesystem>

#include "graph.hpp"

namespace fake_gpu::testing {
namespace {

using ::testing::AllOf;
using ::testing::Contains;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::EndsWith;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::SizeIs;

const std::string plugin_folder = FAKE_GPU_LIBS "/plugins";

class Plugins : public ::testing::Test {
protected:
    /// NCCL searches for a plugin once in a process. So the test runs again in a new process for each case, which is
    /// the variables in `variables`, and `check` runs only there.
    void in_process_with(const std::string& variables, const std::function<void()>& check) const {
        if (const char* wanted = std::getenv("PLUGIN_TEST_CASE")) {
            if (variables == wanted) check();
            return;
        }
        const std::string command = "cd '" + scratch_.path().string() + "' && env PLUGIN_TEST_CASE='" + variables +
                                    "' LD_LIBRARY_PATH='.:" + plugin_folder + "':\"$LD_LIBRARY_PATH\" " + variables +
                                    " /proc/" + std::to_string(getpid()) +
                                    "/exe --gtest_brief=1 --gtest_filter=Plugins." +
                                    ::testing::UnitTest::GetInstance()->current_test_info()->name();
        EXPECT_EQ(std::system(command.c_str()), 0) << variables;
    }

    std::vector<std::string> logged(const std::string& start) const {
        std::vector<std::string> found;
        std::istringstream lines(scratch_.read("log"));
        for (std::string line; std::getline(lines, line);) {
            if (line.starts_with(start)) found.push_back(line);
        }
        return found;
    }

    static void sum_96k() {
        const Clique clique(2, 96 << 10);
        ok(clique.each([](const Rank& rank) { return rank.allreduce(24 << 10); }));
        clique.outputs<int>(1);
    }

    rollcall::testing::Scratch scratch_;
    Setting log_{"FAKE_SITE_LOG", scratch_ / "log"};
};

TEST_F(Plugins, AreCalledThroughTheNewestInterfaceOfEachRelease) {
    for (const auto& each : {std::array{22105, 2, 0},
                             {22203, 3, 0},
                             {22304, 3, 1},
                             {22403, 4, 2},
                             {22602, 4, 3},
                             {22707, 4, 4},
                             {22809, 5, 5},
                             {22907, 5, 6},
                             {23007, 6, 6},
                             {23207, 6, 6}}) {
        const std::string variables = "NCCL_TUNER_PLUGIN=site NCCL_PROFILER_PLUGIN=libnccl-profiler-site.so";
        in_process_with(variables + " FAKE_NCCL_VERSION=" + std::to_string(each[0]), [&] {
            sum_96k();
            const std::string init = "tuner init version=" + std::to_string(each[1]) + " ranks=2 nodes=1";
            EXPECT_THAT(logged("tuner"),
                        ElementsAre(init, init, HasSubstr("call function=4 bytes=98304"),
                                    HasSubstr("call function=4 bytes=98304"), "tuner finalize", "tuner finalize"));
            const std::size_t profiled = each[2] > 0 ? 2 : 0;
            EXPECT_THAT(logged("profiler init"), AllOf(SizeIs(profiled), Each(EndsWith(std::to_string(each[2])))));
            EXPECT_THAT(logged("profiler coll "),
                        AllOf(SizeIs(profiled), Each(EndsWith(each[2] == 1 ? "count=24576 algo=0 proto=2 channels=3"
                                                                           : "algo=TREE proto=SIMPLE channels=3"))));
            EXPECT_THAT(logged("profiler finalize"), SizeIs(profiled));
        });
    }
}

TEST_F(Plugins, AreFoundWhereNcclLooks) {
    const auto expect_tuner = [&](const std::string& variables, bool is_found) {
        in_process_with(variables, [&] {
            sum_96k();
            EXPECT_EQ(logged("tuner call").size(), is_found ? 2U : 0U);
        });
    };
    const std::string library = plugin_folder + "/libnccl-tuner-site.so";
    expect_tuner("NCCL_TUNER_PLUGIN=" + library, true);
    expect_tuner("NCCL_TUNER_PLUGIN=absent", false);
    expect_tuner("NCCL_TUNER_PLUGIN=STATIC_PLUGIN LD_PRELOAD=" + library, true);
    expect_tuner("NCCL_TUNER_PLUGIN=STATIC_PLUGIN FAKE_NCCL_VERSION=22105 LD_PRELOAD=" + library, false);
    expect_tuner("NCCL_NET_PLUGIN=site", true);
    expect_tuner("NCCL_NET_PLUGIN=site NCCL_TUNER_PLUGIN=absent", true);
    expect_tuner("NCCL_NET_PLUGIN=site NCCL_TUNER_PLUGIN=none FAKE_NCCL_VERSION=22809", false);
    expect_tuner("NCCL_NET_PLUGIN=site NCCL_TUNER_PLUGIN=STATIC_PLUGIN", false);
    expect_tuner("NCCL_NET_PLUGIN=" + library, false);
    std::filesystem::create_symlink(library, scratch_ / "libnccl-tuner.so");
    expect_tuner("NCCL_TUNER_PLUGIN=", true);
}

TEST_F(Plugins, AreNotSoughtAgainAfterASearchHasFailed) {
    in_process_with("", [&] {
        sum_96k();
        const Setting late("NCCL_TUNER_PLUGIN", "site");
        sum_96k();
        EXPECT_THAT(logged("tuner"), IsEmpty());
    });
}

TEST_F(Plugins, ATunerSeesNcclsSizesAndOnlyCallsThatHaveAnAlgorithm) {
    in_process_with("NCCL_TUNER_PLUGIN=site FAKE_NCCL_LL128=0 FAKE_NCCL_VERSION=22809", [&] {
        Clique(1).allreduce<int>({{1}});
        const Clique clique(2);
        ok(clique.each([](const Rank& r) { return ncclAlltoAll(r.send, r.recv, 4, ncclInt, r.comm, r.stream); }));
        ok(clique.each([](const Rank& r) { return r.allreduce(0); }));
        EXPECT_THAT(logged("tuner call"), IsEmpty());
        ok(clique.each([](const Rank& r) { return ncclAllGather(r.send, r.recv, 4, ncclInt, r.comm, r.stream); }));
        ok(clique.each(
            [](const Rank& r) { return r.allreduce(10) == ncclSuccess ? r.allreduce(15) : ncclSystemError; }));
        clique.outputs<int>(1);
        const char* const gather = "tuner call function=2 bytes=32 registered=0 cells=---,x-x,---,---,---,---,---";
        const char* const sums = "tuner call function=4 bytes=100 registered=0 cells=x-x,x-x,---,---,---,---,---";
        EXPECT_THAT(logged("tuner call"), ElementsAre(gather, gather, sums, sums));
    });
}

TEST_F(Plugins, ATunersChannelsAreCutToWhatThereIsAndChangeTheTime) {
    in_process_with("NCCL_TUNER_PLUGIN=site FAKE_NCCL_MODEL=1 FAKE_GPU_VIRTUAL_CLOCK=1", [&] {
        const Trace trace;
        const auto time_with = [](const char* forced) {
            const Setting choice("FAKE_SITE_TUNER", forced);
            Clique clique(2, 1 << 20);
            return time_ms(clique[0],
                           [&] { ok(clique.each([](const Rank& rank) { return rank.allreduce(1 << 18); })); });
        };
        const float own = time_with("1,2,0");
        EXPECT_EQ(time_with("1,2,64"), own);
        EXPECT_THAT(trace.of("ncclChoice"), AllOf(SizeIs(4), Each(HasSubstr("channels=16 tuned=1"))));
        EXPECT_GT(time_with("1,2,4"), 1.2 * own);
    });
}

TEST_F(Plugins, AProfilerGetsTheAncestorsOfItsEventsAndTheChoiceWhenTheGroupEnds) {
    in_process_with("NCCL_PROFILER_PLUGIN=site FAKE_NCCL_VERSION=22809", [&] {
        Clique clique(2);
        ok(ncclGroupStart());
        for (const int rank : {0, 1}) ok(clique[rank].allreduce(1));
        EXPECT_THAT(logged("profiler coll_api parent=group_api"), SizeIs(2));
        EXPECT_THAT(logged("profiler coll "), IsEmpty());
        ok(ncclGroupEnd());
        EXPECT_THAT(logged("profiler coll "), ElementsAre(HasSubstr("parent=coll_api rank=0 main_thread=1"),
                                                          HasSubstr("parent=coll_api rank=1 main_thread=1")));
        EXPECT_THAT(logged("profiler stop"),
                    ElementsAre(EndsWith("coll_api"), EndsWith("coll_api"), EndsWith("coll"), EndsWith("group"),
                                EndsWith("coll"), EndsWith("group"), EndsWith("group_api")));
        clique.outputs<int>(1);
    });
}

TEST_F(Plugins, AProfilerGetsOnlyTheEventsOfItsMask) {
    in_process_with("NCCL_PROFILER_PLUGIN=site FAKE_SITE_EVENTS=4 FAKE_NCCL_VERSION=22809", [&] {
        sum_96k();
        const Clique clique(2);
        ok(clique.each([](const Rank& r) { return ncclAlltoAll(r.send, r.recv, 4, ncclInt, r.comm, r.stream); }));
        clique.outputs<int>(1);
        EXPECT_THAT(logged("profiler coll"), IsEmpty());
        EXPECT_THAT(logged("profiler p2p parent=p2p_api"), SizeIs(8));
    });
}

TEST_F(Plugins, AProfilerSeesACapturedCallAtItsCaptureOrAtEachLaunchOrNever) {
    struct Case {
        std::string variables;
        bool spans_hosts;
        std::size_t at_capture;
        std::size_t at_launches;
    };
    for (const Case& each : {Case{"FAKE_NCCL_VERSION=22707", false, 1, 0}, Case{"FAKE_NCCL_VERSION=22602", false, 0, 0},
                             Case{"FAKE_NCCL_VERSION=22809", true, 0, 3}}) {
        in_process_with("NCCL_PROFILER_PLUGIN=site " + each.variables, [&] {
            ncclUniqueId id;
            ok(ncclGetUniqueId(&id));
            std::deque<Rank> ranks;
            ok(ncclGroupStart());
            for (const int index : {0, 1}) {
                const Setting host("NCCL_HOSTID", each.spans_hosts ? std::to_string(index) : "one");
                ok(ncclCommInitRankConfig(&ranks.emplace_back(index).comm, 2, id, index, nullptr));
            }
            ok(ncclGroupEnd());
            on_threads(2, [&](int index) {
                const Rank& rank = ranks[index];
                const auto events = [&] {
                    return static_cast<std::size_t>(
                        std::ranges::count_if(logged("profiler coll "), [&](const auto& line) {
                            return line.find("rank=" + std::to_string(index)) != std::string::npos;
                        }));
                };
                const Replay graph(rank, [&] { return rank.allreduce(1); });
                EXPECT_EQ(events(), each.at_capture);
                for (int launch = 0; launch < 3; ++launch) ok(graph.launch());
                ok(cudaStreamSynchronize(rank.stream));
                EXPECT_EQ(events(), each.at_capture + each.at_launches);
            });
            for (const Rank& rank : ranks) ok(ncclCommDestroy(rank.comm));
        });
    }
}

TEST_F(Plugins, WriteToNcclsLogWhichHasTheChoiceInTheLayoutOfEachRelease) {
    for (const auto& each :
         {std::pair("22809", "INFO AllReduce: 98304 Bytes -> Algo TREE proto SIMPLE channel{Lo..Hi}={0..2}"),
          {"22304", "INFO AllReduce: 98304 Bytes -> Algo 0 proto 2 time 0.000000"},
          {"22105", "INFO 98304 Bytes -> Algo 0 proto 2 time 0.000000"}}) {
        const std::string variables = "NCCL_TUNER_PLUGIN=site NCCL_DEBUG=INFO NCCL_DEBUG_SUBSYS=TUNING";
        in_process_with(variables + " FAKE_NCCL_VERSION=" + each.first, [&] {
            const Setting file("NCCL_DEBUG_FILE", scratch_ / "log");
            const Setting no_site_log("FAKE_SITE_LOG", "");
            sum_96k();
            EXPECT_THAT(logged(""), Contains(EndsWith(each.second)).Times(1));
            EXPECT_THAT(logged(""), Contains(EndsWith("NCCL INFO The site's tuner has 2 ranks")).Times(2));
        });
    }
}

}  // namespace
}  // namespace fake_gpu::testing
