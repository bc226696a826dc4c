#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/records.hpp"
#include "history/trend.hpp"

// What many runs say about each host. A check or a matrix counts as one run. The names in `fields` are keys of JSON, so
// they may be added to, but never changed or removed. Times are in the format of `Run::started`.

namespace rollcall {

/// One thing that a host was blamed for, in one run or more.
struct BlameReason {
    std::string part;    ///< `GPU 1`, `NIC mlx5_3` or `host`; empty if the run did not say
    std::string serial;  ///< of the GPU, or else its UUID; empty unless one GPU was blamed
    std::optional<Verdict> kind;
    std::string symptom;  ///< as the latest of these runs gave it
    std::int64_t runs = 0;
    std::string last_seen;
    std::string last_run_id;

    static void fields(auto& self, auto&& visit) {
        visit("part", self.part);
        visit("serial", self.serial);
        visit("kind", self.kind);
        visit("symptom", self.symptom);
        visit("runs", self.runs);
        visit("last_seen", self.last_seen);
        visit("last_run_id", self.last_run_id);
    }
    bool operator==(const BlameReason&) const = default;
};

/// A GPU that was blamed in one host, and was last seen in another.
struct MovedGpu {
    std::string serial;  ///< or its UUID, if it has none
    std::string from;
    std::string to;
    std::int64_t blamed = 0;  ///< how many runs blamed it in `from`
    std::string symptom;      ///< in the latest of those
    std::string since;        ///< when it was first seen in `to`

    static void fields(auto& self, auto&& visit) {
        visit("serial", self.serial);
        visit("from", self.from);
        visit("to", self.to);
        visit("blamed", self.blamed);
        visit("symptom", self.symptom);
        visit("since", self.since);
    }
    bool operator==(const MovedGpu&) const = default;
};

struct HostHistory {
    std::string host;
    std::string node;       ///< its name in Slurm or in the host list; empty when that is `host`
    std::int64_t runs = 0;  ///< the sum of the next three
    std::int64_t blamed = 0;
    std::int64_t passed = 0;
    std::int64_t untested = 0;
    /// The runs that blamed it, and that no later pass has cleared (docs/history.md).
    std::int64_t blamed_in_a_row = 0;
    /// `blamed`, without the runs that blamed only GPUs which have left, and with those of the GPUs that have arrived.
    std::int64_t blamed_with_present_gpus = 0;
    std::string status;  ///< in its latest run, as in `HostResult`
    std::string reason;  ///< why that run left it untested; otherwise empty
    std::string last_run;
    std::optional<std::string> last_passed;  ///< none if it never did; empty if that run is undated
    std::optional<std::string> last_blamed;
    std::vector<BlameReason> blamed_for;  ///< the most frequent first
    std::optional<PeerTrend> compute;
    std::optional<PeerTrend> network;
    std::vector<MovedGpu> gpus_arrived;
    std::vector<MovedGpu> gpus_left;
    std::vector<std::string> open_runs;  ///< the ids of the runs in `blamed_in_a_row`, newest first; not in JSON

    static void fields(auto& self, auto&& visit) {
        visit("host", self.host);
        visit("node", self.node);
        visit("runs", self.runs);
        visit("blamed", self.blamed);
        visit("passed", self.passed);
        visit("untested", self.untested);
        visit("blamed_in_a_row", self.blamed_in_a_row);
        visit("blamed_with_present_gpus", self.blamed_with_present_gpus);
        visit("status", self.status);
        visit("reason", self.reason);
        visit("last_run", self.last_run);
        visit("last_passed", self.last_passed);
        visit("last_blamed", self.last_blamed);
        visit("blamed_for", self.blamed_for);
        visit("compute", self.compute);
        visit("network", self.network);
        visit("gpus_arrived", self.gpus_arrived);
        visit("gpus_left", self.gpus_left);
    }
    bool operator==(const HostHistory&) const = default;
};

/// One host in one run.
struct HostRun {
    std::string run_id;
    std::string test;  ///< `allreduce`, `check` or `matrix NAME`
    std::string started;
    std::string status;  ///< this and the figures are as in `HostResult`
    double compute = 0;
    double network = 0;

    bool operator==(const HostRun&) const = default;
};

struct History {
    std::int64_t runs = 0;
    std::string first_run;  ///< empty if no run has a date
    std::string last_run;
    std::vector<HostHistory> hosts;  ///< repeat offenders first
    std::vector<HostRun> traced;     ///< the runs of the builder's `traced_host`, oldest first; not in JSON

    static void fields(auto& self, auto&& visit) {
        visit("runs", self.runs);
        visit("first_run", self.first_run);
        visit("last_run", self.last_run);
        visit("hosts", self.hosts);
    }
    bool operator==(const History&) const = default;
};

struct HostTimelines;

/// Takes runs in any order. It keeps no record, but only a few bytes for each host of a run, and the faults.
class HistoryBuilder {
public:
    /// `traced_host` is the name of a host or of its node.
    explicit HistoryBuilder(std::string traced_host = "");
    HistoryBuilder(const HistoryBuilder&) = delete;
    HistoryBuilder& operator=(const HistoryBuilder&) = delete;
    ~HistoryBuilder();

    /// `record` needs no times by rank and no telemetry. A stage may be condensed if the record of its check is added
    /// too.
    void add(const RunRecord& record);

    /// Call it once, after the last `add`.
    History finish();

private:
    std::string traced_host_;
    std::unique_ptr<HostTimelines> timelines_;
};

}  // namespace rollcall
