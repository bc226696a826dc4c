#pragma once

#include <memory>
#include <span>

#include "programs/fabric/search/fault.hpp"
#include "programs/fabric/search/rail_kinds.hpp"

namespace rollcall::search {

struct SearchOptions {
    double tolerance = 0.05;  ///< how much slower than its peers a healthy part may be; above 0 and below 1
    /// GB/s that each rail must reach (on a single host, each pair); 0 for half of its line rate.
    double min_busbw = 0;
    bool all_pairs = false;
    /// Whether one host, or two of one kind, can be good although their rails have no peers.
    bool allows_no_peers = false;
};

/// What a search has found. A host is good only if no fault includes one of its ports or a switch above it.
struct Diagnosis {
    std::vector<Fault> faults;  ///< the most severe first
    std::vector<int> bad_hosts;
    std::vector<int> good_hosts;
    int transient_slowdowns = 0;  ///< slow results between healthy parts that were treated as noise
    std::vector<FarRails> far_rails;
    bool had_no_peers = false;  ///< `allows_no_peers` has taken the place of a fault
};

/// Plans each round from the observations so far, and gives a diagnosis. It is deterministic, and does no I/O. It has
/// four kinds of Stage: within each host, over NVLink within each clique, on the rails between hosts, and across each
/// tier of switches.
///
///     for (Round round = search.plan(); !round.experiments.empty(); round = search.plan())
///         search.observe(run(round));
class Search {
public:
    Search(Fabric fabric, const SearchOptions& options);
    ~Search();
    Search(const Search&) = delete;
    Search& operator=(const Search&) = delete;

    /// The next round, which has no experiments when the search is over.
    Round plan();
    /// Takes one observation for each experiment of the last plan.
    void observe(std::vector<Observation> observations);
    /// Records that a host no longer answers, which explains the failures of its pairs. It may be called at any time.
    void mark_lost(int host);
    /// Replaces what is known of a host's NICs, at any time. Their distances count only before the stage on the rails.
    void set_nics(int host, std::vector<RailNic> nics);

    const Fabric& fabric() const;
    const std::vector<Trial>& trials() const;
    /// Before the search is over, no host is good.
    Diagnosis diagnose() const;

private:
    class State;
    std::unique_ptr<State> state_;
};

}  // namespace rollcall::search
