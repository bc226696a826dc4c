#pragma once

#include <cstdint>
#include <string>

// What a run concludes about a faulty part and about each host. As in records.hpp, the names in `fields` are stored.

namespace rollcall {

/// A finding in short, for a table, a drain reason or a vendor. The finding's text says the same in full.
struct Diagnosis {
    // Values of `cause`. It is empty if the run could not tell, and in the files of earlier releases.
    static constexpr const char* faulty_part = "part";  ///< the blamed host needs repair
    static constexpr const char* setup = "setup";       ///< a setting, a limit or a missing program
    static constexpr const char* busy = "busy";         ///< another process uses the GPU

    std::string cause;
    std::string symptom;           ///< `20% slower in bf16 products`: a few words, without the part or the host
    std::string next_step;         ///< `check its cable and switch port`: a few words
    double value = 0;              ///< the part's figure, if there is a `unit`
    double peer_value = -1;        ///< the same figure of its peers; negative if it has none
    std::string unit;              ///< `GB/s`, `TFLOP/s` or `wrong elements`
    std::int64_t unix_time_s = 0;  ///< when it was first seen; 0 if that is not known

    static void fields(auto& self, auto&& visit) {
        visit("cause", self.cause);
        visit("symptom", self.symptom);
        visit("next_step", self.next_step);
        visit("value", self.value);
        visit("peer_value", self.peer_value);
        visit("unit", self.unit);
        visit("unix_time_s", self.unix_time_s);
    }
    bool operator==(const Diagnosis&) const = default;
};

/// One host in one run, or over all the runs of a matrix or a check.
struct HostResult {
    // Values of `status`.
    static constexpr const char* good = "good";
    static constexpr const char* bad = "bad";
    static constexpr const char* untested = "untested";  ///< not blamed, but a test that applies did not clear it

    std::string host;  ///< as in `Rank::host`, or as in the host list if no rank ran there
    std::string node;  ///< its name in Slurm or in the host list; empty when that is `host`
    std::string status;
    std::string reason;  ///< a few words on why it is bad or untested
    /// Its slowest GPU's rate over the median of that GPU's peers, so that 1 is usual. 0 if it was not measured.
    double compute = 0;
    double network = 0;  ///< the same for its slowest rail, or else for its group's bandwidth
    std::string gpus;    ///< each GPU's serial, or its UUID if it has none, separated by spaces

    const std::string& node_name() const { return node.empty() ? host : node; }

    static void fields(auto& self, auto&& visit) {
        visit("host", self.host);
        visit("node", self.node);
        visit("status", self.status);
        visit("reason", self.reason);
        visit("compute", self.compute);
        visit("network", self.network);
        visit("gpus", self.gpus);
    }
    bool operator==(const HostResult&) const = default;
};

}  // namespace rollcall
