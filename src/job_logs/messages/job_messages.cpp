#include "job_logs/messages/job_messages.hpp"

#include <algorithm>
#include <iterator>

namespace rollcall::job_logs {

void RasReport::add_membership(const RasMember& member) {
    if (member.process.address.empty() || member.rank < 0 || member.rank >= member.communicator_size) return;
    RasMember& known = memberships[member.process];
    if (member.communicator_size > known.communicator_size) known = member;
}

void JobMessages::merge(JobMessages&& later) {
    std::ranges::move(later.watchdog, std::back_inserter(watchdog));
    std::ranges::move(later.errors, std::back_inserter(errors));
    std::ranges::move(later.exits, std::back_inserter(exits));
    std::ranges::move(later.ras, std::back_inserter(ras));
    std::ranges::move(later.slurm, std::back_inserter(slurm));
    ranks_with_output.merge(later.ranks_with_output);
    has_shared_output = has_shared_output || later.has_shared_output;
    quoted_errors.merge(later.quoted_errors);
    kernel.merge(later.kernel);
    killed.merge(later.killed);
    prefixed_hosts.merge(later.prefixed_hosts);
    labelled_hosts.merge(later.labelled_hosts);
    highest_rank = std::max(highest_rank, later.highest_rank);
    has_cut_ras_report = has_cut_ras_report || later.has_cut_ras_report;
}

bool JobMessages::shows_anything() const {
    return highest_rank >= 0 || !watchdog.empty() || !errors.empty() || !quoted_errors.empty() || !exits.empty() ||
           !slurm.empty() || !ras.empty() || !kernel.empty() || !killed.empty();
}

}  // namespace rollcall::job_logs
