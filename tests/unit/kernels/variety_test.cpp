// Exact data is of no use if wrong data can look like it.

#include <fmt/format.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "kernels/host.hpp"
#include "reference.hpp"

namespace rollcall::kernels {
namespace {

std::vector<std::uint64_t> elements_of(const Pattern& pattern, int rank, std::uint64_t position, std::uint64_t count) {
    const std::uint64_t size = bytes_of(pattern.type);
    std::vector<std::uint64_t> packed(count);
    fill(pattern, {packed.data(), count, {rank, position, 0}}, FillMode::value);
    std::vector<std::uint64_t> elements(count);
    for (std::uint64_t i = 0; i < count; ++i) {
        memcpy(&elements[i], reinterpret_cast<const char*>(packed.data()) + i * size, size);
    }
    return elements;
}

double share_alike(const std::vector<std::uint64_t>& left, const std::vector<std::uint64_t>& right) {
    double alike = 0;
    for (std::size_t i = 0; i < left.size(); ++i) alike += left[i] == right[i] ? 1 : 0;
    return alike / static_cast<double>(left.size());
}

/// The sum of the entropies of an element's bytes.
double entropy_bits(const std::vector<std::uint64_t>& elements) {
    double bits = 0;
    for (int shift = 0; shift < 64; shift += 8) {
        std::array<double, 256> shares{};
        for (const std::uint64_t element : elements) {
            shares[element >> shift & 0xff] += 1 / static_cast<double>(elements.size());
        }
        for (const double share : shares) bits -= share > 0 ? share * std::log2(share) : 0;
    }
    return bits;
}

/// What a result over 8 ranks should have.
int entropy_due(DataType type, ReduceOp op) {
    const int width = 8 * static_cast<int>(bytes_of(type));
    if (op == ReduceOp::none) return width;
    if (!is_float(type)) return width - (op == ReduceOp::avg ? 3 : op == ReduceOp::max || op == ReduceOp::min ? 0 : 1);
    if (op != ReduceOp::avg) return width - 1;
    // A sign and half of the exponents.
    return type == DataType::float64                   ? 11
           : type == DataType::f8e4m3                  ? 4
           : width == 32 || type == DataType::bfloat16 ? 8
                                                       : 5;
}

void for_each_result(const std::function<void(const Pattern&, int rank)>& check) {
    for (const DataType type : all_data_types) {
        for (int number = 0; number <= static_cast<int>(ReduceOp::mulsum); ++number) {
            const auto op = static_cast<ReduceOp>(number);
            SCOPED_TRACE(fmt::format("{} {}", name_of(type), name_of(op)));
            check(make_pattern(type, op, 8, number), op == ReduceOp::none ? 0 : Origin::reduction);
        }
    }
}

TEST(Variety, AResultUsesAllTheBitsThatItsOpLeavesFree) {
    for_each_result([](const Pattern& pattern, int rank) {
        EXPECT_GT(entropy_bits(elements_of(pattern, rank, 0, 16384)), entropy_due(pattern.type, pattern.op) - 0.2);
    });
}

TEST(Variety, EveryBitOfAFloatProductOrExtremeIsOftenSetAndOftenClear) {
    for_each_result([](const Pattern& pattern, int rank) {
        const bool takes_turns =
            pattern.op == ReduceOp::prod || pattern.op == ReduceOp::min || pattern.op == ReduceOp::max;
        if (!is_float(pattern.type) || !takes_turns) return;
        const auto elements = elements_of(pattern, rank, 0, 1024);
        for (std::uint64_t bit = 0; bit < 8 * bytes_of(pattern.type); ++bit) {
            const auto set =
                std::ranges::count_if(elements, [&](std::uint64_t bits) { return (bits >> bit & 1) != 0; });
            EXPECT_NEAR(static_cast<double>(set), 512, 100) << "bit " << bit;
        }
    });
}

TEST(Variety, DataFromAnotherPlaceOrSeedMatchesOnlyByChance) {
    constexpr std::uint64_t count = 1024;
    for_each_result([](const Pattern& pattern, int rank) {
        const auto right = elements_of(pattern, rank, 0, count);
        const double chance = std::exp2(-entropy_due(pattern.type, pattern.op));
        const double most = 2 * chance + 0.02;
        for (int power = 0; power < 44; ++power) {
            EXPECT_LT(share_alike(right, elements_of(pattern, rank, 1ULL << power, count)), most) << "2^" << power;
        }
        Pattern next = pattern;
        ++next.seed;
        EXPECT_LT(share_alike(right, elements_of(next, rank, 0, count)), most);
    });
}

TEST(Variety, NoThirtyTwoBytesComeTwice) {
    for_each_result([](const Pattern& pattern, int rank) {
        std::vector<std::array<std::uint64_t, 4>> windows(4096);
        fill(pattern, {windows.data(), windows.size() * 32 / bytes_of(pattern.type), {rank, 0, 0}}, FillMode::value);
        std::sort(windows.begin(), windows.end());
        EXPECT_TRUE(std::adjacent_find(windows.begin(), windows.end()) == windows.end());
    });
}

TEST(Variety, EveryRankAddsToEveryElementOfASumWhileThereAreUnitsEnough) {
    for (const auto& [type, ranks] : {std::pair(DataType::int8, 16384),
                                      {DataType::float32, 16384},
                                      {DataType::float64, 16383},
                                      {DataType::half, 512},
                                      {DataType::bfloat16, 64}}) {
        const Pattern pattern = make_pattern(type, ReduceOp::sum, ranks, 1);
        for (int rank = ranks - 1; rank >= 0; rank -= 1 + ranks / 64) {
            for (const std::uint64_t bits : elements_of(pattern, rank, 0, 256)) {
                ASSERT_NE(reference::value_of(type, bits), reference::Value{}) << name_of(type) << ' ' << rank;
            }
        }
    }
}

TEST(Variety, AnyThreeElementsARankInARowReachEveryRank) {
    for (const DataType type : {DataType::f8e5m2, DataType::half, DataType::float32, DataType::float64}) {
        for (const int ranks : {1, 2, 3, 4, 5, 6, 7, 9, 13, 17, 100, 1001, 16384}) {
            const Pattern pattern = make_pattern(type, ReduceOp::avg, ranks, ranks);
            for (int rank = ranks - 1; rank >= 0; rank -= 1 + ranks / 18 * 5) {
                int run = 0;
                for (const std::uint64_t bits : elements_of(pattern, rank, 5, 1000 + 8 * ranks)) {
                    run = bits == 0 ? run + 1 : 0;
                    ASSERT_LT(run, 3 * ranks) << name_of(type) << ", rank " << rank << " of " << ranks;
                }
            }
        }
    }
}

TEST(Variety, AnIntegerAverageLeavesRemaindersOfBothSigns) {
    for (const DataType type : {DataType::int8, DataType::int32, DataType::int64}) {
        const Pattern pattern = make_pattern(type, ReduceOp::avg, 4, 1);
        std::array<int, 2> inexact{};
        for (int index = 0; index < 100; ++index) {
            std::uint64_t sum = 0;
            for (int rank = 0; rank < 4; ++rank) sum += element_at(pattern, {rank, 0, 0}, index);
            inexact[sum >> (8 * bytes_of(type) - 1) & 1] += sum % 4 != 0 ? 1 : 0;
        }
        EXPECT_GT(std::min(inexact[0], inexact[1]), 10) << name_of(type);
    }
}

}  // namespace
}  // namespace rollcall::kernels
