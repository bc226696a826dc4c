#include <memory>
#include "command.hpp"
#include "login/results/recovery.hpp"

namespace rollcall {

Command recover_command() {
    const auto options = std::make_shared<RecoverOptions>();
    return {.name = "recover",
            .summary = "Store the rows that killed jobs had finished",
            .arguments = {results_file_argument(options->file),
                          {"--assume-dead", "",
                           "Take jobs on other hosts for dead now, not after 10 minutes\n"
                           "of silence. One that is running loses nothing",
                           [options](const std::string&) { options->assume_dead = true; }}},
            .footer =
                "Examples:\n"
                "  rollcall recover\n"
                "  rollcall recover nightly.h5 --assume-dead",
            .run = [options] {
                print(recover(*options));
                return 0;
            }};
}

}  // namespace rollcall
