#pragma once

#include <cstdint>

#include "core/diagnosis.hpp"

// The faults of a GPU that several tests can find. They have the same words everywhere, so that a history counts them
// together.

namespace rollcall {

constexpr const char* reset_step = "reset the GPU, or restart the host";

inline Diagnosis uncorrected_ecc_errors(std::int64_t count = 1) {
    return with_figure(part_fault("uncorrected ECC error", "reset the GPU; replace it if errors return"),
                       static_cast<double>(count), gpu_errors_unit);
}

inline Diagnosis failed_row_remap() {
    return with_figure(part_fault("bad memory could not be remapped", "have the GPU replaced"), 1, gpu_errors_unit);
}

inline Diagnosis thermal_slowdown() { return part_fault("slowed down by heat", "check the cooling"); }

inline Diagnosis power_brake() {
    return part_fault("slowed down by the power brake", "check the power supplies and cables");
}

}  // namespace rollcall
