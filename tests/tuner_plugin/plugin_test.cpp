// Calls the plugin as NCCL does. The interface is declared again here, so that a mistake in the product's header shows.

#include <dlfcn.h>
#include <gmock/gmock.h>

#include <array>
#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <thread>

namespace {
thread_local int allocations = 0;
}

extern "C" {
void* __libc_malloc(std::size_t size);
void* __libc_calloc(std::size_t count, std::size_t size);

void* malloc(std::size_t size) noexcept {
    ++allocations;
    return __libc_malloc(size);
}
void* calloc(std::size_t count, std::size_t size) noexcept {
    ++allocations;
    return __libc_calloc(count, size);
}
}

namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;

enum { broadcast = 0, allgather = 2, allreduce = 4, alltoall = 8 };
enum { tree, ring, collnet_direct, collnet_chain, nvls, nvls_tree, pat };
enum { ll, ll128, simple };

using Costs = std::array<std::array<float, 3>, 7>;
/// Algorithm, protocol and channels.
using Choice = std::array<int, 3>;
constexpr Choice untouched = {-1, -1, 0};

struct Call {
    int collective = allreduce;
    std::size_t bytes = 100;
    int pipelined = 1;
    int registered = 0;
    int has_hardware = 0;  ///< CollNet and NVLS, in version 2
    int algorithms = 7;
    Costs costs = {{{9, 9, 9}, {8, -1, 8}, {-1, -1, -1}, {-1, -1, -1}, {-1, -1, -1}, {-1, -1, -1}, {-1, -1, 7}}};
};

class Communicator {
public:
    Communicator(void* library, int version, std::size_t ranks = 16, std::size_t nodes = 2)
        : version_(version),
          slots_(static_cast<void**>(dlsym(library, ("ncclTunerPlugin_v" + std::to_string(version)).c_str()))) {
        EXPECT_STREQ(static_cast<const char*>(slots_[0]), "rollcall");
        void* const none = nullptr;
        const int before = allocations;
        EXPECT_EQ(version < 5 ? invoke(1, ranks, nodes, none, &context_)
                              : invoke(1, &context_, std::uint64_t{77}, ranks, nodes, none, none, none),
                  0);
        EXPECT_GT(allocations, before) << "the plugin's allocations are not being counted";
        EXPECT_TRUE(version < 6 || slots_[4] == nullptr);
    }
    ~Communicator() { EXPECT_EQ(invoke(3, context_), 0); }
    Communicator(const Communicator&) = delete;
    Communicator& operator=(const Communicator&) = delete;

    Choice ask(const Call& call = {}) const {
        Choice choice = untouched;
        auto& [algorithm, protocol, channels] = choice;
        Costs costs = call.costs;
        const int before = allocations;
        int result = 0;
        if (version_ == 2) {
            result = invoke(2, context_, call.collective, call.bytes, call.has_hardware, call.has_hardware,
                            call.pipelined, &algorithm, &protocol, &channels);
        } else if (version_ == 3) {
            result =
                invoke(2, context_, call.collective, call.bytes, call.pipelined, &costs, call.algorithms, 3, &channels);
        } else {
            result = invoke(2, context_, call.collective, call.bytes, call.pipelined, &costs, call.algorithms, 3,
                            call.registered, &channels);
        }
        EXPECT_EQ(allocations, before);
        EXPECT_EQ(result, 0);
        for (int cell = 0; cell < 21; ++cell) {
            if (costs[cell / 3][cell % 3] == call.costs[cell / 3][cell % 3]) continue;
            EXPECT_TRUE(costs[cell / 3][cell % 3] == 0 && algorithm == -1);
            algorithm = cell / 3;
            protocol = cell % 3;
        }
        return choice;
    }

private:
    template <typename... Arguments>
    int invoke(int slot, Arguments... arguments) const {
        return reinterpret_cast<int (*)(Arguments...)>(slots_[slot])(arguments...);
    }

    int version_;
    void** slots_;
    void* context_ = nullptr;
};

class Plugin : public ::testing::TestWithParam<int> {
protected:
    void SetUp() override {
        std::string name = ::testing::TempDir() + "rollcall-plugin-XXXXXX";
        ASSERT_NE(mkdtemp(name.data()), nullptr);
        folder = name;
        unsetenv("NCCL_ALGO");
        unsetenv("NCCL_PROTO");
    }
    void TearDown() override { std::filesystem::remove_all(folder); }

