#pragma once

#include <string>
#include <vector>

namespace rollcall::bench {

/// A bound on a ratio.
struct Target {
    std::string name;
    double bound;
    bool is_upper_bound = false;
};

/// Keeps the ratios that the benchmarks measure, and judges each target by its worst.
class Scoreboard {
public:
    void add(const Target& target, const std::string& subject, double ratio);

    /// Prints a line for each miss, then one for each target. Returns whether all hold.
    bool report() const;

private:
    struct Score {
        Target target;
        std::string subject;
        double ratio;

        double margin() const { return target.is_upper_bound ? target.bound - ratio : ratio - target.bound; }
    };

    std::vector<Score> scores_;
};

}  // namespace rollcall::bench
