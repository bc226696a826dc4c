#pragma once

#include "ranks/set_aside.hpp"
#include "runner/command_line.hpp"

namespace rollcall {

/// Who is in the job and what they will run on, as the lead decides it from what each process finds.
struct Roster {
    BackendKind backend = BackendKind::mpi;
    Deal deal;
    SetAside set_aside;  ///< only where the program survives broken hosts
    std::string lacks_fp8;
    std::string slow_hint;  ///< one of the notes, if it could explain a SLOW
    bool runs_one_program = true;

    bool can_run() const { return verdict_of(deal.findings) < Verdict::error; }

    static void fields(auto& self, auto&& visit) {
        visit("backend", self.backend);
        visit("ranks", self.deal.ranks);
        visit("notes", self.deal.notes);
        visit("findings", self.deal.findings);
        visit("set_aside", self.set_aside.findings);
        visit("broken_hosts", self.set_aside.broken_hosts);
        visit("lacks_fp8", self.lacks_fp8);
        visit("slow_hint", self.slow_hint);
        visit("runs_one_program", self.runs_one_program);
    }
};

/// How much longer than the timeout `survey_task` may rightly take.
double survey_stretch_s(const Invocation& invocation);

/// What this process finds around itself.
Task survey_task(const Invocation& invocation);

/// `joined_by_mpi` is false when the processes met by rendezvous.
Roster make_roster(const Invocation& invocation, const std::vector<Task>& tasks, bool joined_by_mpi);

}  // namespace rollcall
