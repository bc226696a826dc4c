#include <fmt/format.h>

#include "collectives/collective.hpp"
#include "core/errors.hpp"

namespace rollcall {

// Both lists come from the table in CMakeLists.txt.
namespace collectives {
extern const Collective ROLLCALL_COLLECTIVES;
constexpr const Collective* table[] = {ROLLCALL_COLLECTIVE_ADDRESSES};
}  // namespace collectives

std::span<const Collective* const> all_collectives() { return collectives::table; }

const Collective& collective_named(std::string_view name) {
    for (const Collective* collective : all_collectives()) {
        if (collective->name == name) return *collective;
    }
    throw UsageError(fmt::format("there is no test named '{}'. `rollcall list` names them.", name));
}

}  // namespace rollcall
