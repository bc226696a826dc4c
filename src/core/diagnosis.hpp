#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "core/host_result.hpp"

// How a finding gets its Diagnosis. A symptom has up to about 45 characters, so that it fits on a line with its part.

namespace rollcall {

/// The unit of a count of errors that a GPU has reported about itself. No cause that hosts share explains those.
constexpr const char* gpu_errors_unit = "errors";

/// In a finding without a host, this means that the faulty part is on one of the run's hosts.
inline Diagnosis part_fault(std::string symptom, std::string next_step) {
    return {Diagnosis::faulty_part, std::move(symptom), std::move(next_step)};
}

inline Diagnosis setup_problem(std::string symptom, std::string next_step) {
    return {Diagnosis::setup, std::move(symptom), std::move(next_step)};
}

inline Diagnosis busy_gpu(std::string symptom = "another process uses the GPU") {
    return {Diagnosis::busy, std::move(symptom), "end the other process, or wait for it"};
}

inline Diagnosis unknown_cause(std::string symptom, std::string next_step) {
    return {"", std::move(symptom), std::move(next_step)};
}

inline Diagnosis with_figure(Diagnosis diagnosis, double value, std::string unit, double peer_value = -1) {
    diagnosis.value = value;
    diagnosis.unit = std::move(unit);
    diagnosis.peer_value = peer_value;
    return diagnosis;
}

/// For the message of a Failure, which may have come from another process. The GPU vendor's folder defines it, because
/// the messages are its own. Many errors show a faulty GPU only if `software_works`: no other process has failed, and
/// the same calls have worked there or earlier in this one.
Diagnosis diagnose_failure(std::string_view message, bool software_works = false);

}  // namespace rollcall
