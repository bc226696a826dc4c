#pragma once

#include <map>
#include <optional>

#include "core/environment.hpp"
#include "core/records.hpp"

// How a matrix is stored in a results file. The matrix is a run of its own, whose facts list every case before any has
// run. Each run that the matrix starts has facts that link back to it.

namespace rollcall {

constexpr std::string_view matrix_test = "matrix";
/// The `Run::program` of a matrix that is a check.
constexpr std::string_view check_program = "rollcall check";

inline bool is_check(const Run& run) { return run.test == matrix_test && run.program == check_program; }

struct PlannedCase {
    std::string layout;
    std::string test;  ///< the test's name in the layout
    std::string variant;
    std::uint64_t bytes = 0;  ///< 0 for a diagnostic
    double min_busbw = 0;     ///< 0 for no limit
    std::string digest;       ///< a hash of the case's settings, which may contain secrets

    bool operator==(const PlannedCase&) const = default;
};

struct MatrixPlan {
    std::string name;
    std::vector<std::string> hosts;
    Environment inherited;  ///< the communication variables of the shell that started the matrix
    std::vector<PlannedCase> cases;
    std::map<std::string, Verdict> skipped;  ///< hosts, with the verdict of the preflight that they failed
    std::vector<std::string> notes;

    bool operator==(const MatrixPlan&) const = default;
};

std::vector<Fact> matrix_plan_facts(const MatrixPlan& plan);
MatrixPlan matrix_plan_in(const std::vector<Fact>& facts);

/// How far a run, or all the runs of a case, have covered the matrix's hosts. The names are those of the host list.
struct Coverage {
    std::vector<std::string> uncovered;  ///< not tested to the end
    std::vector<std::string> waiting;    ///< left to further runs of the case
    std::vector<std::string> suspects;   ///< not cleared, so those runs avoid them as partners

    bool operator==(const Coverage&) const = default;
};

std::vector<Fact> coverage_facts(const Coverage& coverage);

/// Links a run to the matrix, and the case, that started it.
struct MatrixLink {
    static constexpr std::size_t preflight = 0;

    std::string matrix_id;
    std::size_t number = preflight;  ///< the case's number, from 1
    bool was_interrupted = false;    ///< a signal ended the run before it found a fault
    /// From the run's `coverage_facts`. The runs of earlier releases have none.
    std::optional<Coverage> coverage;

    bool operator==(const MatrixLink&) const = default;
};

std::vector<Fact> matrix_link_facts(const MatrixLink& link);
std::optional<MatrixLink> matrix_link_in(const std::vector<Fact>& facts);

/// Empty if the run has no such tag.
std::string tag_in(const std::vector<Fact>& facts, const std::string& name);

/// `2x4 allreduce 16 GiB ring`.
std::string describe(const PlannedCase& planned);

}  // namespace rollcall
