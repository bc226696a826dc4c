#include "login/hosts/ec2.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <gmock/gmock.h>

#include "core/errors.hpp"
#include "login/hosts/hostfile.hpp"

namespace rollcall {
namespace {

std::string instance(std::string_view id, std::string_view address, std::string_view state = "running",
                     std::string_view tag = "v") {
    return fmt::format(
        R"({{"InstanceId":"{}",{}"State":{{"Name":"{}"}},"Tags":[{{"Key":"k","Value":"{}"}}]}})", id,
        address.empty()
            ? ""
            : fmt::format(R"("{}":"{}",)", address.starts_with("fd") ? "Ipv6Address" : "PrivateIpAddress", address),
        state, tag);
}

std::string addresses_of(const std::vector<std::string>& instances) {
    const std::string text = fmt::format(R"({{"Reservations":[{{"Instances":[{}]}}]}})", fmt::join(instances, ","));
    return format_hostfile(parse_ec2_hosts(text, {"k", "v"}));
}

auto fails_with(const std::string& part) { return ::testing::ThrowsMessage<Failure>(::testing::HasSubstr(part)); }

TEST(Ec2, OrdersTheRunningInstancesOfTheTagByNumber) {
    EXPECT_EQ(addresses_of({instance("i-1", "fd00::2"), instance("i-2", "10.0.1.2"), instance("i-3", "10.0.0.10"),
                            instance("i-4", "10.0.0.9"), instance("i-4", "10.0.0.9"), instance("i-5", "", "stopped"),
                            instance("i-6", "10.0.0.1", "running", "v2")}),
              "10.0.0.9\n10.0.0.10\n10.0.1.2\nfd00::2\n");
}

TEST(Ec2, FailsInsteadOfReturningAnIncompleteList) {
    EXPECT_THAT([] { addresses_of({instance("i-1", "")}); }, fails_with("i-1 has the tag, but no private address"));
    EXPECT_THAT(
        [] {
            addresses_of({instance("i-1", "10.0.0.1"), instance("i-2", "10.0.0.1")});
        },
        fails_with("i-1 and i-2 both have"));
    EXPECT_THAT([] { parse_ec2_hosts(R"({"Reservations":[],"NextToken":"t"})", {}); }, fails_with("only a part"));
    for (const char* text : {"", "[]", "{}", R"({"Reservations":[{"Instances":[7]}]})", R"({"Reservations":[)"}) {
        EXPECT_THAT([&] { parse_ec2_hosts(text, {}); }, fails_with("not a list of instances")) << text;
    }
}

}  // namespace
}  // namespace rollcall
