#pragma once

#include <string>
#include <vector>

#include "job_logs/dumps/rank_dump.hpp"

namespace rollcall::job_logs {

enum class CulpritReason : std::uint8_t {
    call_not_made,   ///< the others wait in a call that it never made
    different_call,  ///< it made another call than the others, or with another size or type
    no_dump,         ///< the others wait for it, and it left no dump
};

struct Culprit {
    int rank = -1;
    std::string host;  ///< empty unless a file tells it
    CulpritReason reason = CulpritReason::call_not_made;
};

struct HangAnalysis {
    std::vector<Culprit> culprits;  ///< in order of ranks
};

/// Follows the chain of waiting ranks to its head.
class HangAnalyser {
public:
    /// Keeps only what the analysis needs. Several threads may call it at once.
    void add(const RankDump& dump);
    HangAnalysis analyse() const;
};

}  // namespace rollcall::job_logs
