#include <gmock/gmock.h>
#include <malloc.h>

#include "backends/mpi/mpi_backend.hpp"
#include "core/bytes.hpp"
#include "core/errors.hpp"

namespace rollcall {
namespace {

using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

std::size_t bytes_from_malloc() { return mallinfo2().uordblks + mallinfo2().hblkhd; }

TEST(MpiBuffers, BeginOnAPageAndLeaveTheHeapToMpi) {
    const auto backend = make_mpi_backend({});
    const std::size_t before = bytes_from_malloc();
    for (const std::byte* buffer : backend->communicator(0).allocate(0, {64 * KiB, 0}, Allocator::runtime)) {
        EXPECT_EQ(reinterpret_cast<std::uintptr_t>(buffer) % (4 * KiB), 0U);
    }
    EXPECT_LT(bytes_from_malloc(), before + 4 * KiB);
}

TEST(MpiBuffers, ThatNoAddressSpaceHoldsAreAnError) {
    const auto backend = make_mpi_backend({});
    const BufferBytes bytes{KiB, std::uint64_t{1} << 60};
    EXPECT_THAT([&] { backend->communicator(0).allocate(0, bytes, Allocator::runtime); },
                ThrowsMessage<Failure>(HasSubstr("cannot allocate")));
}

}  // namespace
}  // namespace rollcall
