#include "support/command.hpp"

#include <fmt/format.h>
#include <sys/wait.h>

#include <cstdlib>

#include "core/text.hpp"
#include "support/scratch.hpp"

namespace rollcall::testing {

Outcome run_command(const std::string& command, const std::filesystem::path& directory, int limit_s) {
    const Scratch capture;
    const std::string line =
        fmt::format("cd {} && timeout -k 5 {} bash -c {} </dev/null >{} 2>{}", shell_line({directory}), limit_s,
                    shell_line({command}), shell_line({capture / "out"}), shell_line({capture / "err"}));
    const int status = std::system(line.c_str());
    return {command, WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status), capture.read("out"),
            capture.read("err")};
}

std::ostream& operator<<(std::ostream& stream, const Outcome& outcome) {
    return stream << "$ " << outcome.command << "\nexit " << outcome.exit_code << "\n--- stdout\n"
                  << outcome.out << "--- stderr\n"
                  << outcome.err;
}

}  // namespace rollcall::testing
