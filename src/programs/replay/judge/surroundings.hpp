#pragma once

#include <string>
#include <vector>

namespace rollcall::replay {

/// What makes a healthy rank's calls faster or slower than another's, apart from its GPU model and its host.
struct Surroundings {
    std::string clique;                 ///< the NVLink clique of its host; empty if there is none
    std::vector<std::string> switches;  ///< above its host, from the top down; empty if they are not known
    std::vector<int> overlapped_kinds;  ///< its kinds of call that run beside its other calls, and so slow them down
};

}  // namespace rollcall::replay
