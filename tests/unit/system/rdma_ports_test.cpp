#include "system/rdma_ports.hpp"

#include <gmock/gmock.h>

#include "support/scratch.hpp"

namespace rollcall {
namespace {

TEST(RdmaPorts, OnlyThoseThatAreActiveCount) {
    const testing::Scratch sysfs;
    EXPECT_THAT(active_rdma_ports(sysfs.path()), ::testing::IsEmpty());
    sysfs.write("class/infiniband/mlx5_1/ports/2/state", "4: ACTIVE\n");
    sysfs.write("class/infiniband/mlx5_1/ports/1/state", "1: DOWN\n");
    sysfs.write("class/infiniband/mlx5_2/ports/1/state", "2: INIT\n");
    sysfs.write("class/infiniband/efa_0/ports/1/state", "4: ACTIVE\n");
    sysfs.write("class/infiniband/bare/node_type", "1: CA\n");
    EXPECT_THAT(active_rdma_ports(sysfs.path()), ::testing::ElementsAre("efa_0:1", "mlx5_1:2"));
}

}  // namespace
}  // namespace rollcall
