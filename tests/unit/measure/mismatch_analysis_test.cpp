#include "measure/mismatch_analysis.hpp"

#include <gmock/gmock.h>

#include "kernels/host.hpp"

namespace rollcall {
namespace {

using ::testing::_;
using ::testing::FieldsAre;

/// Rank 1's output of an allgather of 1 MiB of int32 from each of 3 ranks, in call 5.
class MismatchAnalysis : public ::testing::Test {
protected:
    static constexpr std::uint64_t chunk = 1 << 18;

    MismatchAnalysis() { write(0, 3 * chunk, {0, 0, chunk}); }

    void write(std::uint64_t at, std::uint64_t count, const Origin& origin, std::int64_t check = 5) {
        kernels::fill(expectation.pattern_for(check), {output.data() + at, count, origin}, kernels::FillMode::value);
    }

    Mismatch analysed() {
        kernels::Evidence evidence;
        kernels::verify(expectation.pattern_for(5), {output.data(), output.size(), {0, 0, chunk}}, 0,
                        evidence.mismatch_counts[0]);
        kernels::finish_verify({5, false, 4, output.data(), output.size(), nullptr, 0}, evidence);
        return analyse_mismatch(expectation, evidence);
    }

    Expectation expectation{
        {&collective_named("allgather"), 3, DataType::int32, ReduceOp::none, -1, chunk, false},
        1,
        [](std::int64_t check) { return kernels::make_pattern(DataType::int32, ReduceOp::none, 3, check); }};
    std::vector<std::uint32_t> output = std::vector<std::uint32_t>(3 * chunk);
};

TEST_F(MismatchAnalysis, FindsAnotherRanksDataFromAFarOffset) {
    write(2 * chunk + 10, 100, {0, 200'001, 0});

    const Mismatch mismatch = analysed();
    EXPECT_THAT(mismatch.diagnosis, FieldsAre(Damage::misplaced, _, _, 0, 800'004));
    EXPECT_THAT(mismatch.output, FieldsAre(100, 8 * chunk + 40, 8 * chunk + 440, _, output[2 * chunk + 10]));
    EXPECT_EQ(mismatch.sender, 2);
    EXPECT_TRUE(mismatch.has_one_sender);
}

TEST_F(MismatchAnalysis, FindsTheCallThatStaleDataIsFrom) {
    write(7, 2, {0, 7, 0}, 2);

    EXPECT_THAT(analysed().diagnosis, FieldsAre(Damage::stale, _, 2, _, _));
}

TEST_F(MismatchAnalysis, FindsStaleDataOfThePreviousRowInAnotherType) {
    const Call call{expectation.call.collective, 3, DataType::uint8, ReduceOp::none, -1, 4 * chunk, true};
    expectation.previous_row = {call, kernels::make_pattern(call.type, call.op, 3, 99)};
    kernels::fill(expectation.previous_row->pattern, {output.data() + chunk + 7, 80, {1, 28, 0}},
                  kernels::FillMode::value);

    EXPECT_THAT(analysed().diagnosis, FieldsAre(Damage::stale, _, DamageDiagnosis::previous_row, _, _));
}

TEST_F(MismatchAnalysis, RecognisesDamageThatBeginsAndEndsInsideAnElement) {
    const std::vector right = output;
    write(7, 10, {0, 7, 0}, 4);
    output[7] = (output[7] & 0xffff0000) | (right[7] & 0xffff);
    output[16] = (output[16] & 0xffff) | (right[16] & 0xffff0000);

    EXPECT_EQ(analysed().diagnosis.damage, Damage::stale);
}

TEST_F(MismatchAnalysis, CountsFlippedBitsThatAreFarApart) {
    output[chunk - 3] ^= 0x11;
    output[chunk + 90] ^= 0x4000;

    const Mismatch mismatch = analysed();
    EXPECT_THAT(mismatch.diagnosis, FieldsAre(Damage::flipped, 3, _, _, _));
    EXPECT_FALSE(mismatch.has_one_sender);
}

TEST_F(MismatchAnalysis, DistinguishesZerosFromUnrecognisedData) {
    std::fill_n(output.begin() + 50, 64, 0);
    EXPECT_EQ(analysed().diagnosis.damage, Damage::zeroed);

    write(50, 64, {0, 0, 0}, 1000);
    EXPECT_EQ(analysed().diagnosis.damage, Damage::unrecognised);
}

}  // namespace
}  // namespace rollcall
