#pragma once

#include <map>

#include "core/fabric_record.hpp"
#include "judge/transport.hpp"
#include "programs/fabric/cluster.hpp"
#include "programs/fabric/search/search.hpp"
#include "system/port_counters.hpp"

// Turns the search's diagnosis into the findings and facts of the record.

namespace rollcall::fabric {

/// What is known of the hosts besides the experiments.
struct HostEvidence {
    std::vector<std::vector<Rank>> ranks;  ///< by host and rail
    search::SearchOptions options;
    std::vector<std::string> broken_hosts;   ///< they got no ranks, because their GPUs are unusable
    std::vector<std::string> suspect_hosts;  ///< not good, because of a finding from outside the search
    std::map<std::string, std::vector<PortChange>> port_changes;  ///< by host
    std::map<int, RankTransport> transports;  ///< by rank, of those that have connected to another host
};

/// The part of a record that the search has produced so far: findings, notes, host statuses and transport.
RunRecord search_summary(const search::Search& search, const HostEvidence& evidence, bool is_over);

/// Replaces `earlier` with `latest` in `record`. Both come from `search_summary`.
void replace_search_summary(RunRecord& record, const RunRecord& earlier, const RunRecord& latest);

/// Slurm's names for the hosts, where they differ.
std::vector<Fact> node_name_facts(const std::vector<HostIdentity>& identities);
std::map<std::string, std::string> node_names_in(const RunRecord& record);

/// Adds Slurm's node names to the host statuses. `last_findings` are those that ended the job early, and a host that
/// they report as hung is bad.
void finalize_host_statuses(RunRecord& record, const std::vector<Finding>& last_findings);

}  // namespace rollcall::fabric
