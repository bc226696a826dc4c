#pragma once

#include <memory>
#include <span>

#include "programs/fabric/search/fault.hpp"

namespace rollcall::search {

struct SearchOptions {
    double tolerance = 0.05;  ///< how much slower than its peers a healthy part may be; above 0 and below 1
    double min_busbw = 0;     ///< GB/s that each rail must reach (on a single host, each pair); 0 for no limit
    bool all_pairs = false;
};

/// What a search has found. Only a host with no port in any fault, and behind no switch in one, has passed.
struct Diagnosis {
    std::vector<Fault> faults;  ///< the gravest first
    std::vector<int> bad_hosts;
    std::vector<int> good_hosts;
    int transient_slowdowns = 0;  ///< single slow measurements between sound parts, which were put down to noise
};

/// The planner: observations in, the next round or a diagnosis out. It is deterministic, and touches nothing.
///
///     for (Round round = search.plan(); !round.experiments.empty(); round = search.plan())
///         search.observe(run(round));
class Search {
public:
    Search(Fabric fabric, const SearchOptions& options);
    ~Search();
    Search(const Search&) = delete;
    Search& operator=(const Search&) = delete;

    /// Has no experiments when the search is over.
    Round plan();
    /// One for each experiment of the last plan.
    void observe(std::vector<Observation> observations);
    /// The host no longer answers. It may be said at any time, and explains the failures that the host was in.
    void lose(int host);

    const Fabric& fabric() const;
    const std::vector<Trial>& trials() const;
    /// Before the search is over, no host is good.
    Diagnosis diagnose() const;

private:
    class State;
    std::unique_ptr<State> state_;
};

}  // namespace rollcall::search
