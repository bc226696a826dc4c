#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "core/verdict.hpp"

// What `HistoryBuilder` keeps of the runs. Nothing outside this folder uses it.

namespace rollcall {

/// A plain run, or a check or a matrix with all its stages.
struct CountedRun {
    std::string run_id;
    std::string started;
    std::string test;         ///< a pass answers only earlier failures of the same test
    bool is_check = false;    ///< its pass answers failures of every test; not so for the gate
    bool has_record = false;  ///< false if only stages were seen
    bool is_cut_short = false;
    std::string matrix_name;  ///< of a matrix or an unlinked stage
    std::string finished;     ///< of a matrix
    /// A matrix links a stage when the stage ends, so the one in which it was killed has only the matrix's name.
    bool is_unlinked_stage = false;
    std::string workload;       ///< of a replay: its digest, and then its load
    bool is_too_short = false;  ///< a replay whose groups were not compared
};

/// One host in one counted run.
struct RunOfHost {
    /// When stages differ, the last of these decides.
    enum class Status : std::uint8_t { passed_preflight, good, untested, bad };

    std::uint32_t run = 0;     ///< an index into `HostTimelines::runs`
    std::uint32_t gpus = 0;    ///< an index into `HostTimelines::texts`
    std::uint32_t reason = 0;  ///< the same
    float compute = 0;
    float network = 0;
    Status status = Status::untested;
    bool is_from_stage = false;
};

/// One fault of a host.
struct Blame {
    struct Gpu {
        std::string serial;  ///< or its UUID, if it has none
        std::string uuid;
    };

    std::uint32_t run = 0;
    std::optional<Verdict> kind;
    std::string part;
    std::string symptom;
    std::vector<Gpu> gpus;     ///< empty unless only GPUs were blamed
    bool shows_alone = false;  ///< the GPU counted the errors itself, so a test of this host alone would see them
};

struct HostTimeline {
    std::string host;
    std::string node;
    std::string node_seen;  ///< when the run that gave `node` started
    std::vector<RunOfHost> runs;
    std::vector<Blame> blames;
    std::map<std::string, std::set<std::string>> uuids_of_serial;  ///< from the runs whose parts were read
};

struct HostTimelines {
    std::vector<CountedRun> runs;
    std::vector<HostTimeline> hosts;
    std::vector<std::string> texts{""};  ///< each is stored once, since it repeats from night to night
    std::set<std::string> partitioned;   ///< the serials of GPUs that were used as MIG instances

    // Only while runs are added.
    std::unordered_map<std::string, std::uint32_t> index_of_matrix;
    std::unordered_map<std::string, std::uint32_t> index_of_host;
    std::unordered_map<std::string, std::uint32_t> index_of_text;
};

/// Puts the runs in order of time, and leaves each host with one `RunOfHost` for each of its runs, in that order. Each
/// run that found a host bad then has a `Blame`, and no other run has.
void put_in_order(HostTimelines& timelines);

}  // namespace rollcall
