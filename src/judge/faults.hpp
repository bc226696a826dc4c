#pragma once

#include <span>
#include <string>
#include <vector>

#include "core/records.hpp"

// Which findings are confirmed faults of a host, and what a run therefore says about each host. The check, the gate,
// the history and the report all decide this here, so that they agree.

namespace rollcall {

/// A fault that a run has traced to one host.
struct Fault {
    std::string host;
    Verdict kind = Verdict::error;
    std::vector<Part> parts;  ///< the blamed parts on this host, with their identities; may be empty
    Diagnosis diagnosis;      ///< always has a symptom, a next step and, if the run has a date, a time
    std::string text;         ///< of the finding
    std::string run_id;
    std::string test;
    std::string repeat_command;  ///< for a shell; empty if there is none
};

/// The gravest first. A busy GPU, a wrong set-up, a link between two hosts and a rank that only reported an error are
/// not faults of a host. Nor is a fault that all of several hosts have alike, unless the GPUs counted it themselves.
/// `record` needs no timings, telemetry or rows of the load test.
std::vector<Fault> faults_of(const RunRecord& record);

/// `GPU 1`, `NIC mlx5_3`, `GPUs 0-3` or `host`: the part at fault, without its host.
std::string name_faulty_part(const Fault& fault);

/// `GPU 1: 20% slower in bf16 products`, or only the symptom if no smaller part than the host is blamed.
std::string fault_text(const Fault& fault);

/// One for each host of the run, in the order of their ranks. A host is good only if the run tested and cleared it. For
/// a matrix or a check, these are the stored results.
std::vector<HostResult> host_results_of(const RunRecord& record);

/// Joins the results of several runs into one for each of `hosts`, which may be named as hosts or as nodes. A run
/// applies to the hosts that it has a result for. A host is bad if any run says so, and the first such run gives the
/// reason. It is good if some run applies, and all that apply cleared it. Each figure is the lowest that was measured.
std::vector<HostResult> combine_host_results(const std::vector<std::string>& hosts,
                                             std::span<const std::vector<HostResult>> runs);

/// The results of a run that applies to `hosts`, but was left out or could not start.
std::vector<HostResult> untested_hosts(const std::vector<std::string>& hosts, const std::string& reason);

}  // namespace rollcall
