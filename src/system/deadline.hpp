#pragma once

#include <algorithm>
#include <utility>

#include "core/stopwatch.hpp"

namespace rollcall {

/// A polled timeout that does not count time spent suspended. Poll it often: a gap between polls counts as at most 1 s.
class Deadline {
public:
    /// A `limit_s` of 0 never expires, whatever `extra_s` is.
    explicit Deadline(double limit_s = 0, double extra_s = 0) : limit_s_(limit_s > 0 ? limit_s + extra_s : 0) {}

    bool has_expired() {
        constexpr double longest_gap_s = 1;
        waited_s_ += std::min(std::exchange(since_, {}).elapsed_s(), longest_gap_s);
        return limit_s_ > 0 && waited_s_ >= limit_s_;
    }

    double limit_s() const { return limit_s_; }

private:
    double limit_s_;
    double waited_s_ = 0;
    Stopwatch since_;
};

}  // namespace rollcall
