#include "programs/burn/judge/speed.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

#include "core/burn_work.hpp"
#include "core/diagnosis.hpp"
#include "core/errors.hpp"
#include "core/fold_findings.hpp"
#include "core/text.hpp"
#include "core/vendor.hpp"
#include "programs/burn/judge/slow_gpus.hpp"

namespace rollcall::burn {
namespace {

class SpeedJudge {
public:
    SpeedJudge(const RunRecord& record, const SpeedLimits& limits)
        : record_(record),
          limits_(limits),
          parts_(record.ranks, record.parts),
          groups_(find_peer_groups(record)),
          peers_(compare_with_peers(record.burn_rows, groups_.of_rank,
                                    limits.tolerance_percent.value_or(default_peer_tolerance_percent))),
          judgement_{.notes = groups_.notes} {}

    SpeedJudgement judge() && {
        take_slow_rows();
        for (const auto& [type, limit] : limits_.min_tflops) judge_limit(type, limit);
        std::ranges::move(slow_gpu_findings(slow_, record_, parts_), std::back_inserter(judgement_.findings));
        judge_doubts();
        note_ranks_without_peers();
        return std::move(judgement_);
    }

private:
    using Exclusion = RankPeers::Exclusion;

    std::string name_ranks(const std::set<int>& ranks) const {
        if (ranks.size() == 1) return parts_.name(*ranks.begin());
        std::set<std::string> hosts;
        for (const int rank : ranks) hosts.insert(record_.ranks[rank].host);
        return describe_ranks(ranks, hosts);
    }

    static std::set<int> ranks_in(const std::vector<RowAgainstPeers>& rows) {
        std::set<int> ranks;
        for (const RowAgainstPeers& each : rows) ranks.insert(each.row->rank);
        return ranks;
    }

    void take_slow_rows() {
        std::map<std::string, std::vector<RowAgainstPeers>> copies_by_host;
        for (const RowAgainstPeers& each : peers_.slow) {
            const int rank = each.row->rank;
            const bool is_copy = work_kind_of(*each.row) == WorkKind::copies;
            (is_copy ? copies_by_host[record_.ranks[rank].host] : slow_[rank].against_peers).push_back(each);
        }
        for (const auto& [host, copies] : copies_by_host) judge_copies(host, copies);
    }

    /// When several GPUs of a host copy slowly, the cause is something that they share.
    void judge_copies(const std::string& host, const std::vector<RowAgainstPeers>& copies) {
        const std::set<int> ranks = ranks_in(copies);
        if (ranks.size() == 1) {
            std::ranges::copy(copies, std::back_inserter(slow_[*ranks.begin()].against_peers));
            return;
        }
        const std::string evidence =
            fmt::format("At worst, one of {} reached {}.", name_ranks(ranks), describe(slowest_of(copies)));
        if (groups_.of_rank[*ranks.begin()].copy_group_is_host) {
            judgement_.notes.push_back(
                fmt::format("{} of {} copy more slowly than its others. They may share a PCIe switch by design ({}), "
                            "so none is blamed. To judge them, test a like host in the same job. {}",
                            count_of(ranks.size(), "GPU"), host, gpu_vendor.topology_command, evidence));
            return;
        }
        Finding& finding = judgement_.findings.emplace_back(Finding{
            Verdict::slow, -1, host,
            fmt::format("{} is slower than like hosts in the memory phase, in the copies of {}. Check its PCIe links "
                        "with preflight_test, its memory, and that each process runs on the CPU nearest to its GPU. {}",
                        host, count_of(ranks.size(), "GPU"), evidence)});
        finding.blame(host);
        finding.diagnosis = diagnose_slow_row(slowest_of(copies));
    }

    void judge_limit(const std::string& type, double limit) {
        std::set<int> unmeasured;
        for (const Rank& rank : record_.ranks) unmeasured.insert(rank.rank);
        std::set<int> sharing;
        for (const BurnRow& row : record_.burn_rows) {
            if (row.phase != BurnRow::compute || row.work != type || !has_rate(row)) continue;
            unmeasured.erase(row.rank);
            if (row.rate >= limit) continue;
            if (groups_.of_rank[row.rank].exclusion == Exclusion::shared_gpu) {
                sharing.insert(row.rank);
            } else {
                slow_[row.rank].missed_limits.push_back({&row, limit});
            }
        }
        const auto add = [&](const std::set<int>& ranks, std::string_view reason) {
            if (ranks.empty()) return;
            judgement_.findings.push_back(
                {Verdict::incomplete, -1, "",
                 fmt::format("--min-tflops {}={} was not judged for {}, {}", type, limit, name_ranks(ranks), reason)});
        };
        add(unmeasured, "since the compute phase did not time that type there. Run that type, or remove its limit.");
        add(sharing, "since ranks that share a GPU slow each other down. Run one rank on each GPU.");
    }

    bool has_limit(const BurnRow& row) const { return row.is_product() && limits_.min_tflops.contains(row.work); }

    /// The row farthest from its peers. One that no limit settles comes first.
    const RowAgainstPeers& greatest_doubt(const std::vector<RowAgainstPeers>& rows) const {
        return *std::ranges::max_element(rows, {}, [&](const RowAgainstPeers& each) {
            return std::pair(!has_limit(*each.row), std::abs(each.shortfall()));
        });
    }

