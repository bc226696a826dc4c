#include <unistd.h>

#include <array>

#include "launch.hpp"
#include "support/command.hpp"
#include "support/scratch.hpp"

namespace fake_gpu::testing {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::ExitedWithCode;
using ::testing::HasSubstr;

std::string uuid_of(int device) {
    cudaDeviceProp properties{};
    ok(cudaGetDeviceProperties(&properties, device));
    std::string text = "GPU";
    for (int i = 0; i < 16; ++i) {
        if (i == 0 || i == 4 || i == 6 || i == 8 || i == 10) text += '-';
        for (const int shift : {4, 0}) text += "0123456789abcdef"[properties.uuid.bytes[i] >> shift & 15];
    }
    return text;
}

std::vector<std::string> visible_uuids() {
    int count = 0;
    ok(cudaGetDeviceCount(&count));
    std::vector<std::string> uuids(count);
    for (int device = 0; device < count; ++device) uuids[device] = uuid_of(device);
    return uuids;
}

TEST(Devices, AreChosenByIndexOrUuidUpToTheFirstBadEntry) {
    const auto all = visible_uuids();
    ASSERT_EQ(all.size(), 8U);
    const Setting visible("CUDA_VISIBLE_DEVICES", "5," + all[2] + "," + all[7].substr(0, 12) + ",9,0");
    EXPECT_THAT(visible_uuids(), ElementsAre(all[5], all[2], all[7]));
    expect_refusal("no device 3", [] { return cudaSetDevice(3); });
    EXPECT_EQ(cudaGetLastError(), cudaErrorInvalidDevice);
    EXPECT_EQ(cudaGetLastError(), cudaSuccess);
}

TEST(Devices, AreAllHiddenByAnEmptyList) {
    const Setting visible("CUDA_VISIBLE_DEVICES", "");
    int count = -1;
    EXPECT_EQ(cudaGetDeviceCount(&count), cudaErrorNoDevice);
    EXPECT_EQ(count, 0);
}

TEST(Devices, CannotBeCountedWithoutADriver) {
    const Setting driver("FAKE_GPU_NO_DRIVER", "1");
    int count = -1;
    int version = -1;
    EXPECT_EQ(cudaGetDeviceCount(&count), 35);
    EXPECT_EQ(count, -1);
    ok(cudaDriverGetVersion(&version));
    EXPECT_EQ(version, 0);
}

TEST(Memory, RunsOutSoonerOnTheBusyPhysicalGpu) {
    const Setting total("FAKE_GPU_MEMORY", "10000");
    const Setting busy("FAKE_GPU_BUSY", "7000@3");
    const Setting visible("CUDA_VISIBLE_DEVICES", "2,3");
    const Gpu gpu(1, 1000);
    EXPECT_EQ(free_bytes(0), 10000U);
    EXPECT_EQ(free_bytes(1), 1000U);
    void* more = nullptr;
    EXPECT_EQ(cudaMalloc(&more, 1001), cudaErrorMemoryAllocation);
}

TEST(Memory, StartsDirty) {
    const Gpu gpu(0);
    EXPECT_THAT(gpu.read<char>(gpu.send, 1024), Each(::testing::Ne(0)));
}

TEST(Memory, IsUsablePastFourGibibytes) {
    const Setting total("FAKE_GPU_MEMORY", "20000000000");
    const std::size_t far = std::size_t{5} << 30;
    const Gpu gpu(0, far + 2);
    ok(cudaMemsetAsync(gpu.send + far, 9, 2, gpu.stream));
    ok(cudaMemcpyAsync(gpu.recv, gpu.send + far, 2, cudaMemcpyDeviceToDevice, gpu.stream));
    EXPECT_THAT(gpu.read<char>(gpu.recv, 2), ElementsAre(9, 9));
}

TEST(Memory, RefusesWrongPointers) {
    const Gpu other(1);
    const Gpu gpu(0);
    std::array<char, 8> host{};
    const auto copy = [&](void* to, const void* from, cudaMemcpyKind kind) {
        return cudaMemcpyAsync(to, from, 8, kind, gpu.stream);
    };
    expect_refusal("not a device pointer", [&] { return cudaMemsetAsync(host.data(), 0, 8, gpu.stream); });
    expect_refusal("memory of device 1", [&] { return cudaMemsetAsync(other.send, 0, 8, gpu.stream); });
    expect_refusal("out of range", [&] { return cudaMemsetAsync(gpu.send + 1017, 0, 8, gpu.stream); });
    expect_refusal("not a host pointer", [&] { return copy(gpu.recv, gpu.send, cudaMemcpyDeviceToHost); });
    expect_refusal("overlap", [&] { return copy(gpu.send + 7, gpu.send, cudaMemcpyDeviceToDevice); });
    expect_refusal("no live device allocation", [&] { return cudaFree(gpu.send + 8); });

    void* pinned = nullptr;
    ok(cudaMallocHost(&pinned, 4));
    expect_refusal("out of range", [&] { return copy(pinned, gpu.send, cudaMemcpyDeviceToHost); });
    ok(cudaFreeHost(pinned));
    expect_refusal("no live pinned allocation", [&] { return cudaFreeHost(pinned); });
}

TEST(Streams, TakeWorkOnlyWhileTheirDeviceIsCurrent) {
    const Gpu gpu(0);
    ok(cudaSetDevice(1));
    expect_refusal("current device is 1", [&] { return cudaMemsetAsync(gpu.send, 0, 8, gpu.stream); });
    expect_refusal("current device is 1", [&] { return launch(fill_kernel, {pattern, {gpu.send, 1}}, gpu); });
}

TEST(Events, CanBeReadOnlyOnceTheHostHasSeenThemComplete) {
    const Gpu other(1);
    const Gpu gpu(0);
    cudaEvent_t event = nullptr;
    ok(cudaEventCreate(&event));
    float milliseconds = -1;
    const auto read = [&] { return cudaEventElapsedTime(&milliseconds, event, event); };
    expect_refusal("never recorded", read);
    ok(cudaEventRecord(event, gpu.stream));
    usleep(10'000);
    expect_refusal("read before", read);
    while (cudaEventQuery(event) == cudaErrorNotReady) continue;
    ok(read());
    EXPECT_EQ(milliseconds, 0);

    ok(cudaSetDevice(1));
    expect_refusal("event belongs to device 0", [&] { return cudaEventRecord(event, other.stream); });
    ok(cudaEventDestroy(event));
}

TEST(Kernels, RunOverTheWholeGrid) {
    constexpr std::size_t count = 100'000;
    const Gpu gpu(0, 4 * count);
    const Region region{gpu.send, count};
    ok(launch(fill_kernel, {pattern, region, FillMode::value}, gpu));
    for (const std::size_t index : {40'000, 99'999}) {
        gpu.write<int>(gpu.send + 4 * index, {~gpu.read<int>(gpu.send + 4 * index, 1).front()});
    }
    gpu.write(gpu.recv, std::vector<MismatchCount>(1));
    ok(launch(verify_kernel, {pattern, region, 0, reinterpret_cast<MismatchCount*>(gpu.recv)}, gpu));
    const MismatchCount mismatch_count = gpu.read<MismatchCount>(gpu.recv, 1).front();
    EXPECT_EQ(mismatch_count.wrong, 2U);
    EXPECT_EQ(mismatch_count.first, 40'000U);
}

TEST(Kernels, RefuseWrongPointersAndEmptyGrids) {
    const Gpu other(1);
    const Gpu gpu(0);
    MismatchCount on_host;
    expect_refusal("out of range", [&] { return launch(fill_kernel, {pattern, {gpu.send, 257}}, gpu); });
    expect_refusal("memory of device 1", [&] { return launch(fill_kernel, {pattern, {other.send, 1}}, gpu); });
    expect_refusal("not aligned", [&] { return launch(fill_kernel, {pattern, {gpu.send + 1, 1}}, gpu); });
    expect_refusal("tally", [&] { return launch(verify_kernel, {pattern, {gpu.send, 1}, 0, &on_host}, gpu); });
    expect_refusal("0 blocks", [&] { return launch(fill_kernel, {pattern, {gpu.send, 1}}, gpu, 0); });
}

TEST(Trace, HasALineForEachCall) {
    const Trace trace;
    const Gpu gpu(3);
    ok(cudaMemsetAsync(gpu.send, 0, 8, nullptr));
    const std::string pid = std::to_string(getpid());
    const std::string allocation = pid + " cudaMalloc device=3 bytes=1024 thread=0\n";
    const std::string work = pid + " cudaMemsetAsync device=3 bytes=8 captured=0 null_stream=1 thread=0\n";
    EXPECT_THAT(trace.text(), ::testing::EndsWith(allocation + allocation + work));
}

struct ProcessDeathTest : ::testing::Test {
    ProcessDeathTest() { ::testing::GTEST_FLAG(death_test_style) = "threadsafe"; }
};

TEST_F(ProcessDeathTest, ALeakFailsTheExit) {
    const auto leak = [] {
        const Gpu gpu(0);
        std::exit(0);
    };
    EXPECT_EXIT(leak(), ExitedWithCode(70), "fake_gpu: leaked at exit: 2 device allocation, 1 stream");
}

TEST_F(ProcessDeathTest, TheHostCannotFollowADevicePointer) {
    const Gpu gpu(0);
    EXPECT_DEATH(*static_cast<volatile char*>(gpu.send) = 1, "");
}

TEST_F(ProcessDeathTest, AMistypedSettingEndsTheProcess) {
    const Setting total("FAKE_GPU_MEMORY", "1G");
    EXPECT_EXIT(free_bytes(0), ExitedWithCode(64), "FAKE_GPU_MEMORY: cannot understand '1G'");
}

rollcall::testing::Outcome wrapper(const std::string& libraries, const std::string& arguments) {
    return rollcall::testing::run_command("FAKE_GPU_LIBS='" + libraries + "' '" FAKE_GPU_WRAPPER "' " + arguments, ".");
}

TEST(Wrapper, PutsTheStandInsFirstAndKeepsTheExitCode) {
    const auto outcome =
        wrapper(FAKE_GPU_LIBS, "--gpus 3 sh -c 'echo $FAKE_GPU_COUNT; ls \"${LD_LIBRARY_PATH%%:*}\"; exit 5'");
    EXPECT_EQ(outcome.exit_code, 5) << outcome;
    EXPECT_THAT(outcome.out, ::testing::AllOf(::testing::StartsWith("3\n"), HasSubstr("libnccl.so.2")));
}

TEST(Wrapper, SaysHowToBuildWhatIsMissing) {
    const rollcall::testing::Scratch empty;
    const auto outcome = wrapper(empty.path(), "true");
    EXPECT_EQ(outcome.exit_code, 2);
    EXPECT_THAT(outcome.err, HasSubstr("--target fake_gpu"));
}

TEST(Wrapper, RefusesBadArguments) {
    for (const char* arguments : {"", "--gpus", "--gpus two true", "--gpu 2 true"}) {
        EXPECT_EQ(wrapper(FAKE_GPU_LIBS, arguments).exit_code, 2) << arguments;
    }
}

}  // namespace
}  // namespace fake_gpu::testing
