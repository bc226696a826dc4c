#pragma once

#include <optional>

#include "core/records.hpp"

namespace rollcall {

/// Times that form two tight clusters with a wide gap between them.
struct TwoModes {
    std::size_t fast_count = 0;
    std::size_t slow_count = 0;
    double fast_us = 0;  ///< the median of the cluster
    double slow_us = 0;
};

/// Nothing for a few outliers, a long tail, a steady drift or a wide spread.
std::optional<TwoModes> two_modes_of(std::vector<double> times_us);

/// `extent` follows "are bimodal", and `example` names the iterations that `modes` is of.
std::string bimodal_note(std::string_view extent, std::string_view example, const TwoModes& modes);

/// One note for all the rows whose iteration times are bimodal, which their mean hides. Empty if none is. Each group of
/// a split job is looked at by itself. `skipped_iterations` is `-K`.
std::string bimodal_times_note(const std::vector<Row>& rows, const std::vector<Rank>& ranks,
                               std::size_t skipped_iterations);

}  // namespace rollcall
