#pragma once

#include <span>

#include "compare/result.hpp"

// What the text and the HTML page both show of a comparison.

namespace rollcall {

struct ShownCases {
    std::vector<std::span<const ComparedCase>> sweeps;
    std::string remark;  ///< says which groups were left out; empty if none were
};

/// Of a split job, only the worst groups are shown.
ShownCases cases_to_show(const std::vector<ComparedCase>& cases);

/// The base's figure, the new one, the change, the noise and the limit. A figure that is not known is a dash.
std::vector<std::string> figures_of(const ComparedCase& each);

/// NCCL's choice in the new runs, after the baseline's and an arrow if it changed. Empty if it is not known.
std::string choices_of(const ComparedCase& each);

/// `5 runs, FIRST to LAST`.
std::string describe_runs(const std::vector<std::string>& ids);

/// `slower`, `same`, ...
std::string_view name_of(CaseOutcome outcome);

/// `transport`, `version`, ...
std::string_view name_of(Change::Kind kind);

}  // namespace rollcall
