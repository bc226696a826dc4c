#pragma once

#include <vector>

#include "job_logs/culprits/culprits.hpp"

namespace rollcall {

/// The ranks that the analysis of these files names as culprits.
inline std::vector<int> blamed_ranks(const std::vector<job_logs::RankDump>& dumps,
                                     const job_logs::LogEvidence& output) {
    job_logs::HangAnalyser analyser;
    for (const job_logs::RankDump& dump : dumps) analyser.add(dump);
    std::vector<int> ranks;
    for (const job_logs::Culprit& culprit : analyser.analyse(output).culprits) ranks.push_back(culprit.rank);
    return ranks;
}

}  // namespace rollcall
