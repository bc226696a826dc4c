#pragma once

#include <optional>
#include <string>
#include <vector>

#include "report/model/rounds.hpp"

// What a report keeps of a run of `fabric_test`.

namespace rollcall::reports {

/// The combined result of the experiments on one rail, one GPU or one path.
struct PairBandwidth {
    std::optional<double> busbw;  ///< the highest, because a slow partner lowers a pair's speed
    std::optional<double> share;  ///< `busbw` as a fraction of the median of similar hosts
    int experiments = 0;          ///< how many ran
    int failures = 0;
    std::string failure;  ///< the most severe outcome among the failures

    /// Lower is worse. Negative when every experiment failed, and infinite when none ran.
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
    std::string status;  ///< `good`, `bad`, or `open` for a host that the search did not decide on
    std::string reason;
    std::vector<PairBandwidth> rails;   ///< between hosts
    std::vector<PairBandwidth> within;  ///< by GPU, with the others of the host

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
    PairBandwidth reading;
};

struct FabricDetail {
    std::vector<RoundSummary> rounds;
    std::vector<FabricHost> hosts;  ///< in the order of their ranks
    std::vector<FabricPath> paths;  ///< left out of the JSON report, since the export has every experiment

    static void fields(auto& self, auto&& visit) {
        visit("rounds", self.rounds);
        visit("hosts", self.hosts);
    }
};

/// Empty for a run with no experiments.
std::optional<FabricDetail> fabric_detail_of(const RunRecord& record);

/// Indices into `hosts`: bad hosts, then undecided ones, then good ones, each sorted by their worst reading.
std::vector<int> worst_first(const std::vector<FabricHost>& hosts);

}  // namespace rollcall::reports
