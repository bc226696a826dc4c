#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "core/algorithm_choice.hpp"
#include "core/burn_record.hpp"
#include "core/host_result.hpp"
#include "core/method.hpp"
#include "core/parts.hpp"
#include "core/replay_record.hpp"
#include "core/verdict.hpp"

// The records of a run. Each record lists its members once, in `fields`: those names are the columns of the results
// file and the keys of the row log, so they may be added to, but never changed or removed.

namespace rollcall {

/// The calls that one rank made, warm-ups included. Both figures are 0 where they were not recorded.
struct CallCount {
    std::int64_t made = 0;
    std::int64_t verified = 0;

    CallCount& operator+=(const CallCount& more) {
        made += more.made;
        verified += more.verified;
        return *this;
    }

    static void fields(auto& self, auto&& visit) {
        visit("calls", self.made);
        visit("verified_calls", self.verified);
    }
    bool operator==(const CallCount&) const = default;
};

struct Run {
    std::string run_id;
    std::string test;     ///< `allreduce`
    std::string backend;  ///< `nccl` or `mpi`; empty when the run ended before one was chosen
    std::int32_t ranks = 0;
    std::int32_t hosts = 0;
    std::string started;   ///< UTC, as 2026-01-31T12:00:00Z
    std::string finished;  ///< empty when the job died
    Verdict verdict = Verdict::incomplete;
    std::string program;  ///< `allreduce_test`
    std::string version;
    std::string command;
    std::int32_t processes = 0;
    std::uint64_t seed = 0;
    std::uint64_t min_bytes = 0;
    std::uint64_t max_bytes = 0;
    std::uint64_t step_bytes = 0;   ///< 0 when `step_factor` is used
    std::uint64_t step_factor = 0;  ///< 0 when `step_bytes` is used
    std::int32_t warmups = 0;
    std::int32_t iterations = 0;
    std::int32_t checks = 0;        ///< `-c`: see `MeasureOptions::checks`
    std::int32_t average = 1;       ///< `-a`: which time is `Row::time_us`
    double min_busbw = 0;           ///< 0 for no limit
    double max_latency_us = 0;      ///< 0 for no limit
    double min_average_busbw = -1;  ///< NCCL_TESTS_MIN_BW; negative for no limit
    std::string split;              ///< the rule that made the groups; empty when there is none
    Method method;
    MemoryUse memory;
    CallCount calls;

    bool has_limit() const { return min_busbw > 0 || max_latency_us > 0 || min_average_busbw >= 0; }

    static void fields(auto& self, auto&& visit) {
        visit("run_id", self.run_id);
        visit("test", self.test);
        visit("backend", self.backend);
        visit("ranks", self.ranks);
        visit("hosts", self.hosts);
        visit("started", self.started);
        visit("finished", self.finished);
        visit("verdict", self.verdict);
        visit("program", self.program);
        visit("version", self.version);
        visit("command", self.command);
        visit("processes", self.processes);
        visit("seed", self.seed);
        visit("min_bytes", self.min_bytes);
        visit("max_bytes", self.max_bytes);
        visit("step_bytes", self.step_bytes);
        visit("step_factor", self.step_factor);
        visit("warmups", self.warmups);
        visit("iterations", self.iterations);
        visit("checks", self.checks);
        visit("average", self.average);
        visit("min_busbw", self.min_busbw);
        visit("max_latency_us", self.max_latency_us);
        visit("min_average_busbw", self.min_average_busbw);
        visit("split", self.split);
        Method::fields(self.method, visit);
        MemoryUse::fields(self.memory, visit);
        CallCount::fields(self.calls, visit);
    }
    bool operator==(const Run&) const = default;
};

/// A rank is one GPU on the nccl back end, and one process on the mpi back end.
struct Rank {
    std::int32_t rank = 0;
    std::string host;
    std::int32_t device = -1;  ///< as its process numbers it; -1 for host memory
    std::string uuid;
    std::string pci;
    std::string model;
    std::int32_t process = 0;
    std::int32_t pid = 0;
    std::int32_t group = 0;

