#include "core/codec.hpp"

#include <gtest/gtest.h>

#include "core/records.hpp"

namespace rollcall {
namespace {

TEST(Codec, KeepsEveryValueAndAnyBytes) {
    RunRecord record;
    record.run = {.run_id = "id", .verdict = Verdict::corrupt, .seed = ~std::uint64_t{0}};
    record.facts = {{"node01", "NCCL_X", std::string("\xff\0\n", 3)}};
    record.rows = {{.bytes = std::uint64_t{1} << 40, .time_us = 0.1, .rank_times_us = {0.1, 1e-300}}};
    record.findings = {{Verdict::slow, 3, "node02", "text"}};

    EXPECT_EQ(decode<RunRecord>(encode(record)), record);
}

TEST(Codec, LeavesAnAbsentMemberAtItsDefault) {
    const auto finding = decode<Finding>(encode(nlohmann::json{{"kind", "HUNG"}, {"from_a_later_version", 1}}));

    EXPECT_EQ(finding, (Finding{.kind = Verdict::hung}));
}

}  // namespace
}  // namespace rollcall
