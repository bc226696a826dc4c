#pragma once

#include <compare>
#include <string>
#include <vector>

// What the search for a fault knows of the cluster, what it asks for, and what it is told.

namespace rollcall::search {

struct Host {
    std::string name;
    std::string kind;  ///< only hosts of one kind are compared
    int rails = 1;     ///< its GPUs; in host memory, its processes
    int leaf = -1;     ///< its switch, or -1 when that is not known
};

struct Switch {
    std::string name;
    int parent = -1;
};

struct Fabric {
    std::vector<Host> hosts;
    std::vector<Switch> switches;  ///< empty without a topology
};

/// One rail of a host. In a Fault among the uplinks, `node` is a switch instead.
struct Port {
    int node = 0;
    int rail = 0;

    auto operator<=>(const Port&) const = default;
};

/// What a round tests: pairs of GPUs within each host, each rail between hosts, or the switches' uplinks.
enum class Scope { within_host, rails, uplinks };

/// Two ports send each other data, first one way and then the other, and verify it.
struct Experiment {
    Port a;
    Port b;
};

/// No port is in two of its experiments, so they all run side by side.
struct Round {
    Scope scope = Scope::rails;
    std::vector<Experiment> experiments;
};

/// From best to worst, after `not_run`, which says nothing of either end.
enum class Outcome { not_run, measured, failed, hung, corrupt };

struct Observation {
    /// An end that failed before it had anything to do with the other, as a GPU does that will not start.
    enum class FailedEnd { unknown, a, b, both };

    Outcome outcome = Outcome::not_run;
    double a_to_b = 0;  ///< GB/s from `a` to `b`; above 0 when measured
    double b_to_a = 0;
    FailedEnd failed_end = FailedEnd::unknown;
    std::string detail;  ///< of a failure: a phrase such as the library's error
};

/// An experiment that has been made.
struct Trial {
    int round = 0;  ///< from 1, over all scopes
    Scope scope = Scope::rails;
    Experiment experiment;
    Observation observation;
};

}  // namespace rollcall::search
