#include <fmt/format.h>
#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <algorithm>
#include <numeric>
#include <random>

#include "kernels/host.hpp"
#include "reference.hpp"

namespace rollcall::kernels {
namespace {

using reference::Value;

constexpr int most_ranks = 16384;

/// Reduces one position's inputs as NCCL would, in the reference's arithmetic.
class Reduction {
public:
    Reduction(const Pattern& pattern, std::uint64_t position) : pattern_(pattern), position_(position) {}

    std::vector<Value> inputs() {
        std::vector<Value> values;
        for (int rank = 0; rank < ranks(); ++rank) {
            Value value = reference::value_of(pattern_.type, element_at(pattern_, {rank, position_, 0}, 0));
            if (pattern_.op == ReduceOp::mulsum) {
                value = times(value, reference::value_of(pattern_.type, mulsum_scalar_bits(pattern_.type, rank)));
            } else if (pattern_.op == ReduceOp::avg && is_float(pattern_.type)) {
                value = times(value, {.real = reference::rounded(pattern_.type, 1.0 / ranks())});
            }
            values.push_back(value);
        }
        return values;
    }

    Value ring(const std::vector<Value>& values) {
        return finish(std::accumulate(values.begin() + 1, values.end(), values.front(),
                                      [&](const Value& left, const Value& right) { return step(left, right); }));
    }

    /// Joins two partial results chosen at random until one is left, which makes a tree of any shape.
    Value tree(std::vector<Value> values, std::mt19937_64& random) {
        while (values.size() > 1) {
            std::swap(values[random() % values.size()], values.back());
            const Value taken = values.back();
            values.pop_back();
            Value& other = values[random() % values.size()];
            other = step(other, taken);
        }
        return finish(values.front());
    }

    Value expected() const {
        return reference::value_of(pattern_.type, element_at(pattern_, {Origin::reduction, position_, 0}, 0));
    }
    bool never_rounded() const { return exact_; }

private:
    int ranks() const { return static_cast<int>(pattern_.ranks); }
    Value times(const Value& left, const Value& right) {
        return reference::apply(pattern_.type, ReduceOp::prod, left, right, exact_);
    }
    Value step(const Value& left, const Value& right) {
        return reference::apply(pattern_.type, pattern_.op, left, right, exact_);
    }
    Value finish(const Value& sum) const {
        return pattern_.op == ReduceOp::avg && !is_float(pattern_.type)
                   ? reference::divided(pattern_.type, sum, ranks())
                   : sum;
    }

    Pattern pattern_;
    std::uint64_t position_;
    bool exact_ = true;
};

bool is_exact_in_any_order(const Pattern& pattern, std::uint64_t position) {
    Reduction reduction(pattern, position);
    std::vector<Value> values = reduction.inputs();
    std::mt19937_64 random(pattern.seed);
    std::ranges::shuffle(values, random);
    return reduction.ring(values) == reduction.expected() && reduction.tree(values, random) == reduction.expected() &&
           reduction.never_rounded();
}

class EveryTypeAndOp : public ::testing::TestWithParam<std::tuple<DataType, ReduceOp>> {
protected:
    static DataType type() { return std::get<0>(GetParam()); }
    static ReduceOp op() { return std::get<1>(GetParam()); }
    static Pattern pattern(int ranks, std::uint64_t seed) { return make_pattern(type(), op(), ranks, seed); }
    static bool is_supported(int ranks) { return op() != ReduceOp::avg || !average_is_always_zero(type(), ranks); }

