#pragma once

#include <memory>

#include "job_logs/culprits/hang_analysis.hpp"
#include "job_logs/culprits/log_evidence.hpp"
#include "job_logs/dumps/rank_dump.hpp"

namespace rollcall::job_logs {

class DumpSummaries;

/// Follows the chain of waiting ranks to its head. docs/internals/culprits.md gives the rules.
class HangAnalyser {
public:
    HangAnalyser();
    ~HangAnalyser();

    /// Keeps only what the analysis needs. Several threads may call it at once, and their order does not matter. Of two
    /// dumps of one rank, the later one counts.
    void add(const RankDump& dump);

    /// Works with dumps, with `evidence`, or with both.
    HangAnalysis analyse(const LogEvidence& evidence = {}) const;

private:
    std::unique_ptr<DumpSummaries> summaries_;
};

}  // namespace rollcall::job_logs
