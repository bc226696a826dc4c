#pragma once

#include <string>

#include "report/model/report.hpp"

namespace rollcall::reports {

/// The first lines of a report, in every format.
struct Headline {
    /// The report's verdict, except that a fault of a host that has not passed since outranks INCOMPLETE, and the
    /// faults of hosts that have.
    Verdict verdict = Verdict::incomplete;
    std::string text;
    std::string summary;

    static void fields(auto& self, auto&& visit) {
        visit("verdict", self.verdict);
        visit("text", self.text);
        visit("summary", self.summary);
    }
};

Headline headline_of(const Report& report);

}  // namespace rollcall::reports
