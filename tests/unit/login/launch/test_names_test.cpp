#include "login/launch/test_names.hpp"

#include <gmock/gmock.h>

#include "core/errors.hpp"

namespace rollcall {
namespace {

using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

TEST(TestNames, EachSpellingFindsTheProgram) {
    for (const char* spelling : {"allreduce", "all_reduce", "All-Reduce", "allreduce_test", "all-reduce-test",
                                 "all_reduce_perf", "all_reduce_perf_mpi"}) {
        EXPECT_EQ(test_named(spelling).program(), "allreduce_test") << spelling;
    }
    EXPECT_EQ(test_named("send_recv").name, "sendrecv");
    EXPECT_EQ(test_named("all_to_all_v").name, "alltoallv");
    EXPECT_TRUE(test_named("reduce").is_collective);
    EXPECT_FALSE(test_named("pre_flight_test").is_collective);
}

TEST(TestNames, AWrongNameGetsTheNearest) {
    for (const auto& pair : {std::pair{"alreduce", "allreduce"},
                             {"bcast", "broadcast"},
                             {"pre", "preflight"},
                             {"all2all", "alltoall"},
                             {"reduce_scater_test", "reducescatter"}}) {
        EXPECT_THAT([&] { test_named(pair.first); },
                    ThrowsMessage<UsageError>(HasSubstr(std::string("The nearest is ") + pair.second + ";")));
    }
    EXPECT_THROW(test_named(""), UsageError);
    EXPECT_THROW(test_named("../allreduce_test"), UsageError);
}

TEST(TestNames, AProgramIsBesideTheToolAndInTheBundleItIsItsScript) {
    EXPECT_EQ(program_beside("/src/build/bin/rollcall", "reduce_test"), "/src/build/bin/reduce_test");
    EXPECT_EQ(program_beside("/opt/bundle/libexec/rollcall", "reduce_test"), "/opt/bundle/bin/reduce_test");
}

TEST(TestNames, AProgramThatIsNotThereIsNamed) {
    EXPECT_EQ(find_program("login_launch_unit_tests"), std::filesystem::canonical("/proc/self/exe"));
    EXPECT_THAT([] { find_program("absent_test"); }, ThrowsMessage<Failure>(HasSubstr("/absent_test (No such file")));
}

}  // namespace
}  // namespace rollcall
