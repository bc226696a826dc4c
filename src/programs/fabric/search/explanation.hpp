#pragma once

#include <span>

#include "core/records.hpp"
#include "programs/fabric/search/fault.hpp"

namespace rollcall::search {

/// What a Fault's numbers refer to.
struct SearchContext {
    const Fabric& fabric;
    std::span<const Trial> trials;
    const std::vector<std::vector<Rank>>& ranks;  ///< by host and rail
};

/// The part, the symptom, the measurement against its peers, and the experiments that confirm it. It has a host only
/// when the fault lies in that host for certain.
Finding explain(const Fault& fault, const SearchContext& context);

}  // namespace rollcall::search