    static void fields(auto& self, auto&& visit) {
        visit("rank", self.rank);
        visit("host", self.host);
        visit("device", self.device);
        visit("uuid", self.uuid);
        visit("pci", self.pci);
        visit("model", self.model);
        visit("process", self.process);
        visit("pid", self.pid);
        visit("group", self.group);
    }
    bool operator==(const Rank&) const = default;
};

/// What one group of a split job measured for a row.
struct GroupRow {
    std::int32_t group = 0;
    std::int32_t ranks = 0;
    std::uint64_t bytes = 0;
    std::int32_t root = -1;  ///< counted within the group
    double time_us = 0;
    double algbw = 0;
    double busbw = 0;
    std::int64_t wrong = -1;

    static void fields(auto& self, auto&& visit) {
        visit("group", self.group);
        visit("ranks", self.ranks);
        visit("bytes", self.bytes);
        visit("root", self.root);
        visit("time_us", self.time_us);
        visit("algbw", self.algbw);
        visit("busbw", self.busbw);
        visit("wrong", self.wrong);
    }
    bool operator==(const GroupRow&) const = default;
};

/// In a soak, one row summarises a period's iterations. An iteration's time is that of its slowest rank.
struct SoakSummary {
    std::int64_t samples = 0;  ///< 0 outside a soak
    double p50_us = 0;
    double p99_us = 0;
    double worst_us = 0;
    double drift_percent = 0;  ///< of p50, since the first summary
    std::int64_t passes = 0;   ///< how many rows it summarises

    static void fields(auto& self, auto&& visit) {
        visit("samples", self.samples);
        visit("p50_us", self.p50_us);
        visit("p99_us", self.p99_us);
        visit("worst_us", self.worst_us);
        visit("drift_percent", self.drift_percent);
        visit("passes", self.passes);
    }
    bool operator==(const SoakSummary&) const = default;
};

/// The measurement of one size, type, op, root and placement. A line of the table shows one row for each placement.
struct Row {
    static constexpr std::int64_t unchecked = -1;

    std::uint64_t bytes = 0;
    std::uint64_t count = 0;
    std::string dtype;
    std::string op;
    std::int32_t root = -1;
    bool in_place = false;
    double time_us = 0;
    double time_min_us = 0;
    double time_max_us = 0;
    double algbw = 0;  ///< GB/s
    double busbw = 0;  ///< GB/s
    std::int64_t wrong = unchecked;
    bool staged = false;                ///< in place by way of a copy, which the time includes
    std::vector<double> rank_times_us;  ///< indexed by rank
    std::int64_t cycle = 0;
    double cpu_time_us = 0;                  ///< the CPU time to issue one call
    std::int64_t unix_time_s = 0;            ///< when it was finished
    std::vector<double> iteration_times_us;  ///< with `-I 1`: all of rank 0's, then rank 1's, and so on
    std::vector<GroupRow> groups;            ///< empty unless the job is split
    SoakSummary summary;
    CallCount calls;
    AlgorithmChoice choice;

    std::size_t iterations() const {
        return rank_times_us.empty() ? 0 : iteration_times_us.size() / rank_times_us.size();
    }

    static void fields(auto& self, auto&& visit) {
        visit("bytes", self.bytes);
        visit("count", self.count);
        visit("dtype", self.dtype);
        visit("op", self.op);
        visit("root", self.root);
        visit("in_place", self.in_place);
        visit("time_us", self.time_us);
        visit("time_min_us", self.time_min_us);
        visit("time_max_us", self.time_max_us);
        visit("algbw", self.algbw);
        visit("busbw", self.busbw);
        visit("wrong", self.wrong);
        visit("staged", self.staged);
        visit("rank_times_us", self.rank_times_us);
        visit("cycle", self.cycle);
        visit("cpu_time_us", self.cpu_time_us);
        visit("unix_time_s", self.unix_time_s);
        visit("iteration_times_us", self.iteration_times_us);
        visit("groups", self.groups);
        SoakSummary::fields(self.summary, visit);
        CallCount::fields(self.calls, visit);
        AlgorithmChoice::fields(self.choice, visit);
    }
    bool operator==(const Row&) const = default;
};

/// A setting, a version, a tag (key `tag.NAME`) or a note (key `note`).
struct Fact {
    static constexpr const char* note_key = "note";
    static constexpr const char* tag_prefix = "tag.";

