#include "programs/replay/judge/group_speed.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "core/condensed.hpp"
#include "core/diagnosis.hpp"
#include "core/fact_keys.hpp"
#include "core/host_names.hpp"
#include "core/rank_parts.hpp"
#include "core/replay_rows.hpp"
#include "core/text.hpp"
#include "judge/host_groups.hpp"
#include "judge/run_hosts.hpp"
#include "programs/replay/judge/causes.hpp"
#include "ranks/assignment.hpp"

namespace rollcall::replay {
namespace {

constexpr std::size_t max_groups_named = 4;

class FindingWriter {
public:
    explicit FindingWriter(const RunRecord& record)
        : ranks_(record.ranks), hosts_(record), parts_(record.ranks, record.parts) {}

    Finding finding_for(const Cause& cause) const {
        const SlowGroup& worst = *cause.groups.front();
        const std::string symptom = fmt::format("{:.0f}% slower in a replayed step", worst.slower_percent());
        Finding finding{.kind = Verdict::slow, .rank = cause.rank, .host = cause.host};
        if (cause.host.empty()) {
            finding.text = unknown_cause_text(cause.groups);
            finding.diagnosis = unknown_cause(symptom, "run rollcall check to find the part");
        } else {
            finding.text = known_cause_text(cause);
            finding.diagnosis = part_fault(symptom, "run rollcall check to find the part");
            // A rank's GPU, its NIC and its links all slow the same groups, so the host is the part.
            finding.blame(cause.host);
        }
        finding.text += " " + evidence_text(worst, cause.groups.size() > 1);
        finding.diagnosis = with_figure(finding.diagnosis, worst.row.time_us, "us", worst.like_us);
        return finding;
    }

private:
    std::set<std::string> hosts_of(const std::vector<const SlowGroup*>& groups) const {
        std::set<std::string> hosts;
        for (const SlowGroup* group : groups) {
            for (const int rank : group->ranks) hosts.insert(ranks_[rank].host);
        }
        return hosts;
    }

    std::string name_group(const SlowGroup& group) const {
        const std::set<std::string> hosts = hosts_of({&group});
        return fmt::format("the {} group of ranks {} on {}", group.row.group, fold_ranges(group.ranks),
                           name_hosts({hosts.begin(), hosts.end()}));
    }

    std::string name_groups(const std::vector<const SlowGroup*>& groups) const {
        std::vector<std::string> names(groups.size());
        for (std::size_t nth = 0; nth < std::min(groups.size(), max_groups_named); ++nth)
            names[nth] = name_group(*groups[nth]);
        return list_of(names, max_groups_named);
    }

    /// A check compares hosts, so it gets a few that are not suspects.
    std::string check_command(const std::set<std::string>& suspects) const {
        std::vector<std::string> nodes;
        std::size_t partners = 0;
        for (const RunHost& host : hosts_.all()) {
            if (host.ranks.empty()) continue;
            if (suspects.contains(std::string(host.name)) || partners++ < max_partner_hosts)
                nodes.emplace_back(host.node);
        }
        return shell_line({"rollcall", "check", "--hosts", slurm_host_list(nodes)});
    }

    std::string known_cause_text(const Cause& cause) const {
        const bool has_rank = cause.rank >= 0;
        std::string subject = has_rank ? parts_.name(cause.rank) : cause.host;
        if (has_rank && parts_.gpu_of(ranks_[cause.rank]) != nullptr) subject += fmt::format(" (rank {})", cause.rank);
        return fmt::format(
            "{} slows its groups down. Run `{}` to find the GPU, NIC or link at fault. It is the only {} "
            "that these slow groups share: {}.",
            subject, check_command({cause.host}), has_rank ? "rank" : "host", name_groups(cause.groups));
    }

    std::string unknown_cause_text(const std::vector<const SlowGroup*>& groups) const {
        const std::vector<int> shared = common_ranks(groups);
        const std::string hint =
            shared.size() == 1
                ? fmt::format(" These groups share only {}, but too few groups could be compared to be sure.",
                              describe(ranks_[shared.front()]))
                : "";
        return fmt::format(
            "{} {} slower than other groups that make the same calls. This run cannot tell which GPU, NIC or link is "
            "at fault. Run `{}` to find it.{}",
            name_groups(groups), groups.size() == 1 ? "is" : "are", check_command(hosts_of(groups)), hint);
    }

