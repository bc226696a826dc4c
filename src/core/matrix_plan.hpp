#pragma once

#include <map>
#include <optional>

#include "core/environment.hpp"
#include "core/records.hpp"

// How a matrix appears in a results file, for those who write one and those who show it. It is a run of its own, whose
// facts list every case before any has run, and each run that it starts points back at it.

namespace rollcall {

constexpr std::string_view matrix_test = "matrix";

struct PlannedCase {
    std::string layout;
    std::string test;  ///< as the layout calls it
    std::string variant;
    std::uint64_t bytes = 0;  ///< 0 for a diagnostic
    double min_busbw = 0;     ///< 0 for no limit
    std::string digest;       ///< of all that decides how it runs, which may hold secrets

    bool operator==(const PlannedCase&) const = default;
};

struct MatrixPlan {
    std::string name;
    std::vector<std::string> hosts;
    Environment inherited;  ///< the communication settings of the surroundings
    std::vector<PlannedCase> cases;
    std::map<std::string, Verdict> skipped;  ///< hosts, with the verdict of the preflight that they failed
    std::vector<std::string> notes;

    bool operator==(const MatrixPlan&) const = default;
};

std::vector<Fact> matrix_plan_facts(const MatrixPlan& plan);
MatrixPlan matrix_plan_in(const std::vector<Fact>& facts);

/// What a run is to the matrix that started it.
struct MatrixLink {
    static constexpr std::size_t preflight = 0;

    std::string matrix_id;
    std::size_t number = preflight;  ///< of its case, from 1
    bool was_interrupted = false;    ///< by a signal, before anything was found wrong

    bool operator==(const MatrixLink&) const = default;
};

std::vector<Fact> matrix_link_facts(const MatrixLink& part);
std::optional<MatrixLink> matrix_link_in(const std::vector<Fact>& facts);

/// Empty if the run has no such tag.
std::string tag_in(const std::vector<Fact>& facts, const std::string& name);

/// `2x4 allreduce 16 GiB ring`.
std::string describe(const PlannedCase& planned);

}  // namespace rollcall
