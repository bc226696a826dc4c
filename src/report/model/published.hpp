#pragma once

#include "core/records.hpp"

namespace rollcall::reports {

/// A bus bandwidth that someone else measured on similar hardware.
struct PublishedFigure {
    std::string gpu;
    double busbw = 0;
    std::string conditions;
    std::string source;

    static void fields(auto& self, auto&& visit) {
        visit("gpu", self.gpu);
        visit("busbw", self.busbw);
        visit("conditions", self.conditions);
        visit("source", self.source);
    }
};

/// The lines of assets/published.tsv whose test, GPU model, GPU count and host count are the run's.
std::vector<PublishedFigure> published_for(const RunRecord& record);

}  // namespace rollcall::reports
