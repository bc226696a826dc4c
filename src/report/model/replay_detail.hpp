#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/records.hpp"

// The times of a run of `replay_test`, over all of its periods. The names in `fields` are keys of the JSON report.

namespace rollcall::reports {

/// What a report keeps of every replay.
struct ReplaySummary {
    std::string workload;
    std::string digest;
    std::string layout;
    std::string load;
    ReplayRow step;  ///< it has no steps if none was timed

    static void fields(auto& self, auto&& visit) {
        visit("workload", self.workload);
        visit("digest", self.digest);
        visit("layout", self.layout);
        visit("load", self.load);
        visit("step", self.step);
    }
};

/// One group's time for one kind of call.
struct ReplayGroup {
    std::string members;
    std::int32_t first_rank = 0;
    double time_us = 0;
    bool is_slow = false;  ///< a finding names it for this kind of call

    static void fields(auto& self, auto&& visit) {
        visit("members", self.members);
        visit("time_us", self.time_us);
        visit("is_slow", self.is_slow);
    }
};

struct ReplayKind {
    ReplayRow all;                    ///< the row for all groups
    std::vector<ReplayGroup> groups;  ///< the slowest first

    bool has_slow_group() const;

    static void fields(auto& self, auto&& visit) {
        visit("all", self.all);
        visit("groups", self.groups);
    }
};

struct ReplayDetail {
    ReplaySummary summary;
    std::vector<ReplayRow> periods;  ///< the step of each
    std::vector<ReplayKind> kinds;   ///< the largest share first

    static void fields(auto& self, auto&& visit) {
        ReplaySummary::fields(self.summary, visit);
        visit("periods", self.periods);
        visit("kinds", self.kinds);
    }
};

/// Both are empty for a run without replay rows.
std::optional<ReplaySummary> replay_summary_of(const RunRecord& record);
std::optional<ReplayDetail> replay_detail_of(const RunRecord& record);

/// At most `max_count` kinds, in their order. Those with wrong data or a slow group are the last to be left out.
std::vector<const ReplayKind*> kinds_to_show(const ReplayDetail& detail, std::size_t max_count);
/// Sentences that say why the shares of `shown` do not add up to the whole step.
std::vector<std::string> remarks_on_shares(const ReplayDetail& detail, const std::vector<const ReplayKind*>& shown);

/// `0-7`, or `0,8,...,504` for a long list.
std::string short_members_text(const std::string& members, int job_ranks);

}  // namespace rollcall::reports
