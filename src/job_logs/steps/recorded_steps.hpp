#pragma once

#include <map>

#include "job_logs/steps/rank_step.hpp"

namespace rollcall::job_logs::steps {

/// The steps of all the ranks that one source shows. Equal steps and equal lists of members are stored once.
class RecordedSteps {
public:
    struct Group {
        const std::vector<int>* members = nullptr;  ///< empty for the world
        std::string description;
        int own_member = 0;
        std::vector<double> shares;
    };
    struct Step {
        StepBasis basis = StepBasis::none;
        std::size_t times_seen = 0;
        std::size_t recorded_calls = 0;
        const std::vector<RecordedCall>* calls = nullptr;
        bool may_be_microbatch = false;
        std::vector<Group> groups;
    };

    RecordedSteps() = default;
    RecordedSteps(const RecordedSteps&) = delete;
    RecordedSteps& operator=(const RecordedSteps&) = delete;

    /// Of two steps of one rank it keeps the more certain, whichever comes first.
    void add(int rank, int least_world_size, RankStep step);
    void add_remarks(const std::set<std::string>& remarks);

    int world_size() const { return world_size_; }
    /// By rank. A rank whose record shows no step has one without calls.
    const std::map<int, Step>& steps() const { return steps_; }
    const std::set<std::vector<int>>& member_lists() const { return members_; }
    const std::set<std::string>& remarks() const { return remarks_; }

private:
    int world_size_ = 0;
    std::map<int, Step> steps_;
    std::set<std::vector<RecordedCall>> calls_;
    std::set<std::vector<int>> members_;
    std::set<std::string> remarks_;
};

}  // namespace rollcall::job_logs::steps
