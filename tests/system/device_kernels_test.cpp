// Runs on a real GPU as well as on the stand-in.

#include <fmt/format.h>
#include <gtest/gtest.h>

#include "kernels/device.hpp"
#include "kernels/host.hpp"
#include "vendors/nvidia/cuda_device.hpp"

namespace rollcall::kernels {
namespace {

constexpr std::uint64_t buffer_bytes = 3 * tile_bytes;

/// A region's shape, in bytes.
struct Shape {
    std::uint64_t skew;  ///< in elements
    std::uint64_t bytes;
    std::uint64_t chunk_bytes;
};

// Past a tile with a ragged end; misaligned; less than a pack; small chunks; and chunks that each span two tiles.
constexpr Shape shapes[] = {
    {0, tile_bytes + 40, 0}, {1, 1000, 0}, {0, 8, 0}, {0, 240, 48}, {0, 2 * (tile_bytes + 16), tile_bytes + 16}};

class DeviceKernels : public ::testing::Test {
protected:
    void wait() {
        while (!stream.is_idle()) continue;
    }

    std::vector<std::byte> download() {
        std::vector<std::byte> bytes(buffer_bytes);
        stream.copy(bytes.data(), buffer, buffer_bytes, cudaMemcpyDeviceToHost);
        wait();
        return bytes;
    }

    MismatchCount verified(const Pattern& pattern, const Region& region) {
        stream.verify(VerifyTarget::output, pattern, region, 100);
        stream.fetch_and_clear_evidence();
        wait();
        return stream.evidence().mismatch_counts[0];
    }

    /// Calls `check` for the inputs and the result of every type and op, in every shape.
    void for_each_region(const std::function<void(const Pattern&, const Region&)>& check) {
        for (const DataType type : all_data_types) {
            for (int op = 0; op <= static_cast<int>(ReduceOp::mulsum); ++op) {
                const Pattern pattern = make_pattern(type, static_cast<ReduceOp>(op), 7, op);
                for (const Shape& shape : shapes) {
                    for (const int rank : {0, Origin::reduction}) {
                        if (rank == Origin::reduction && (pattern.op == ReduceOp::none || shape.chunk_bytes != 0))
                            continue;
                        SCOPED_TRACE(
                            fmt::format("{} {} {} B of {}", name_of(type), name_of(pattern.op), shape.bytes, rank));
                        const std::uint64_t size = bytes_of(type);
                        // The positions cross 2^32.
                        check(pattern, {buffer + shape.skew * size,
                                        shape.bytes / size,
                                        {rank, 0xfffffffbU, shape.chunk_bytes / size}});
                    }
                }
            }
        }
    }

    CudaDevice device{0, 0};
    CudaStream& stream = device.create_stream(StreamKind::non_blocking);
    std::byte* buffer = allocate_buffers(stream, {buffer_bytes, 0}, Allocator::runtime)[0];
};

TEST_F(DeviceKernels, WriteWhatTheHostWritesAndNothingElse) {
    std::vector<std::byte> expected = download();
    for_each_region([&](const Pattern& pattern, const Region& region) {
        Region on_host = region;
        on_host.data = expected.data() + (static_cast<std::byte*>(region.data) - buffer);
        fill(pattern, on_host, FillMode::value);
        stream.fill(pattern, region, FillMode::value);
        ASSERT_TRUE(download() == expected);
    });
}

TEST_F(DeviceKernels, FindEveryPoisonedElementAndOneFlippedBit) {
    for_each_region([&](const Pattern& pattern, const Region& region) {
        stream.fill(pattern, region, FillMode::poison);
        ASSERT_EQ(verified(pattern, region).wrong, region.count);
        stream.fill(pattern, region, FillMode::value);
        ASSERT_EQ(verified(pattern, region).wrong, 0U);

        const std::uint64_t index = region.count - 1;
        const std::uint64_t flipped = element_at(pattern, region.origin, index) ^ 4;
        stream.copy(static_cast<std::byte*>(region.data) + index * bytes_of(pattern.type), &flipped, 1,
                    cudaMemcpyHostToDevice);
        const MismatchCount mismatch_count = verified(pattern, region);
        ASSERT_EQ(mismatch_count.wrong, 1U);
        ASSERT_EQ(mismatch_count.first, 100 + index);
        ASSERT_EQ(mismatch_count.last, 100 + index);
    });
}

}  // namespace
}  // namespace rollcall::kernels
