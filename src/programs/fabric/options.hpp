#pragma once

#include <filesystem>
#include <optional>

#include "programs/fabric/search/search.hpp"

namespace rollcall::fabric {

/// The flags that only `fabric_test` has. A path is empty when its flag is not given.
struct FabricOptions {
    std::optional<std::uint64_t> bytes;
    search::SearchOptions search;
    std::filesystem::path topology;
    std::filesystem::path bad_hosts;
    std::filesystem::path good_hosts;
};

}  // namespace rollcall::fabric