    std::string host;  ///< empty when the fact applies to the whole run
    std::string key;
    std::string value;

    static void fields(auto& self, auto&& visit) {
        visit("host", self.host);
        visit("key", self.key);
        visit("value", self.value);
    }
    bool operator==(const Fact&) const = default;
};

/// A reason why the run did not pass.
struct Finding {
    Verdict kind = Verdict::error;
    std::int32_t rank = -1;  ///< -1 unless exactly one rank is at fault
    std::string host;        ///< empty unless exactly one host is at fault
    std::string text;        ///< the whole message, which names the rank and host again
    /// The parts at fault, as `node03/mlx5_3 node04/`; see `blame`. If empty, they follow from `rank` and `host`.
    std::string blamed;
    std::vector<Part> parts;  ///< their identities, which `identify_blamed_parts` looks up in the run's parts
    Diagnosis diagnosis;

    /// Adds a part at fault. `name` is a NIC's name, a GPU's UUID or PCI address, or empty for the host itself.
    void blame(const std::string& on_host, const std::string& name = "") {
        blamed += (blamed.empty() ? "" : " ") + on_host + "/" + name;
    }

    static void fields(auto& self, auto&& visit) {
        visit("kind", self.kind);
        visit("rank", self.rank);
        visit("host", self.host);
        visit("text", self.text);
        visit("blamed", self.blamed);
        visit("parts", self.parts);
        Diagnosis::fields(self.diagnosis, visit);
    }
    bool operator==(const Finding&) const = default;
};

/// The world, or one dimension or combined group of a parallel layout, in which each rank has one communicator. Each
/// figure is the largest of any rank, and -1 if it was not measured.
struct CommunicatorRow {
    static constexpr const char* right_members = "right";
    static constexpr const char* wrong_members = "wrong";

    std::string name;
    std::string dimensions;  ///< `tp+pp`; empty for the world
    std::int32_t groups = 0;
    std::int32_t ranks = 0;  ///< of each group
    std::string members;     ///< empty until they are checked
    double create_us = -1;
    std::int64_t create_bytes = -1;
    double first_us = -1;
    std::int64_t first_bytes = -1;
    double steady_us = -1;
    double busbw = -1;
    double at_once_us = -1;
    std::int64_t wrong = Row::unchecked;  ///< over all ranks

    static void fields(auto& self, auto&& visit) {
        visit("name", self.name);
        visit("dimensions", self.dimensions);
        visit("groups", self.groups);
        visit("ranks", self.ranks);
        visit("members", self.members);
        visit("create_us", self.create_us);
        visit("create_bytes", self.create_bytes);
        visit("first_us", self.first_us);
        visit("first_bytes", self.first_bytes);
        visit("steady_us", self.steady_us);
        visit("busbw", self.busbw);
        visit("at_once_us", self.at_once_us);
        visit("wrong", self.wrong);
    }
    bool operator==(const CommunicatorRow&) const = default;
};

/// The key prefix of the facts that say how a layout's communicators were made and counted.
constexpr const char* communicator_fact_prefix = "communicators.";

/// One of `fabric_test`'s experiments: two ranks send each other data, first one way and then the other, and verify it.
/// Or it is one collective of a group, whose first and last members are then `a` and `b`.
struct ExperimentRow {
    static constexpr bool encodes_by_column = true;

    static constexpr const char* within = "within";  ///< two GPUs of one host
    static constexpr const char* rails = "rails";
    static constexpr const char* uplinks = "uplinks";
    static constexpr const char* nvlink = "nvlink";  ///< GPUs of two hosts, over NVLink
    static constexpr const char* one_host = "host";  ///< a group within one host
    static constexpr const char* hosts = "hosts";    ///< a group of several hosts