    /// The plugin reads its file once, so each `copy` stands for a process.
    void* load(const std::string& text, const std::string& copy = "plugin.so") const {
        std::ofstream(folder / "tuning.csv") << text;
        setenv("ROLLCALL_TUNING_FILE", (folder / "tuning.csv").c_str(), 1);
        std::filesystem::copy(ROLLCALL_PLUGIN, folder / copy, std::filesystem::copy_options::skip_existing);
        return dlopen((folder / copy).c_str(), RTLD_NOW | RTLD_LOCAL);
    }

    std::filesystem::path folder;
};

TEST_P(Plugin, ALineAppliesToItsOwnCallsOnly) {
    void* const library = load("allreduce,100,200,tree,simple,4,2,16,1,0\n");
    const Communicator communicator(library, GetParam());

    EXPECT_EQ(communicator.ask({.bytes = 100}), (Choice{tree, simple, 4}));
    EXPECT_EQ(communicator.ask({.bytes = 200}), (Choice{tree, simple, 4}));
    for (const Call& call : {Call{.bytes = 99}, Call{.bytes = 201}, Call{.collective = broadcast},
                             Call{.collective = alltoall}, Call{.pipelined = 2}})
        EXPECT_EQ(communicator.ask(call), untouched);
    EXPECT_EQ(communicator.ask({.registered = 1}) == untouched, GetParam() >= 4);
    EXPECT_EQ(Communicator(library, GetParam(), 8, 2).ask(), untouched);
    EXPECT_EQ(Communicator(library, GetParam(), 16, 4).ask(), untouched);
}

TEST_P(Plugin, ZeroAndMinusOneLeaveTheChannelsToNccl) {
    const Communicator communicator(load("allreduce,0,100,ring,ll,-1,-1,-1\nallreduce,0,-1,tree,ll,0,-1,-1\n"),
                                    GetParam());
    EXPECT_EQ(communicator.ask(), (Choice{ring, ll, 0}));
    EXPECT_EQ(communicator.ask({.bytes = std::size_t{1} << 40}), (Choice{tree, ll, 0}));
}

TEST_P(Plugin, NcclGetsNoNumberOfChannelsThatWouldCrashIt) {
    void* const library = load(
        "allreduce,1,1,ring,simple,256,-1,-1\nallreduce,2,2,collnet_chain,simple,32,-1,-1\n"
        "allreduce,3,3,nvls,simple,32,-1,-1\n");
    const auto ask = [&](std::size_t bytes, std::size_t nodes) {
        Call call{.bytes = bytes, .has_hardware = 1};
        call.costs[collnet_chain][simple] = call.costs[nvls][simple] = 20;
        return Communicator(library, GetParam(), 16, nodes).ask(call);
    };
    EXPECT_EQ(ask(1, 2), (Choice{ring, simple, 64}));
    EXPECT_EQ(ask(2, 2), (Choice{collnet_chain, simple, 0}));
    EXPECT_EQ(ask(3, 1), (Choice{nvls, simple, 32}));
    EXPECT_EQ(ask(3, 2), GetParam() == 2 ? untouched : (Choice{nvls, simple, 0}));
}

TEST_P(Plugin, WhatNcclHasNotEnabledIsPassedOverWithItsChannels) {
    const Communicator communicator(
        load("allreduce,0,-1,ring,ll128,3,-1,-1\nallreduce,0,-1,nvls_tree,simple,3,-1,-1\n"
             "allreduce,0,-1,collnet_chain,simple,3,-1,-1\nallreduce,0,-1,pat,simple,3,-1,-1\n"
             "allreduce,0,100,tree,ll,0,-1,-1\n"),
        GetParam());
    // NCCL 2.22 has no row for PAT, and for fp8 NCCL turns a ring's -1 into -1024.
    Call call{.algorithms = 6};
    call.costs[ring][ll128] = -1024;
    EXPECT_EQ(communicator.ask(call), (Choice{tree, ll, 0}));
    call.bytes = 101;
    EXPECT_EQ(communicator.ask(call), untouched);
    call.has_hardware = 1;
    call.costs[nvls_tree][simple] = 20;
    EXPECT_EQ(communicator.ask(call), (Choice{nvls_tree, simple, 3}));
}

