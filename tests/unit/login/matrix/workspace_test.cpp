#include "login/matrix/workspace.hpp"

#include <gmock/gmock.h>

#include "core/errors.hpp"
#include "support/scratch.hpp"

namespace rollcall::matrix {
namespace {

TEST(Workspace, TheLatestHasExactlyTheGivenName) {
    const testing::Scratch folder;
    EXPECT_FALSE(Workspace::latest(folder / "absent", "a"));
    for (const char* name :
         {"a-20260101-000000.h5", "a-20260102-000000.h5", "a-20260103-000000.preflight.h5", "a-20260104-000000.md",
          "a-b-20260105-000000.h5", "a-20260106-000000-20260107-000000.h5"}) {
        folder.write(name, "");
    }
    EXPECT_EQ(Workspace::latest(folder.path(), "a")->results(), folder / "a-20260102-000000.h5");
    EXPECT_FALSE(Workspace::latest(folder.path(), "b"));
}

TEST(Workspace, ANewOneGetsALaterTimeThanAllOthers) {
    const testing::Scratch folder;
    folder.write("a-21000101-000000.h5", "");
    const Workspace first = Workspace::create(folder.path(), "a");
    const Workspace second = Workspace::create(folder.path(), "a");
    EXPECT_EQ(first.results(), folder / "a-21000101-000001.h5");
    EXPECT_EQ(second.results(), folder / "a-21000101-000002.h5");
}

TEST(Workspace, OneThatIsInUseCannotBeResumed) {
    const testing::Scratch folder;
    {
        const Workspace locked = Workspace::create(folder.path(), "a");
        folder.write(locked.results(), "");
        EXPECT_THROW(Workspace::latest(folder.path(), "a"), UsageError);
    }
    Workspace::latest(folder.path(), "a")->discard();
    EXPECT_THAT(folder.names(), ::testing::IsEmpty());
}

}  // namespace
}  // namespace rollcall::matrix
