#pragma once

// Job's calls, for values rather than bytes. Slow to compile, like the codec: include it from source files only.

#include "control/job.hpp"
#include "core/codec.hpp"

namespace rollcall {

template <class T>
T broadcast(Job& job, const T& value) {
    return decode<T>(job.broadcast(job.is_lead() ? encode(value) : ""));
}

template <class T>
std::vector<T> gather(Job& job, const T& value) {
    std::vector<T> values;
    for (const std::string& bytes : job.gather(encode(value))) values.push_back(decode<T>(bytes));
    return values;
}

/// In the lead, every process's `values`, end to end.
template <class T>
std::vector<T> gather_joined(Job& job, const std::vector<T>& values) {
    std::vector<T> joined;
    for (const auto& part : gather(job, values)) joined.insert(joined.end(), part.begin(), part.end());
    return joined;
}

}  // namespace rollcall
