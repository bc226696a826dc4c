#include "kernels/host.hpp"

#include <fmt/format.h>
#include <gtest/gtest.h>

#include <algorithm>

namespace rollcall::kernels {
namespace {

constexpr std::size_t buffer_bytes = 40000;
constexpr std::size_t chunk_bytes = 512;

/// A correct output of some collective, to be spoilt.
struct Output {
    Output(DataType type, ReduceOp op, std::uint64_t seed, std::uint64_t position = 0,
           FillMode fill_mode = FillMode::value)
        : pattern(make_pattern(type, op, 8, seed)), origin{op == ReduceOp::none ? 3 : Origin::reduction, position, 0} {
        fill(pattern, region(), fill_mode);
    }

    Region region() { return {bytes.data(), buffer_bytes / bytes_of(pattern.type), origin}; }

    MismatchCount verified() {
        MismatchCount mismatch_count;
        verify(pattern, region(), 0, mismatch_count);
        return mismatch_count;
    }

    Pattern pattern;
    Origin origin;
    std::vector<std::uint8_t> bytes = std::vector<std::uint8_t>(buffer_bytes);
};

void for_each_type_and_op(const std::function<void(DataType, ReduceOp)>& check) {
    for (const DataType type : all_data_types) {
        check(type, ReduceOp::none);
        for (const ReduceOp op : all_reduce_ops) {
            SCOPED_TRACE(fmt::format("{} {}", name_of(type), name_of(op)));
            check(type, op);
        }
    }
}

TEST(Verify, FindsOneFlippedBitWhereverItIs) {
    for_each_type_and_op([](DataType type, ReduceOp op) {
        Output output(type, op, 1);
        EXPECT_EQ(output.verified().wrong, 0U);
        for (const std::size_t byte : {std::size_t{0}, std::size_t{16383}, std::size_t{16384}, buffer_bytes - 1}) {
            output.bytes[byte] ^= static_cast<unsigned char>(1U << byte % 8);
            const MismatchCount mismatch_count = output.verified();
            EXPECT_EQ(mismatch_count.wrong, 1U);
            EXPECT_EQ(mismatch_count.first, byte / bytes_of(type));
            output.bytes[byte] ^= static_cast<unsigned char>(1U << byte % 8);
        }
    });
}

TEST(Verify, NoPoisonedElementPasses) {
    for_each_type_and_op([](DataType type, ReduceOp op) {
        EXPECT_EQ(Output(type, op, 1, 0, FillMode::poison).verified().wrong, buffer_bytes / bytes_of(type));
    });
}

TEST(Verify, FindsAChunkFromAnotherCheckOrAnotherPlace) {
    for_each_type_and_op([](DataType type, ReduceOp op) {
        const std::uint64_t chunk = chunk_bytes / bytes_of(type);
        for (const Output& other : {Output(type, op, 2), Output(type, op, 1, chunk), Output(type, op, 1, 1ULL << 32)}) {
            Output output(type, op, 1);
            std::copy_n(other.bytes.begin(), chunk_bytes, output.bytes.begin());
            EXPECT_GT(output.verified().wrong, chunk / 2);
        }
    });
}

TEST(Fill, GivesEachChunkToTheNextRank) {
    const Pattern pattern = make_pattern(DataType::uint32, ReduceOp::none, 3, 1);
    std::vector<std::uint32_t> gathered(12);

    fill(pattern, {gathered.data(), gathered.size(), {0, 100, 4}}, FillMode::value);

    for (int i = 0; i < 12; ++i) EXPECT_EQ(gathered[i], element_at(pattern, {i / 4, 0, 0}, 100 + i % 4));
    EXPECT_NE(gathered[0], gathered[4]);
}

}  // namespace
}  // namespace rollcall::kernels
