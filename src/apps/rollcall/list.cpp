#include "list.hpp"

#include "collectives/collective.hpp"
#include "grid.hpp"

namespace rollcall {

std::string list_tests() {
    Grid grid;
    for (const Collective* collective : all_collectives()) {
        grid.push_back({std::string(collective->name) + "_test", std::string(collective->summary)});
    }
    return format_grid(grid);
}

}  // namespace rollcall
