#include <gmock/gmock.h>
#include <malloc.h>

#include "backends/mpi/host_device.hpp"
#include "core/bytes.hpp"
#include "core/errors.hpp"

namespace rollcall {
namespace {

using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

std::size_t bytes_from_malloc() { return mallinfo2().uordblks + mallinfo2().hblkhd; }

TEST(MpiBuffers, StartOnAPageAndDoNotComeFromMalloc) {
    HostDevice device(0);
    Stream& stream = device.create_stream(StreamKind::non_blocking);
    const std::size_t before = bytes_from_malloc();
    for (const std::byte* buffer : allocate_buffers(stream, {64 * KiB, 0}, Allocator::runtime)) {
        EXPECT_EQ(reinterpret_cast<std::uintptr_t>(buffer) % (4 * KiB), 0U);
    }
    EXPECT_LT(bytes_from_malloc(), before + 4 * KiB);
}

TEST(MpiBuffers, LargerThanTheAddressSpaceAreAnError) {
    HostDevice device(0);
    Stream& stream = device.create_stream(StreamKind::non_blocking);
    const BufferBytes bytes{KiB, std::uint64_t{1} << 60};
    EXPECT_THAT([&] { allocate_buffers(stream, bytes, Allocator::runtime); },
                ThrowsMessage<Failure>(HasSubstr("cannot allocate")));
}

}  // namespace
}  // namespace rollcall
