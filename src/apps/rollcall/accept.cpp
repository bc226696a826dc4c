#include <memory>
#include "command.hpp"
#include "login/results/accept_baseline.hpp"

namespace rollcall {

Command accept_command() {
    using Text = const std::string&;
    const auto options = std::make_shared<AcceptOptions>();
    return {
        .name = "accept",
        .summary = "Make a run, and later runs of the same test, the new baseline",
        .arguments = {{"RUN", "", "The first run of the new baseline: FILE:RUN, or a RUN of the default results file",
                       [options](Text text) { options->operand = text; }, true},
                      {"--baseline", "FILE", "Copy the runs to this file, and accept them there (default: RUN's file)",
                       [options](Text text) { options->baseline = text; }}},
        .footer =
            "After this, rollcall compare and --baseline ignore the runs before RUN. No run is removed.\n"
            "A SLOW finding prints this command with the right RUN.\n\n"
            "Examples:\n"
            "  rollcall accept nightly.h5:20260131-1200\n"
            "  rollcall accept last --baseline good.h5",
        .run = [options] {
            accept_baseline(*options);
            return 0;
        }};
}

}  // namespace rollcall
