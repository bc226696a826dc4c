#include <memory>

#include "collectives/collective.hpp"
#include "command.hpp"
#include "core/programs.hpp"
#include "report/terminal/grid.hpp"

namespace rollcall {
namespace {

// Scripts give every test of the plain list a collective's flags, which the others do not take.
std::string list_tests(bool lists_all) {
    Grid grid;
    for (const Collective* collective : all_collectives()) {
        grid.push_back({std::string(collective->name) + "_test", std::string(collective->summary)});
    }
    for (const auto& [name, summary] : all_diagnostics) {
        if (lists_all) grid.push_back({std::string(name) + "_test", std::string(summary)});
    }
    return format_grid(grid);
}

}  // namespace

Command list_command() {
    const auto lists_all = std::make_shared<bool>();
    return {.name = "list",
            .summary = "Name the tests",
            .arguments = {{"--all", "", "Also those that test no one collective, such as preflight_test",
                           [lists_all](const std::string&) { *lists_all = true; }}},
            .footer = "Example:\n  rollcall list",
            .run = [lists_all] {
                print(list_tests(*lists_all));
                return 0;
            }};
}

}  // namespace rollcall
