#pragma once

#include <string>
#include <vector>

#include "judge/faults.hpp"

namespace rollcall::check {

struct CheckSummary {
    std::string run_id;
    Verdict verdict = Verdict::incomplete;
    std::vector<HostResult> hosts;
    std::vector<Fault> faults;      ///< the gravest first, with the hosts named as their nodes
    std::vector<Finding> findings;  ///< all that is wrong, but is no fault of a host
    std::vector<std::string> notes;
};

/// The end of a check's output. Only a drain command or a long name makes a line longer than 100 characters.
std::vector<std::string> summary_lines(const CheckSummary& summary);

/// `label` and `text` in lines of that width, of which the later ones are indented.
std::vector<std::string> labelled_lines(const std::string& label, const std::string& text);

}  // namespace rollcall::check
