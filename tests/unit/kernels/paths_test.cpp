#include <fmt/format.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "kernels/data.hpp"
#include "kernels/host.hpp"
#include "kernels/host_path.hpp"

namespace rollcall::kernels {
namespace {

using Bytes = std::vector<std::uint8_t>;

/// An element as a GPU makes it, without vectors.
std::uint64_t from_one_word(const Pattern& pattern, std::int32_t rank, std::uint64_t position) {
    const WordPosition place(position, element_bytes_of(pattern.type));
    std::uint64_t word = 0;
    with_words(pattern, rank, place.block, [&]<class Source>(const Source& words) {
        const std::uint64_t counter = words.hasher.counter_of(place.word);
        word = words.at(static_cast<typename Source::Word>(counter << 32 | counter));
    });
    return word >> 8 * place.byte;
}

/// Expects each path to write the region's elements and nothing else, then to find the first and last when spoilt.
void expect_on_every_path(const Pattern& pattern, const Origin& origin, std::uint64_t count, std::uint64_t skew) {
    const std::uint64_t size = bytes_of(pattern.type);
    Bytes expected((skew + count + 64) * size, 0xa5);
    for (std::uint64_t i = 0; i < count; ++i) {
        const std::uint64_t element = from_one_word(pattern, origin.rank, origin.position + i);
        memcpy(&expected[(skew + i) * size], &element, size);
    }
    for (const HostPath& path : host_paths()) {
        SCOPED_TRACE(fmt::format("{}: {} {}, {} from {} of rank {} of {}", path.name, name_of(pattern.type),
                                 name_of(pattern.op), count, origin.position, origin.rank, pattern.ranks));
        Bytes actual(expected.size(), 0xa5);
        const Region region{&actual[skew * size], count, origin};
        fill(path, pattern, region, FillMode::value);
        ASSERT_TRUE(actual == expected);
        actual[skew * size] ^= 1;
        actual[(skew + count) * size - 1] ^= 0x80;
        MismatchCount mismatch_count;
        verify(path, pattern, region, 10, mismatch_count);
        ASSERT_EQ(std::tuple(mismatch_count.wrong, mismatch_count.first, mismatch_count.last),
                  std::tuple(std::min(count, 2UL), 10, 9 + count));
    }
}

TEST(HostPaths, AgreeWithOneWordAtATimeForAnyAlignmentAndPosition) {
    std::mt19937_64 random(1);
    for (const DataType type : all_data_types) {
        // An era ends here, and a word's number outgrows 32 bits.
        const std::uint64_t block = std::max<std::uint64_t>(1, 4 / bytes_of(type)) << 32;
        for (int op = 0; op <= static_cast<int>(ReduceOp::mulsum); ++op) {
            for (const int ranks : {1, 2, 3, 7, 64, 128, 1000, 16384, 16385, 100000}) {
                const Pattern pattern = make_pattern(type, static_cast<ReduceOp>(op), ranks, random());
                for (const int rank : {static_cast<int>(random() % ranks), ranks - 1, Origin::reduction}) {
                    const std::uint64_t count = 1 + random() % (ranks == 7 ? 12000 / bytes_of(type) : 200);
                    const std::uint64_t position = random() % 2 == 0 ? block - random() % count : random() >> 4;
                    expect_on_every_path(pattern, {rank, position, 0}, count, random() % 64);
                }
            }
        }
    }
}

TEST(HostPaths, WriteTheSameAroundTheCachesAsThroughThem) {
    constexpr std::uint64_t count = streaming_bytes + 100;
    const Pattern pattern = make_pattern(DataType::int8, ReduceOp::sum, 3, 1);
    Bytes bytes(count + 4);
    for (const HostPath& path : host_paths()) {
        for (const auto& [rank, skew] : {std::pair(1, 0), {1, 1}, {Origin::reduction, 4}}) {
            const Region region{&bytes[skew], count, {rank, 0, 0}};
            fill(path, pattern, region, FillMode::poison);
            const Bytes poisoned = bytes;
            fill(path, pattern, region, FillMode::value);
            EXPECT_TRUE(std::equal(&bytes[skew], &bytes[skew] + count, &poisoned[skew],
                                   [](int value, int poison) { return (value ^ poison) == 0xff; }));
            MismatchCount mismatch_count;
            verify(path, pattern, region, 0, mismatch_count);
            EXPECT_EQ(mismatch_count.wrong, 0U) << path.name;
        }
    }
}

template <class Format>
void expect_arithmetic_of_single_elements(DataType type) {
    using Bits = typename Format::Bits;
    // Every pair of 8-bit values, or every 16-bit value with another, and a few more to leave a ragged end.
    std::vector<Bits> left(65536 + 7);
    std::vector<Bits> right(left.size());
    for (std::size_t i = 0; i < left.size(); ++i) {
        left[i] = Bits(i);
        right[i] = Bits(Format::width == 8 ? i >> 8 : i % 2 == 0 ? mix_seed(1, i) : i ^ (mix_seed(1, i) & 0x8fff));
    }
    const auto expect_each = [&](const std::vector<Bits>& results, const auto& operation) {
        for (std::size_t i = 0; i < left.size(); ++i) {
            ASSERT_EQ(results[i], Format::from_real(operation(Format::to_real(left[i]), Format::to_real(right[i]))))
                << fmt::format("{}: {:#x} and {:#x}", name_of(type), left[i], right[i]);
        }
    };
    for (const HostPath& path : host_paths()) {
        SCOPED_TRACE(path.name);
        const auto combined = [&](ReduceOp op) {
            std::vector<Bits> results = right;
            path.combine(type, op, left.data(), results.data(), left.size());
            return results;
        };
        expect_each(combined(ReduceOp::sum), std::plus{});
        expect_each(combined(ReduceOp::prod), std::multiplies{});
        expect_each(combined(ReduceOp::max), [](float a, float b) { return std::max(a, b); });
        expect_each(combined(ReduceOp::min), [](float a, float b) { return std::min(a, b); });
        std::vector<Bits> scaled = left;
        path.multiply(type, 0.375, scaled.data(), scaled.data(), scaled.size());
        expect_each(scaled, [](float value, float /*right*/) { return value * 0.375F; });
    }
}

TEST(HostPaths, ReduceNarrowFloatsToTheSameBitsAsOneElementAtATime) {
    expect_arithmetic_of_single_elements<Half>(DataType::half);
    expect_arithmetic_of_single_elements<Float<std::uint16_t, 8>>(DataType::bfloat16);
    expect_arithmetic_of_single_elements<Float<std::uint8_t, 4>>(DataType::f8e4m3);
    expect_arithmetic_of_single_elements<Float<std::uint8_t, 5>>(DataType::f8e5m2);
}

}  // namespace
}  // namespace rollcall::kernels
