#pragma once

#include <string>
#include <string_view>

#include "core/parts.hpp"

// What tells that two faults are the same one, on another host or in another run.

namespace rollcall {

/// A key that is equal for symptoms that differ only in what was measured, as `20% slower` and `21% slower` do. Numbers
/// that name something stay, as in `bf16`, `rail 2` and a driver's error code.
std::string symptom_key(std::string_view symptom);

/// A serial belongs to the board, so it is preferred. Empty if the part has neither.
inline const std::string& serial_or_uuid(const Part& part) { return part.serial.empty() ? part.uuid : part.serial; }

}  // namespace rollcall
