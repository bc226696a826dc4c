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

/// Returns nothing for a few outliers, a long tail, a steady drift or a wide spread.
std::optional<TwoModes> two_modes_of(std::vector<double> times_us);

/// `extent` follows the words "are bimodal", and `example` names the iterations that `modes` describes.
std::string bimodal_note(std::string_view extent, std::string_view example, const TwoModes& modes);

/// Returns one note for all the rows whose iteration times are bimodal, or an empty string. Each group of a split job
/// is examined separately. `skipped_iterations` is the value of `-K`.
std::string bimodal_times_note(const std::vector<Row>& rows, const std::vector<Rank>& ranks,
                               std::size_t skipped_iterations);

}  // namespace rollcall