    /// INCOMPLETE is more severe than SLOW, so a doubt would hide a SLOW verdict. A limit or a baseline settles it too.
    void add_doubt(const BurnRow& row, std::string text) {
        const bool has_slow = std::ranges::count(judgement_.findings, Verdict::slow, &Finding::kind) > 0;
        if (has_slow || has_limit(row) || limits_.has_baseline) {
            judgement_.notes.push_back(std::move(text));
        } else {
            judgement_.findings.push_back(
                {.kind = Verdict::incomplete,
                 .text = std::move(text),
                 .diagnosis = unknown_cause("the GPUs' rates vary too widely to judge", "run burn_test for longer")});
        }
    }

    void judge_doubts() {
        const auto is_named = [&](const RowAgainstPeers& each) { return slow_.contains(each.row->rank); };
        std::erase_if(peers_.undecided, is_named);
        std::erase_if(peers_.within_noise, is_named);
        if (!peers_.undecided.empty()) {
            const RowAgainstPeers& worst = greatest_doubt(peers_.undecided);
            add_doubt(
                *worst.row,
                fmt::format("the rates vary too widely to tell whether {} slow. Check the cooling and the power "
                            "supply, and run for longer, or give --baseline or a higher --tolerance. The slowest, "
                            "{}, reached {}.",
                            count_with_verb(peers_.undecided), parts_.name(worst.row->rank), describe(worst)));
        } else if (!peers_.within_noise.empty()) {
            const RowAgainstPeers& worst = slowest_of(peers_.within_noise);
            judgement_.notes.push_back(
                fmt::format("{} past the tolerance but within the noise, so not blamed. The slowest, {}, reached {}.",
                            count_with_verb(peers_.within_noise), parts_.name(worst.row->rank), describe(worst)));
        }
        if (peers_.too_fast.empty()) return;
        const RowAgainstPeers& fastest = greatest_doubt(peers_.too_fast);
        add_doubt(
            *fastest.row,
            fmt::format("most GPUs may be slow, since {} much faster than the rest. Compare their clocks ({}), "
                        "or give --baseline or a higher --tolerance. The fastest, {}, reached {} {} in {}, "
                        "against a typical {} among {}.",
                        count_with_verb(peers_.too_fast), gpu_vendor.clocks_command, parts_.name(fastest.row->rank),
                        format_work_rate(fastest.row->rate), fastest.row->unit, name_work(*fastest.row),
                        format_work_rate(fastest.typical), count_of(fastest.gpus, "GPU")));
    }

    /// `one GPU is`, `3 GPUs are`.
    static std::string count_with_verb(const std::vector<RowAgainstPeers>& rows) {
        const std::size_t count = ranks_in(rows).size();
        return count == 1 ? "one GPU is" : fmt::format("{} GPUs are", count);
    }

    void note_ranks_without_peers() {
        std::map<Exclusion, std::set<int>> ranks_by_reason;
        if (!peers_.without_peers.empty()) ranks_by_reason[Exclusion::none] = peers_.without_peers;
        for (const Rank& rank : record_.ranks) {
            const Exclusion exclusion = groups_.of_rank[rank.rank].exclusion;
            if (exclusion != Exclusion::none) ranks_by_reason[exclusion].insert(rank.rank);
        }
        constexpr std::string_view reasons[] = {"no other GPU of the same model and power limit did the same work",
                                                "ranks in host memory share their CPUs with other work",
                                                "ranks that share a GPU slow each other down",
                                                "the MIG instances of a GPU share its power and clocks"};
        for (const auto& [exclusion, ranks] : ranks_by_reason) {
            const std::string_view reason = reasons[static_cast<int>(exclusion)];
            if (limits_.has_baseline || !limits_.min_tflops.empty()) {
                judgement_.notes.push_back(fmt::format("the speed of {} was judged only by {}, because {}.",
                                                       name_ranks(ranks), other_standards(), reason));
            } else {
                judgement_.notes.push_back(
                    fmt::format("the speed of {} was not judged, because {}. To judge it, give --min-tflops or "
                                "--baseline.",
                                name_ranks(ranks), reason));
            }
        }
    }

    std::string other_standards() const {
        std::vector<std::string> flags;
        if (!limits_.min_tflops.empty()) flags.emplace_back("--min-tflops");
        if (limits_.has_baseline) flags.emplace_back("--baseline");
        return list_of(flags);
    }

    const RunRecord& record_;
    const SpeedLimits& limits_;
    RankParts parts_;
    PeerGroups groups_;
    PeerComparison peers_;
    std::map<int, SlowGpu> slow_;
    SpeedJudgement judgement_;
};

}  // namespace

void add_min_tflops(std::string_view list, const std::vector<std::string>& types, SpeedLimits& limits) {
    for (const std::string& entry : split_text(list, ',')) {
        const std::vector<std::string> sides = split_text(entry, '=');
        const double limit = sides.size() == 2 ? to_number<double>(trim(sides[1])).value_or(0) : 0;
        if (!std::isfinite(limit) || limit <= 0) {
            throw UsageError(
                fmt::format("'{}' is not a type and a rate above 0. Give one such as bf16=600, in TFLOP/s.", entry));
        }
        const std::string type = to_lower(trim(sides[0]));
        if (std::ranges::count(types, type) == 0)
            throw UsageError(fmt::format("'{}' is not a type. The types are {}.", sides[0], list_of(types)));
        limits.min_tflops[type] = limit;
    }
}

SpeedJudgement judge_speed(const RunRecord& record, const SpeedLimits& limits) {
    return SpeedJudge(record, limits).judge();
}

}  // namespace rollcall::burn
