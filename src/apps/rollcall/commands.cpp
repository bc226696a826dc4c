#include <fmt/format.h>
#include "command.hpp"
#include "core/errors.hpp"
#include "login/results/selection.hpp"

namespace rollcall {

// From the table in CMakeLists.txt.
Command ROLLCALL_COMMANDS;

std::vector<Command> all_commands() { return {ROLLCALL_COMMANDS}; }

Argument results_file_argument(std::string& file) {
    file = default_results_file();
    return {"FILE", "", "The results file (default: $ROLLCALL_RESULTS or results.h5)",
            [&file](const std::string& text) { file = text; }};
}

Argument json_or_argument(const std::string& plain, bool& as_json) {
    return {"--format", plain + "|json", fmt::format("The output format (default: {})", plain),
            [plain, &as_json](const std::string& text) {
                if (text != plain && text != "json")
                    throw UsageError(fmt::format("'{}' is not {} or json.", text, plain));
                as_json = text == "json";
            }};
}

}  // namespace rollcall
