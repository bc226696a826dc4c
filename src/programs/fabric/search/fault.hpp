#pragma once

#include "programs/fabric/search/experiment.hpp"

namespace rollcall::search {

/// What is said of a Fault's ports.
enum class Conclusion {
    part,            ///< they are at fault, and are of one node
    link,            ///< the path between the two is at fault, and each works with others
    either_end,      ///< the fault is among them, and cannot be placed
    host_or_uplink,  ///< they are at fault, or else the switches on their way; all are under one switch, or under none
    common_cause,    ///< they all have it, so the cause is one that they share
    inconclusive,    ///< the noise hides whether they are slow
    no_peers,        ///< they have too few like them to be compared with
    untested,
};

enum class Symptom { none, slow, under_limit, flaky, failed, hung, corrupt, lost };

/// A reason why the search cannot pass some ports.
struct Fault {
    Conclusion conclusion = Conclusion::part;
    Symptom symptom = Symptom::none;
    Scope scope = Scope::rails;
    std::vector<Port> ports;
    double rate = 0;            ///< GB/s; 0 when no speed is in question
    double expected = 0;        ///< what their peers give, or the limit
    double noise = 0;           ///< of one measurement, as a fraction
    std::vector<int> evidence;  ///< the trials that show it, in order
};

constexpr Symptom symptom_of(Outcome failure) {
    return failure == Outcome::corrupt ? Symptom::corrupt : failure == Outcome::hung ? Symptom::hung : Symptom::failed;
}

}  // namespace rollcall::search
