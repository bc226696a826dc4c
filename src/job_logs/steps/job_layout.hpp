#pragma once

#include "job_logs/steps/recorded_steps.hpp"

// The parallel dimensions of a job, worked out from its groups. A group is known by its members alone.

namespace rollcall::job_logs::steps {

struct JobDimension {
    int stride = 1;
    int size = 1;
    bool has_transfers = false;  ///< its ranks send to each other, so each position makes different calls
    std::string name;

    int position(int rank) const { return rank / stride % size; }
};

/// Groups that have the same shape and no rank in common, such as all the tensor-parallel ones.
struct GroupFamily {
    std::vector<int> dimensions;           ///< those in which its members differ; none if its groups must be listed
    std::vector<std::vector<int>> groups;  ///< each ascending
    std::vector<int> group_of;             ///< by rank; -1 for a rank that is in none
    std::map<std::string, std::size_t> calls_by_description;
    std::vector<double> shares;  ///< of its uneven alltoalls, by receiver
    bool has_alltoall = false;
    std::string name;

    bool is_listed() const { return dimensions.empty(); }
    int member_of(int rank) const;
    /// Returns false, and adds nothing, if a member is outside the job or in another group.
    bool add(const std::vector<int>& members);
};

class JobLayout {
public:
    explicit JobLayout(const RecordedSteps& recorded);

    int ranks() const { return ranks_; }
    /// The family of a recorded group. It is added if it is new.
    int family_of(const std::vector<int>& members);
    /// The family in which two ranks of a recorded group send to each other: one dimension, where that is enough.
    int family_of_transfer(int rank, int peer, const std::vector<int>& members);

    std::vector<JobDimension> dimensions;  ///< innermost first
    std::vector<GroupFamily> families;

private:
    int family_along(const std::vector<int>& spanned);

    int ranks_;
    std::map<const std::vector<int>*, int> known_families_;
};

/// The rank in the job of the other end of a transfer.
int peer_rank(const RecordedCall& transfer, const RecordedSteps::Group& group);

/// Names the dimensions and the families after PyTorch's descriptions, or else after their use. Returns the names of
/// the dimensions that had no description.
std::vector<std::string> name_groups(JobLayout& layout);

}  // namespace rollcall::job_logs::steps