    static constexpr const char* not_run = "not_run";
    static constexpr const char* measured = "measured";
    static constexpr const char* failed = "failed";
    static constexpr const char* hung = "hung";
    static constexpr const char* corrupt = "corrupt";

    std::int32_t round = 0;  ///< from 1, over all scopes
    std::string scope;
    std::int32_t rank_a = -1;
    std::string host_a;
    std::int32_t rail_a = 0;
    std::int32_t rank_b = -1;
    std::string host_b;
    std::int32_t rail_b = 0;
    std::uint64_t bytes = 0;  ///< of one message
    double busbw_ab = 0;      ///< GB/s from a to b, or in both members a group's busbw; 0 unless it was measured
    double busbw_ba = 0;
    std::int64_t wrong = Row::unchecked;  ///< elements, at all members together
    std::string outcome;
    std::string detail;      ///< the error message of a failed experiment
    std::string collective;  ///< empty for a pair
    std::string members;     ///< a group's ranks in the order of its communicator, as `0-7,16-23`
    std::int32_t ranks = 2;

    bool is_group() const { return !collective.empty(); }

    static void fields(auto& self, auto&& visit) {
        visit("round", self.round);
        visit("scope", self.scope);
        visit("rank_a", self.rank_a);
        visit("host_a", self.host_a);
        visit("rail_a", self.rail_a);
        visit("rank_b", self.rank_b);
        visit("host_b", self.host_b);
        visit("rail_b", self.rail_b);
        visit("bytes", self.bytes);
        visit("busbw_ab", self.busbw_ab);
        visit("busbw_ba", self.busbw_ba);
        visit("wrong", self.wrong);
        visit("outcome", self.outcome);
        visit("detail", self.detail);
        visit("collective", self.collective);
        visit("members", self.members);
        visit("ranks", self.ranks);
    }
    bool operator==(const ExperimentRow&) const = default;
};

struct RunRecord {
    Run run;
    std::vector<Rank> ranks;
    std::vector<Fact> facts;
    std::vector<Row> rows;
    std::vector<Finding> findings;
    std::vector<CommunicatorRow> communicators;
    std::vector<ExperimentRow> experiments;  ///< in order of rounds
    std::vector<Part> parts;
    std::vector<GpuEvent> gpu_events;
    std::vector<BurnRow> burn_rows;
    std::vector<TelemetrySample> telemetry;  ///< in order of time within each rank
    std::vector<HostResult> host_results;    ///< only in the record of a matrix or a check; see `host_results_of`
    std::vector<ReplayRow> replay_rows;
    std::vector<TuningRow> tuning_rows;

    static void fields(auto& self, auto&& visit) {
        visit("run", self.run);
        visit("ranks", self.ranks);
        visit("facts", self.facts);
        visit("rows", self.rows);
        visit("findings", self.findings);
        visit("communicators", self.communicators);
        visit("experiments", self.experiments);
        visit("parts", self.parts);
        visit("gpu_events", self.gpu_events);
        visit("burn_rows", self.burn_rows);
        visit("telemetry", self.telemetry);
        visit("host_results", self.host_results);
        visit("replay_rows", self.replay_rows);
        visit("tuning_rows", self.tuning_rows);
    }
    bool operator==(const RunRecord&) const = default;
};

/// The ranks that run a collective together. Unless the job is split, that is all of them.
struct Group {
    int number = 0;
    std::vector<int> ranks;
};

/// In the order of their first ranks.
std::vector<Group> groups_of(const std::vector<Rank>& ranks);

/// The most severe kind among `findings`; PASS when there are none.
Verdict verdict_of(const std::vector<Finding>& findings);

/// `rank 3 on node02`.
std::string describe(const Rank& rank);

/// `64 KiB (float sum, root 0, in place)`.
std::string describe(const Row& row);

/// The current time, in the format of `Run::started`.
std::string utc_now();

/// Unique, and sorts by time: `20260131-120000-9f3a61c2`.
std::string new_run_id();

}  // namespace rollcall