    /// Whether the result differs anywhere in `count` elements when `spoil` changes the inputs.
    static bool shows(const Pattern& data, std::uint64_t count, const auto& spoil) {
        for (std::uint64_t position = 0; position < count; ++position) {
            Reduction reduction(data, position);
            std::vector<Value> values = reduction.inputs();
            spoil(values);
            if (reduction.ring(values) != reduction.expected()) return true;
        }
        return false;
    }
};

TEST_P(EveryTypeAndOp, IsExactInShuffledRingsAndTrees) {
    EXPECT_TRUE(rc::check([] {
        const int magnitude = *rc::gen::resize(100, rc::gen::inRange(0, 15));
        const int ranks = *rc::gen::resize(100, rc::gen::inRange(1, (1 << magnitude) + 1));
        const auto seed = *rc::gen::resize(100, rc::gen::arbitrary<std::uint64_t>());
        const auto position = *rc::gen::arbitrary<std::uint64_t>() >> 4;
        RC_PRE(is_supported(ranks));
        RC_ASSERT(is_exact_in_any_order(pattern(ranks, seed), position));
    }));
    for (const int ranks : {1, 2, 3, 127, 128, 255, 1023, most_ranks - 1, most_ranks}) {
        for (int position = 0; is_supported(ranks) && position < 4 + 2048 / ranks; ++position) {
            ASSERT_TRUE(is_exact_in_any_order(pattern(ranks, 7), position)) << ranks << " ranks, element " << position;
        }
    }
}

TEST_P(EveryTypeAndOp, ShowsAnyRankDroppedDoubledOrMistakenForAnother) {
    const bool doubling_matters = op() != ReduceOp::max && op() != ReduceOp::min;
    for (const int ranks : {2, 3, 8, 16}) {
        const Pattern data = pattern(ranks, ranks);
        for (int rank = 0; rank < ranks; ++rank) {
            SCOPED_TRACE(fmt::format("rank {} of {}", rank, ranks));
            EXPECT_TRUE(shows(data, 64, [&](auto& values) { values.erase(values.begin() + rank); }));
            EXPECT_EQ(shows(data, 64, [&](auto& values) { values.push_back(values[rank]); }), doubling_matters);
            EXPECT_TRUE(shows(data, 64, [&](auto& values) { values[rank] = values[(rank + 1) % ranks]; }));
        }
    }
}

INSTANTIATE_TEST_SUITE_P(Data, EveryTypeAndOp,
                         ::testing::Combine(::testing::ValuesIn(all_data_types), ::testing::ValuesIn(all_reduce_ops)),
                         [](const auto& test) {
                             return fmt::format("{}_{}", name_of(std::get<0>(test.param)),
                                                name_of(std::get<1>(test.param)));
                         });

TEST(Data, ASumOf16BitFloatsIsExactAndReachesEveryRankWhereBordersAreFine) {
    for (const DataType type : {DataType::half, DataType::bfloat16}) {
        for (const int ranks : {most_ranks, most_ranks + 1, 100000}) {
            SCOPED_TRACE(fmt::format("{}, {} ranks", name_of(type), ranks));
            const Pattern pattern = make_pattern(type, ReduceOp::sum, ranks, 1);
            for (const int position : {0, 1}) EXPECT_TRUE(is_exact_in_any_order(pattern, position));
            std::vector<std::uint16_t> input(16384);
            for (int rank = ranks - 1; rank >= 0; rank -= 499) {
                fill(pattern, {input.data(), input.size(), {rank, 0, 0}}, FillMode::value);
                EXPECT_TRUE(std::ranges::any_of(input, [](int bits) { return (bits & 0x7fff) != 0; })) << rank;
            }
        }
    }
}

TEST(Data, TheNarrowestSumReachesAnyOf16384RanksWithin64KiB) {
    const Pattern pattern = make_pattern(DataType::f8e5m2, ReduceOp::sum, most_ranks, 1);
    std::vector<std::uint8_t> input(65536);
    for (const int rank : {0, 1, 4095, 8192, most_ranks - 1}) {
        fill(pattern, {input.data(), input.size(), {rank, 0, 0}}, FillMode::value);
        EXPECT_TRUE(std::ranges::any_of(input, [](int bits) { return (bits & 0x7f) != 0; })) << rank;
    }
}

TEST(Data, AnAverageIsUnsupportedFromWhereItCouldOnlyBeZero) {
    for (const auto& [type, most] :
         {std::pair(DataType::int8, 128), {DataType::uint8, 255}, {DataType::f8e4m3, 1023}}) {
        EXPECT_FALSE(average_is_always_zero(type, most));
        EXPECT_TRUE(average_is_always_zero(type, most + 1));
        const Pattern pattern = make_pattern(type, ReduceOp::avg, most, 1);
        for (int index = 0; index < 1000; ++index) {
            ASSERT_NE(reference::value_of(type, element_at(pattern, {Origin::reduction, 0, 0}, index)), Value{});
        }
    }
    for (const DataType type : {DataType::int32, DataType::half, DataType::bfloat16, DataType::f8e5m2}) {
        EXPECT_FALSE(average_is_always_zero(type, most_ranks));
    }
}

TEST(Data, AnFp8AverageMayAlsoBeScaledAfterTheSum) {
    const Pattern before = make_pattern(DataType::f8e4m3, ReduceOp::avg, 200, 1);
    const Pattern after = scaled_after_sum(before).value();
    int differences = 0;
    for (int index = 0; index < 100; ++index) {
        double sum = 0;
        for (int rank = 0; rank < 200; ++rank)
            sum += reference::to_double(after.type, element_at(after, {rank, 0, 0}, index));
        const std::uint64_t bits = element_at(after, {Origin::reduction, 0, 0}, index);
        ASSERT_EQ(reference::to_double(after.type, bits),
                  reference::rounded(after.type, sum * reference::rounded(DataType::half, 0.005)));
        differences += bits != element_at(before, {Origin::reduction, 0, 0}, index) ? 1 : 0;
    }
    EXPECT_GT(differences, 0);
}

}  // namespace
}  // namespace rollcall::kernels
