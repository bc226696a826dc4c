#pragma once

// The control plane's calls for typed values. This header is slow to compile, so include it only from source files.

#include "control/control_plane.hpp"
#include "core/codec.hpp"

namespace rollcall {

template <class T>
T broadcast(ControlPlane& control, const T& value) {
    return decode<T>(control.broadcast(control.is_process_0() ? encode(value) : ""));
}

template <class T>
std::vector<T> gather(ControlPlane& control, const T& value) {
    std::vector<T> values;
    for (const std::string& bytes : control.gather(encode(value))) values.push_back(decode<T>(bytes));
    return values;
}

/// In process 0, returns the `values` of every process, concatenated.
template <class T>
std::vector<T> gather_joined(ControlPlane& control, const std::vector<T>& values) {
    std::vector<T> joined;
    for (const auto& part : gather(control, values)) joined.insert(joined.end(), part.begin(), part.end());
    return joined;
}

}  // namespace rollcall
