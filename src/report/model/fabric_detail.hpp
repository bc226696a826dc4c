#pragma once

#include <optional>
#include <string>
#include <vector>

#include "report/model/rounds.hpp"

// What a report keeps of a run of `fabric_test`.

namespace rollcall::reports {

/// What some experiments show of one rail, one GPU or one path.
struct Reading {
    std::optional<double> busbw;  ///< the best, since a pair is as slow as its slower end
    std::optional<double> share;  ///< of the median among hosts of its kind
    int experiments = 0;          ///< that ran
    int failures = 0;
    std::string failure;  ///< the gravest outcome among those

    /// Lower is worse: under 0 when it only ever failed, and infinite when nothing is known.
    double score() const;

    static void fields(auto& self, auto&& visit) {
        visit("busbw", self.busbw);
        visit("share", self.share);
        visit("experiments", self.experiments);
        visit("failures", self.failures);
        visit("failure", self.failure);
    }
};

struct FabricHost {
    std::string host;
    std::string status;  ///< `good`, `bad` or `open`
    std::string reason;
    std::vector<Reading> rails;   ///< between hosts
    std::vector<Reading> within;  ///< by GPU, with the others of the host

    static void fields(auto& self, auto&& visit) {
        visit("host", self.host);
        visit("standing", self.status);
        visit("reason", self.reason);
        visit("rails", self.rails);
        visit("within", self.within);
    }
};

/// From one host to another, by one rail.
struct FabricPath {
    int from = 0;
    int to = 0;
    int rail = 0;
    Reading reading;
};

struct FabricDetail {
    std::vector<RoundSummary> rounds;
    std::vector<FabricHost> hosts;  ///< in the order of their ranks
    std::vector<FabricPath> paths;  ///< not in the JSON, for the export has every experiment

    static void fields(auto& self, auto&& visit) {
        visit("rounds", self.rounds);
        visit("hosts", self.hosts);
    }
};

/// Empty for a run with no experiments.
std::optional<FabricDetail> fabric_detail_of(const RunRecord& record);

/// Places in `hosts`: the bad ones, then the open ones, then the good ones, each by their worst reading.
std::vector<int> worst_first(const std::vector<FabricHost>& hosts);

}  // namespace rollcall::reports
