#pragma once

#include <fmt/format.h>

#include "programs.hpp"

namespace rollcall::testing {

/// Under `unshare -Urnm sh site`, the hosts n1 to n5 are namespaces, which a stand-in for ssh enters.
class HostsBySsh : public FakeGpuTest {
protected:
    void SetUp() override {
        FakeGpuTest::SetUp();
        if (IsSkipped()) return;
        std::filesystem::permissions(
            scratch.write(
                "bin/ssh",
                "#!/bin/sh\nwhile [ \"$1\" != -- ]; do shift; done\n"
                "exec unshare -u sh -c 'echo $0 >/proc/sys/kernel/hostname && exec sh -c \"$1\"' \"$2\" \"$3\"\n"),
            std::filesystem::perms::owner_all);
        scratch.write("hosts", "127.0.0.1 localhost n1 n2 n3 n4 n5\n");
        scratch.write("site",
                      "PATH=$PWD/bin:$PATH:/usr/sbin:/sbin\n"
                      "ip link set lo up && mount -n --bind hosts /etc/hosts && exec \"$@\"");
        if (run("unshare -Urnm sh site ssh -- n1 true").exit_code != 0)
            GTEST_SKIP() << "namespaces cannot be made here";
    }

    /// The first letter of each host's latest status, from n1 to n5.
    std::string statuses(const std::string& results) const {
        const std::string history = run("rollcall history --format json " + results).out;
        std::string letters;
        for (int host = 1; host <= 5; ++host) {
            constexpr std::string_view key = R"("status":")";
            letters += history.at(history.find(key, history.find(fmt::format(R"("host":"n{}")", host))) + key.size());
        }
        return letters;
    }
};

}  // namespace rollcall::testing
