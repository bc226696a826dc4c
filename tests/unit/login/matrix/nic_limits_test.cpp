#include "login/matrix/nic_limits.hpp"

#include <gmock/gmock.h>

#include "core/host_checks.hpp"
#include "matrix_text.hpp"
#include "programs/preflight/preflight.hpp"

namespace rollcall::matrix {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

/// The shipped limits, against what the real preflight records of hosts with so many ports of 400 Gb/s.
std::vector<std::string> warnings_with_ports(int first, int second) {
    std::vector<preflight::HostState> hosts{{.name = "one"}, {.name = "two"}};
    preflight::RdmaPort port;
    port.state = "ACTIVE";
    port.link_layer = "InfiniBand";
    port.rate_gbps = 400;
    hosts[0].system.ports.assign(first, port);
    hosts[1].system.ports.assign(second, port);
    const Survey survey{{{.name = "10.0.0.1", .hostname = "one"}, {.name = "10.0.0.2", .hostname = "two"}}};
    return nic_warnings(shipped("h100-2node.yaml"), cluster_of({"10.0.0.1", "10.0.0.2"}), survey,
                        {.facts = preflight::judge_hosts(hosts, false).facts});
}

TEST(NicLimits, TheCeilingFollowsFromWhatMustLeaveAHost) {
    EXPECT_EQ(busbw_ceiling("allreduce", 2, 1, 50), 50);
    EXPECT_EQ(busbw_ceiling("allreduce", 2, 8, 400), 750);
    EXPECT_EQ(busbw_ceiling("alltoall", 2, 8, 400), 93.75);
    EXPECT_EQ(busbw_ceiling("allgather", 2, 1, 50), 50);
    EXPECT_EQ(busbw_ceiling("broadcast", 4, 8, 100), 100);
    EXPECT_EQ(busbw_ceiling("allreduce", 1, 8, 50), std::nullopt);
}

TEST(NicLimits, OnlyALimitAboveTheCeilingGetsAWarning) {
    EXPECT_THAT(warnings_with_ports(8, 8), ElementsAre());
    EXPECT_THAT(warnings_with_ports(4, 4),
                ElementsAre(HasSubstr("491.84 GB/s for allreduce 16 GiB on 2 hosts with 8 GPUs each is more than the "
                                      "NICs can carry. Look for a port that is down, or lower the limit. The NICs "
                                      "allow at most 375 GB/s: each host has 4 x 400 Gb/s InfiniBand."),
                            HasSubstr("76.54 GB/s for alltoall 16 GiB on 2 hosts with 8 GPUs each")));
    EXPECT_THAT(
        warnings_with_ports(8, 6),
        ElementsAre(::testing::ContainsRegex("alltoall 16 GiB on 2 hosts with 8 GPUs each is more .*: two has 6 x")));
    EXPECT_THAT(warnings_with_ports(0, 0), ElementsAre(HasSubstr("the NICs' speed is unknown")));
}

TEST(NicLimits, TheCeilingIsThatOfOneGroupAndAHostThatIsLeftOverCounts) {
    const Matrix matrix =
        matrix_from("sizes: 1G\nlayouts: [{nodes: 2, gpus_per_node: 1}]\ntests: {allreduce: {min_busbw: 30}}");
    const std::string key = std::string(inventory_prefix) + "rdma";
    const RunRecord preflight{.facts = {{"", key, "1 x 400 Gb/s InfiniBand"}, {"e", key, "1 x 200 Gb/s InfiniBand"}}};
    EXPECT_THAT(nic_warnings(matrix, cluster_of({"a", "b", "c", "d", "e"}), {}, preflight),
                ElementsAre(HasSubstr("at most 25 GB/s: e has 1 x 200")));
}

}  // namespace
}  // namespace rollcall::matrix
