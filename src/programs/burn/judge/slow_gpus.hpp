#pragma once

#include <map>

#include "core/rank_parts.hpp"
#include "programs/burn/judge/peer_comparison.hpp"

namespace rollcall::burn {

struct MissedLimit {
    const BurnRow* row = nullptr;
    double limit = 0;
};

/// All the evidence that one rank is slow.
struct SlowGpu {
    std::vector<RowAgainstPeers> against_peers;
    std::vector<MissedLimit> missed_limits;
};

/// One SLOW finding for each entry of `by_rank`.
std::vector<Finding> slow_gpu_findings(const std::map<int, SlowGpu>& by_rank, const RunRecord& record,
                                       const RankParts& parts);

/// `620.0 TFLOP/s in bf16 products, against a typical 729.0 among 8 GPUs: 15.0% less, where the limit is 8.0%`.
std::string describe(const RowAgainstPeers& compared);

Diagnosis diagnose_slow_row(const RowAgainstPeers& compared);

/// The one with the greatest shortfall. `rows` must not be empty.
const RowAgainstPeers& slowest_of(const std::vector<RowAgainstPeers>& rows);

}  // namespace rollcall::burn
