#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "history/history.hpp"
#include "report/model/matrix.hpp"

// The faults and the other findings of all the runs in a report, each listed once. The names in `fields` are keys of
// the JSON report. Times are in the format of `Run::started`, and are empty for an undated run.

namespace rollcall::reports {

/// The text that stands for the findings of a run that did not pass and has none.
constexpr const char* no_recorded_reason = "No reason was recorded.";

/// When a fault or a finding was seen.
struct Occurrences {
    std::int64_t runs = 0;  ///< for a fault, a check or a matrix counts as one
    std::string first;
    std::string last;
    std::string run_id;  ///< of the last
    std::string test;    ///< of the last

    static void fields(auto& self, auto&& visit) {
        visit("runs", self.runs);
        visit("first_seen", self.first);
        visit("last_seen", self.last);
        visit("run_id", self.run_id);
        visit("test", self.test);
    }
};

/// The text of a fault's finding, without its command for the whole job if the fault has a command of its own.
std::string evidence_of(const Fault& fault);

struct ReportedFault {
    Fault fault;  ///< as it was last seen
    Occurrences seen;
    /// When the host last passed, if it has passed the same test or a check since the fault was last seen.
    std::optional<std::string> passed_since;
    std::string moved_to;  ///< the host in which the faulty GPU was last seen, if that is another

    static void fields(auto& self, auto&& visit) {
        const Diagnosis& diagnosis = self.fault.diagnosis;
        const bool has_figure = !diagnosis.unit.empty();
        visit("kind", self.fault.kind);
        visit("host", self.fault.host);
        visit("part", name_faulty_part(self.fault));
        visit("symptom", diagnosis.symptom);
        visit("parts", self.fault.parts);
        visit("value", has_figure ? std::optional(diagnosis.value) : std::nullopt);
        visit("peer_value",
              has_figure && diagnosis.peer_value >= 0 ? std::optional(diagnosis.peer_value) : std::nullopt);
        visit("unit", diagnosis.unit);
        Occurrences::fields(self.seen, visit);
        visit("passed_since", self.passed_since);
        visit("moved_to", self.moved_to);
        visit("next_step", diagnosis.next_step);
        visit("repeat_command", self.fault.repeat_command);
        visit("evidence", evidence_of(self.fault));
    }
};

/// A finding that is not a confirmed fault of a host.
struct OtherFinding {
    Finding finding;  ///< folded with those of the same run that differ only in their host
    Occurrences seen;

    static void fields(auto& self, auto&& visit) {
        visit("kind", self.finding.kind);
        visit("text", self.finding.text);
        visit("parts", self.finding.parts);
        Occurrences::fields(self.seen, visit);
    }
};

/// `runs` must be newest first. The faults of hosts that have not passed since come first; then the gravest, the most
/// frequent and the latest.
std::vector<ReportedFault> faults_over(std::span<const RunSummary> runs, const History& history);

/// `runs` must be newest first. The gravest come first, and then the latest.
std::vector<OtherFinding> other_findings_over(std::span<const RunSummary> runs,
                                              std::span<const MatrixSummary> matrices);

/// Leaves out the findings from which the faults were made, and those that repeat a fault, as at another size.
std::vector<Finding> findings_besides_faults(const RunSummary& run);

/// The id under which the history counts a run: its own, or that of its matrix or check.
inline const std::string& counted_id_of(const RunSummary& run) {
    return run.matrix_link ? run.matrix_link->matrix_id : run.run_id;
}

}  // namespace rollcall::reports