    static std::string evidence_text(const SlowGroup& worst, bool is_one_of_several) {
        return fmt::format("{} {} took {:.1f} us{}{}, against {:.1f} us in {}.",
                           is_one_of_several ? "At worst, each" : "Each", name_kind(worst.row), worst.row.time_us,
                           is_one_of_several ? " on ranks " + fold_ranges(worst.ranks) : "",
                           worst.periods.empty() ? "" : " " + worst.periods, worst.like_us,
                           worst.like == 1 ? "the one group that it was compared with"
                                           : fmt::format("the {} groups that it was compared with", worst.like));
    }

    const std::vector<Rank>& ranks_;
    RunHosts hosts_;
    RankParts parts_;
};

std::vector<std::string> notes_on(const LikeComparison& comparison, bool has_baseline) {
    const auto listed = [](const std::set<std::string>& names) { return list_of({names.begin(), names.end()}); };
    const char* const advice = has_baseline ? "" : " To judge it, use --baseline.";
    std::vector<std::string> notes;
    if (!comparison.only_one.empty()) {
        notes.push_back(
            fmt::format("the speed of {} was not compared, because the job has no other group of that name.{}",
                        listed(comparison.only_one), advice));
    }
    if (!comparison.unlike.empty()) {
        notes.push_back(fmt::format(
            "the speed of some groups of {} was not compared, because no other group makes the "
            "same calls on the same GPU models, over the same kind of path, and beside the same overlapping calls.{}",
            listed(comparison.unlike), advice));
    }
    if (!comparison.on_other_paths.empty()) {
        notes.push_back(
            fmt::format("groups of {} were compared only with those that span as many NVLink cliques and levels of "
                        "switches, which does not show a fault that slows all of those.{}",
                        listed(comparison.on_other_paths), advice));
    }
    if (!comparison.only_two.empty()) {
        notes.push_back(
            fmt::format("groups of {} were compared only in twos, which does not show a fault that slows both.",
                        listed(comparison.only_two)));
    }
    if (!comparison.too_few_steps.empty()) {
        notes.push_back(fmt::format("the groups of {} were not compared, because fewer than {} steps were timed.",
                                    listed(comparison.too_few_steps), min_judged_steps));
    }
    return notes;
}

/// Why the groups did not run under the same conditions. Empty if they did.
std::string why_groups_differ(const RunRecord& record) {
    const std::vector<int> sharers = count_sharers(record.ranks);
    for (const Rank& rank : record.ranks) {
        if (rank.device >= 0 && sharers[rank.rank] > 1) return "ranks share GPUs";
    }
    std::set<int> loaded;
    for (const BurnRow& row : record.burn_rows) loaded.insert(row.rank);
    return loaded.empty() || loaded.size() == record.ranks.size() ? "" : "only some ranks had the load";
}

}  // namespace

GroupJudgement judge_groups(const RunRecord& record, std::optional<double> tolerance_percent,
                            const std::vector<Surroundings>& surroundings) {
    if (record.replay_rows.empty()) return {};
    if (const std::string why = why_groups_differ(record); !why.empty())
        return {.notes = {fmt::format("the speed of the groups was not compared, because {}.", why)}};
    const double tolerance = tolerance_percent ? *tolerance_percent / 100 : default_group_tolerance(record.ranks);
    const LikeComparison comparison = compare_with_like(record.replay_rows, record.ranks, surroundings, tolerance);

    GroupJudgement judgement{.notes =
                                 notes_on(comparison, std::ranges::count(record.facts, baseline_key, &Fact::key) > 0)};
    const FindingWriter writer(record);
    for (const Cause& cause : causes_of(comparison.slow, record.ranks))
        judgement.findings.push_back(writer.finding_for(cause));
    for (const SlowGroup& group : comparison.slow) judgement.facts.push_back(slow_group_fact(group.row));
    return judgement;
}

}  // namespace rollcall::replay
