#include "login/matrix/case_tuning.hpp"

#include <gmock/gmock.h>

#include <algorithm>

#include "core/command_words.hpp"
#include "core/errors.hpp"
#include "login/matrix/placement.hpp"
#include "matrix_text.hpp"

namespace rollcall::matrix {
namespace {

using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::ThrowsMessage;

const std::string tuned_pair = "sizes: [1M, 64K]\nlayouts: [{nodes: 2, gpus_per_node: 8}]\n";

TEST(MatrixThatTunes, HasOneCaseForAllSizesAndAFileBesideTheMatrix) {
    const Matrix matrix = matrix_from(tuned_pair + "tune: $D/t.csv\ntests: [all_gather, burn]", {{"D", "../out"}});

    ASSERT_EQ(matrix.cases.size(), 2);
    const Case& each = matrix.cases[0];
    EXPECT_EQ(each.description, "tuning allgather 64 KiB to 1 MiB on 2 hosts with 8 GPUs each");
    EXPECT_EQ(flag_value(each.flags, {"--tune"}), (std::filesystem::current_path() / "out/t.csv").string());
    EXPECT_EQ(flag_value(each.flags, {"--minbytes"}), "65536");
    EXPECT_EQ(flag_value(each.flags, {"--maxbytes"}), "1048576");
    EXPECT_FALSE(flag_value(each.flags, {"--size"}));
    EXPECT_FALSE(matrix.cases[1].tunes());
}

TEST(MatrixThatTunes, RunsACaseOnOneGroupOnly) {
    const Matrix matrix = matrix_from(tuned_pair + "tune: t.csv\ntests: [allreduce]");
    const PlacedCase placed = place_case(matrix, matrix.cases[0], cluster_of({"a", "b", "c", "d", "e"}), {}, {});

    EXPECT_EQ(placed.cluster.hosts.size(), 2);
    EXPECT_THAT(placed.waiting, IsEmpty());
    EXPECT_FALSE(flag_value(placed.job.flags, {"--group-hosts"}));
}

TEST(MatrixThatTunes, AnotherFileMakesAnotherCase) {
    const auto digest = [](const std::string& file) {
        return matrix_from(tuned_pair + "tests: [allreduce]\ntune: " + file).cases[0].planned.digest;
    };
    EXPECT_NE(digest("a.csv"), digest("b.csv"));
    EXPECT_EQ(digest("a.csv"), digest("./a.csv"));
}

TEST(MatrixThatTunes, RefusesWhatCannotBeTunedOrWouldBeLost) {
    const std::pair<std::string, std::string> refusals[] = {
        {"tune: t.csv\ntests: [alltoall]", "line 3: tune: alltoall cannot be tuned"},
        {"tests: {burn: {tune: t.csv}}", "burn cannot be tuned"},
        {"tune: True\ntests: [allreduce]", "name the file to write"},
        {"tune: t.csv\ntests: {allreduce: {min_busbw: 5}}", "has a min_busbw"},
        {"tune: t.csv\ntests: {allreduce: {sizes: [1M, 3M]}}", "would miss 3 MiB"},
        {"tune: t.csv\ntests: [allreduce]\nvariants: {a: , b: }", "would replace the result of"},
        {"flags: --tune t.csv\ntests: [allreduce]", "use tune"}};
    for (const auto& refusal : refusals) {
        EXPECT_THAT([&] { matrix_from(tuned_pair + refusal.first); },
                    ThrowsMessage<UsageError>(HasSubstr(refusal.second)));
    }
    EXPECT_THAT([] { matrix_from("tune: t.csv\nsizes: 1M\ntests: [reduce]\nlayouts: [{processes_per_node: 2}]"); },
                ThrowsMessage<UsageError>(HasSubstr("runs in host memory")));
}

TEST(MatrixThatTunes, TheShippedExampleTunesEachCase) {
    const Matrix matrix = shipped("tuning.yaml");
    EXPECT_EQ(std::ranges::count_if(matrix.cases, &Case::tunes), 9);
}

}  // namespace
}  // namespace rollcall::matrix
