#pragma once

#include <numeric>
#include <vector>

namespace rollcall::job_logs::steps {

/// Union-find over the numbers from 0.
class ConnectedSets {
public:
    explicit ConnectedSets(std::size_t size) : parents_(size) { std::iota(parents_.begin(), parents_.end(), 0); }

    void join(int one, int other) { parents_[set_of(one)] = set_of(other); }

    /// One member, which is the same for the whole set.
    int set_of(int member) {
        while (parents_[member] != member) member = parents_[member] = parents_[parents_[member]];
        return member;
    }

private:
    std::vector<int> parents_;
};

}  // namespace rollcall::job_logs::steps
