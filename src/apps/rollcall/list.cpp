#include <memory>

#include "command.hpp"
#include "login/launch/test_names.hpp"
#include "report/terminal/grid.hpp"

namespace rollcall {
namespace {

// Diagnostics need --all, because scripts pass a collective's flags to every test of the plain list.
std::string list_tests(bool lists_all) {
    Grid grid;
    for (const KnownTest& test : known_tests()) {
        if (test.is_collective || lists_all) grid.push_back({test.program(), test.summary});
    }
    return format_grid(grid);
}

}  // namespace

Command list_command() {
    const auto lists_all = std::make_shared<bool>();
    return {.name = "list",
            .summary = "List the tests",
            .arguments = {{"--all", "", "Also list the diagnostic tests, such as preflight_test",
                           [lists_all](const std::string&) { *lists_all = true; }}},
            .footer = "Example:\n  rollcall list",
            .run = [lists_all] {
                print(list_tests(*lists_all));
                return 0;
            }};
}

}  // namespace rollcall
