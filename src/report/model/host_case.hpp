#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/records.hpp"

// What only the report of one host has. The names in `fields` are keys of the JSON report.

namespace rollcall::reports {

/// One run of the host. A check or a matrix counts as one.
struct HostCaseRun {
    std::string run_id;
    std::string test;
    std::string started;
    Verdict verdict = Verdict::incomplete;  ///< of this host, whatever the run found on others
    std::string reason;
    std::optional<double> compute;  ///< as in `HostResult`
    std::optional<double> network;

    static void fields(auto& self, auto&& visit) {
        visit("run_id", self.run_id);
        visit("test", self.test);
        visit("started", self.started);
        visit("verdict", self.verdict);
        visit("reason", self.reason);
        visit("compute", self.compute);
        visit("network", self.network);
    }
};

/// One rate of one part, beside that of its peers.
struct PeerFigure {
    std::string run_id;
    std::string part;  ///< `GPU 1` or `rail 3`
    std::string work;  ///< `bf16 products` or `between hosts`
    std::string unit;
    double value = 0;
    std::optional<double> peer_value;  ///< the median of similar parts, this one included

    static void fields(auto& self, auto&& visit) {
        visit("run_id", self.run_id);
        visit("part", self.part);
        visit("work", self.work);
        visit("unit", self.unit);
        visit("value", self.value);
        visit("peer_value", self.peer_value);
    }
};

struct HostCase {
    std::string name;
    std::vector<HostCaseRun> runs;    ///< newest first
    std::vector<PeerFigure> figures;  ///< from one run of `burn_test`, and then one of `fabric_test`
    std::vector<Part> parts;          ///< as they were last seen
    bool lacks_whole_runs = false;    ///< a stage's own file could not be read; not in JSON

    static void fields(auto& self, auto&& visit) {
        visit("name", self.name);
        visit("runs", self.runs);
        visit("figures", self.figures);
        visit("parts", self.parts);
    }
};

}  // namespace rollcall::reports
