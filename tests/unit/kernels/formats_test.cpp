#include "kernels/formats.hpp"

#include <gtest/gtest.h>

#include <cmath>

#include "kernels/host_reduce.hpp"
#include "reference.hpp"

namespace rollcall::kernels {
namespace {

/// Calls `check(type, format)` for each float format of 8 or 16 bits.
void for_each_narrow_float(const auto& check) {
    for (const DataType type : all_data_types) {
        with_format(type, [&]<class Format>(Format format) {
            if constexpr (Format::is_float && Format::width < 32) check(type, format);
        });
    }
}

TEST(Formats, EveryNarrowFloatConvertsBothWays) {
    for_each_narrow_float([]<class Format>(DataType type, Format) {
        for (unsigned bits = 0; bits < 1U << Format::width; ++bits) {
            const double expected = reference::to_double(type, bits);
            const float real = Format::to_real(typename Format::Bits(bits));
            ASSERT_TRUE(std::isnan(expected) ? std::isnan(real) : real == expected) << name_of(type) << ' ' << bits;
            ASSERT_TRUE(!std::isfinite(expected) || Format::from_real(real) == bits) << name_of(type) << ' ' << bits;
        }
    });
}

TEST(Formats, ValuesBetweenNeighboursRoundToNearestEven) {
    for_each_narrow_float([]<class Format>(DataType type, Format) {
        for (unsigned bits = 0; std::isfinite(reference::to_double(type, bits + 1)); ++bits) {
            const auto middle =
                static_cast<float>((reference::to_double(type, bits) + reference::to_double(type, bits + 1)) / 2);
            ASSERT_EQ(Format::from_real(std::nextafter(middle, 0.0F)), bits) << name_of(type);
            ASSERT_EQ(Format::from_real(middle), bits + bits % 2) << name_of(type);
            ASSERT_EQ(Format::from_real(std::nextafter(middle, INFINITY)), bits + 1) << name_of(type);
        }
    });
}

TEST(Formats, Fp8SaturatesAndHalfOverflows) {
    EXPECT_EQ((Float<std::uint8_t, 4>::from_real(1e9F)), 0x7e);
    EXPECT_EQ((Float<std::uint8_t, 5>::from_real(-1e9F)), 0xfb);
    EXPECT_EQ(Half::from_real(1e9F), 0x7c00);
}

TEST(HostReduce, EightBitSumsWrapInEveryElement) {
    const std::vector<std::uint8_t> in(1000, 200);
    std::vector<std::uint8_t> inout(1000, 100);

    combine(DataType::uint8, ReduceOp::sum, in.data(), inout.data(), in.size());

    EXPECT_EQ(inout, std::vector<std::uint8_t>(1000, 44));
}

TEST(HostReduce, AveragesFollowNccl) {
    std::int8_t integer = -7;
    finish_average(DataType::int8, 2, &integer, 1);
    EXPECT_EQ(integer, -3);

    std::uint8_t one = 0x38;
    finish_average(DataType::f8e4m3, 3, &one, 1);
    EXPECT_EQ(reference::to_double(DataType::f8e4m3, one), 0.34375);
}

}  // namespace
}  // namespace rollcall::kernels
