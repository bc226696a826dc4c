#include "core/same_fault.hpp"

#include <gtest/gtest.h>

namespace rollcall {
namespace {

TEST(SymptomKey, IgnoresWhatWasMeasured) {
    EXPECT_EQ(symptom_key("20% slower in bf16 products"), symptom_key("7.5% slower in bf16 products"));
    EXPECT_EQ(symptom_key("1 wrong element"), symptom_key("1,024 wrong elements"));
    EXPECT_EQ(symptom_key("PCIe link at x4 instead of x16"), symptom_key("PCIe link at x8 instead of x16"));
    EXPECT_EQ(symptom_key("NVLink 20% slower"), symptom_key("NVLink 30% slower"));
}

TEST(SymptomKey, KeepsNumbersThatNameSomething) {
    EXPECT_NE(symptom_key("20% slower in fp16 products"), symptom_key("20% slower in fp64 products"));
    EXPECT_NE(symptom_key("Xid 48"), symptom_key("Xid 79"));
    EXPECT_NE(symptom_key("Xid 94 (ECC error)"), symptom_key("Xid 95 (ECC error)"));
    EXPECT_NE(symptom_key("rail 2 slow"), symptom_key("rail 3 slow"));
    EXPECT_NE(symptom_key("mlx5_0 failed"), symptom_key("mlx5_1 failed"));
}

TEST(SerialOrUuid, PrefersTheSerial) {
    EXPECT_EQ(serial_or_uuid({.serial = "1650", .uuid = "GPU-1"}), "1650");
    EXPECT_EQ(serial_or_uuid({.uuid = "GPU-1"}), "GPU-1");
}

}  // namespace
}  // namespace rollcall
