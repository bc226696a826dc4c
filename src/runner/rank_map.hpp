#pragma once

#include "ranks/excluded_hosts.hpp"
#include "runner/command_line.hpp"

namespace rollcall {

/// The job's back end and ranks. Process 0 decides them from every process's ProcessInfo.
struct RankMap {
    BackendKind backend = BackendKind::mpi;
    RankAssignment assignment;
    ExcludedHosts excluded;  ///< empty unless the program sets `survives_broken_hosts`
    std::string lacks_fp8;
    std::string slow_hint;  ///< one of the notes, if it could explain a SLOW
    bool runs_one_program = true;

    bool can_run() const { return verdict_of(assignment.findings) < Verdict::error; }

    static void fields(auto& self, auto&& visit) {
        visit("backend", self.backend);
        visit("ranks", self.assignment.ranks);
        visit("notes", self.assignment.notes);
        visit("findings", self.assignment.findings);
        visit("set_aside", self.excluded.findings);
        visit("broken_hosts", self.excluded.broken_hosts);
        visit("lacks_fp8", self.lacks_fp8);
        visit("slow_hint", self.slow_hint);
        visit("runs_one_program", self.runs_one_program);
    }
};

/// How much longer than the timeout `inspect_process` may take.
double extra_survey_timeout_s(const Invocation& invocation);

/// Collects this process's host name, settings, CPUs and GPUs.
ProcessInfo inspect_process(const Invocation& invocation);

/// `joined_by_mpi` is false when the processes connected by TCP rendezvous.
RankMap make_rank_map(const Invocation& invocation, const std::vector<ProcessInfo>& processes, bool joined_by_mpi);

}  // namespace rollcall
