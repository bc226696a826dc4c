#include "job_logs/steps/recorded_steps.hpp"

#include <algorithm>
#include <tuple>

namespace rollcall::job_logs::steps {

void RecordedSteps::add(int rank, int least_world_size, RankStep step) {
    world_size_ = std::max(world_size_, least_world_size);
    add_remarks(step.remarks);
    Step added{step.basis, step.times_seen, step.recorded_calls, &*calls_.insert(std::move(step.calls)).first,
               step.may_be_microbatch};
    for (RecordedGroup& group : step.groups) {
        added.groups.push_back({&*members_.insert(std::move(group.members)).first, std::move(group.description),
                                group.own_member, std::move(group.shares)});
    }
    const auto merit = [](const Step& of) { return std::tie(of.basis, of.times_seen, of.recorded_calls, *of.calls); };
    Step& kept = steps_[rank];
    if (kept.calls == nullptr || merit(added) > merit(kept)) kept = std::move(added);
}

void RecordedSteps::add_remarks(const std::set<std::string>& remarks) {
    constexpr std::size_t max_remarks = 40;
    remarks_.insert(remarks.begin(), remarks.end());
    while (remarks_.size() > max_remarks) remarks_.erase(std::prev(remarks_.end()));
}

}  // namespace rollcall::job_logs::steps
