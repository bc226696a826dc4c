#pragma once

#include "layout/parallel_layout.hpp"
#include "runner/communicator_set.hpp"

namespace rollcall {

/// One partition of the ranks, with this process's communicator in it.
struct GroupCommunicator {
    const Partition& partition;
    ProcessCommunicator& communicator;
    std::string name;  ///< `tp`, and for a process that is in just one of several groups, `tp (ranks 2-3)`

    /// One thread drives all of the process's ranks.
    Communicator& own_ranks() const { return communicator.for_thread(0); }
};

/// The group that `rank` is in, as `tp (ranks 2-3)`, or `tp` if that is the whole job.
std::string name_group(const Partition& partition, int rank);

/// Creates, checks and closes the communicators of a parallel layout, for `commgroups_test` and `replay_test`. Every
/// process must call the same functions in the same order.
class GroupCommunicators {
public:
    GroupCommunicators(RunContext& context, CommunicatorSet& set) : context_(context), set_(set) {}

    /// Opens the devices, and gives each partition a stream on each. The first partition must be the world, and all
    /// must last until `close`. If any process fails, all get false and the record says why.
    bool open(const std::vector<Partition>& partitions, bool uses_fresh_ids);
    /// In the order of the partitions.
    const std::vector<GroupCommunicator>& all() const { return all_; }

    /// Connects the group, and returns how many microseconds that took here. The world must be the first.
    double create(const GroupCommunicator& group);
    /// In process 0, returns a finding for the ranks whose communicator does not have the expected members.
    std::vector<Finding> check_members(const GroupCommunicator& group);
    /// For each of this process's ranks, how many communicators completed the membership check.
    const std::vector<int>& answered() const { return answered_; }

    /// Every group must have been created. Do not call it after a failure.
    void close();

private:
    RunContext& context_;
    CommunicatorSet& set_;
    bool uses_fresh_ids_ = false;
    std::vector<GroupCommunicator> all_;
    std::vector<int> answered_;
};

}  // namespace rollcall
