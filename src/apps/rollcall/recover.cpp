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
                           "Treat jobs on other hosts as dead now, instead of after 10 minutes\n"
                           "without a write. A job that is still running loses no rows",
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