TEST_P(Plugin, OnlyACostTableAllowsLl128OrPatOrATreeForAllgather) {
    const Communicator communicator(load("allreduce,0,-1,tree,ll128,0,-1,-1\nallgather,0,100,pat,simple,0,-1,-1\n"
                                         "allgather,0,-1,tree,ll,0,-1,-1\n"),
                                    GetParam());
    for (const Call& call : {Call{.has_hardware = 1}, Call{allgather, 100, 1, 0, 1}, Call{allgather, 101, 1, 0, 1}})
        EXPECT_EQ(communicator.ask(call) == untouched, GetParam() == 2);
}

TEST_P(Plugin, WithoutACostTableTheUsersOwnSettingWins) {
    setenv("NCCL_PROTO", "Simple", 1);
    EXPECT_EQ(Communicator(load("allreduce,0,-1,tree,ll,0,-1,-1\n"), GetParam()).ask() == untouched, GetParam() == 2);
}

TEST_P(Plugin, ARingThatNcclAvoidsForFp8IsNotForced) {
    void* const library = load("allreduce,0,-1,ring,simple,2,-1,-1\n");
    Call call;
    call.costs[ring][simple] *= 1024;
    EXPECT_EQ(Communicator(library, GetParam(), 16).ask(call) == untouched, GetParam() > 2);
    EXPECT_EQ(Communicator(library, GetParam(), 8).ask(call), (Choice{ring, simple, 2}));
}

TEST_P(Plugin, AFileThatCannotBeUsedGivesOneWarningAndChangesNothing) {
    const auto warning_of = [&](void* library) {
        ::testing::internal::CaptureStderr();
        for (int count = 0; count < 3; ++count) EXPECT_EQ(Communicator(library, GetParam()).ask(), untouched);
        std::string warning = ::testing::internal::GetCapturedStderr();
        EXPECT_EQ(std::ranges::count(warning, '\n'), 1) << warning;
        return warning;
    };
    EXPECT_THAT(warning_of(load("allreduce,0,-1,tree,ll,2,-1,-1\nallreduce,0,-1,tre,ll,2,-1,-1\n", "bad.so")),
                AllOf(HasSubstr("tuning.csv"), HasSubstr("line 2 has 'tre'")));
    void* const absent = load("", "absent.so");
    std::filesystem::remove(folder / "tuning.csv");
    EXPECT_THAT(warning_of(absent), HasSubstr("No such file"));
    void* const unset = load("", "unset.so");
    unsetenv("ROLLCALL_TUNING_FILE");
    EXPECT_THAT(warning_of(unset), HasSubstr("not set"));
}

TEST_P(Plugin, AChangedFileDoesNotReachLaterCommunicatorsEvenAfterNcclClosesThePlugin) {
    void* const library = load("allreduce,0,-1,tree,ll,2,-1,-1\n");
    EXPECT_EQ(Communicator(library, GetParam()).ask(), (Choice{tree, ll, 2}));
    dlclose(library);
    EXPECT_EQ(Communicator(load("allreduce,0,-1,ring,simple,5,-1,-1\n"), GetParam()).ask(), (Choice{tree, ll, 2}));
}

TEST_P(Plugin, ThreadsThatStartTogetherEachGetTheirOwnLines) {
    std::string text;
    for (int line = 0; line < 20000; ++line)
        text +=
            "allreduce,0,-1,tree,ll," + std::to_string(1 + (line % 8)) + ",-1," + std::to_string(1 + (line % 8)) + "\n";
    void* const library = load(text);
    std::atomic<int> waiting = 8;
    std::vector<std::thread> threads;
    for (int ranks = 1; ranks <= 8; ++ranks) {
        threads.emplace_back([&, ranks] {
            for (--waiting; waiting > 0;) std::this_thread::yield();
            EXPECT_EQ(Communicator(library, GetParam(), ranks).ask(), (Choice{tree, ll, ranks}));
        });
    }
    for (std::thread& thread : threads) thread.join();
}

INSTANTIATE_TEST_SUITE_P(EveryVersion, Plugin, ::testing::Range(2, 7), ::testing::PrintToStringParamName());

}  // namespace
