#include "programs/burn/telemetry/findings.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <optional>

#include "core/burn_work.hpp"
#include "core/clock_reasons.hpp"
#include "core/gpu_faults.hpp"
#include "core/rank_parts.hpp"
#include "core/text.hpp"
#include "core/vendor.hpp"
#include "programs/burn/telemetry/gpu_history.hpp"
#include "programs/burn/telemetry/samples.hpp"

namespace rollcall::burn {
namespace {

constexpr std::size_t max_gpus_of_a_note = 4;

/// `in the compute phase (bf16 products), 12.4 s into the load`.
std::string describe_moment(const TelemetryEvent& event) {
    const auto& [period, phase, work] = event.activity;
    if (phase.empty()) return "while the load was being set up";
    std::string detail;
    if (!work.empty()) {
        const bool is_named = phase == BurnRow::compute || phase == BurnRow::memory;
        detail = fmt::format(" ({})", is_named ? name_work({.phase = phase, .work = work}) : work);
    }
    return fmt::format("in the {} phase{}, {:.1f} s into the load", phase, detail, event.time_s);
}

/// `what` follows the name of the GPU.
Finding event_finding(Verdict kind, const TelemetryEvent& event, const RankParts& gpus, std::string_view what,
                      std::string_view advice, Diagnosis diagnosis) {
    const std::string evidence = event.detail.empty() ? "" : fmt::format(" {}.", event.detail);
    return gpus.blame(
        kind, event.rank,
        fmt::format("{} {} {}. {}{}", gpus.name(event.rank), what, describe_moment(event), advice, evidence),
        std::move(diagnosis));
}

std::optional<Finding> error_finding(const TelemetryEvent& event, const RankParts& gpus) {
    const auto error = [&](std::string_view what, std::string_view advice, Diagnosis diagnosis) {
        return event_finding(Verdict::error, event, gpus, what, advice, std::move(diagnosis));
    };
    const std::string reset = fmt::format("Drain the host, and reset the GPU ({})", gpu_vendor.reset_command);
    switch (event.kind) {
        case TelemetryEvent::too_hot:
            return error("became too hot",
                         "The load on it was stopped. Drain the host, and check its fans or coolant, the airflow and "
                         "the GPU's heat sink.",
                         part_fault("became too hot", "check the cooling"));
        case TelemetryEvent::uncorrected_error:
            return error("had a new uncorrected ECC error", reset + ". Replace it if the errors return.",
                         uncorrected_ecc_errors());
        case TelemetryEvent::remap_failure:
            return error("could not remap a bad row of its memory", "Drain the host, and have the GPU replaced.",
                         failed_row_remap());
        case TelemetryEvent::gpu_lost:
            return error(
                "stopped responding",
                fmt::format("{} or restart the host. Look for {} errors in dmesg.", reset, gpu_vendor.error_log_tag),
                part_fault("lost, or needs a reset", reset_step));
        default: return std::nullopt;
    }
}

Finding slowdown_finding(const TelemetryEvent& event, const RankParts& gpus) {
    if (event.kind == TelemetryEvent::lasting_power_brake) {
        return event_finding(Verdict::slow, event, gpus, "was slowed down by the power brake",
                             "Check the host's power supplies and cables.", power_brake());
    }
    return event_finding(Verdict::slow, event, gpus, "was in hardware thermal slowdown",
                         "Check the host's fans or coolant, the airflow and the GPU's heat sink.", thermal_slowdown());
}

std::string list_gpus(const std::vector<int>& ranks, const RankParts& gpus) {
    std::vector<std::string> names(ranks.size());
    std::ranges::transform(ranks, names.begin(), [&](int rank) { return gpus.name(rank); });
    return list_of(names, max_gpus_of_a_note);
}

/// Adds what could not be watched. GPUs with the same problem share one message.
void judge_coverage(const std::vector<TelemetryEvent>& events, const RankParts& gpus, TelemetryJudgement& judgement) {
    std::map<std::pair<int, std::string>, std::vector<int>> ranks_with;
    for (const TelemetryEvent& event : events) ranks_with[{event.kind, event.detail}].push_back(event.rank);
    for (const auto& [problem, ranks] : ranks_with) {
        const auto& [kind, detail] = problem;
        const std::string names = list_gpus(ranks, gpus);
        if (kind == TelemetryEvent::unreadable) {
            judgement.findings.push_back(
                {.kind = Verdict::incomplete,
                 .text = fmt::format(
                     "the temperature and the ECC errors of {} were not watched for the whole run, because {}. "
                     "Check that {} works there, and run the test again.",
                     names, detail, gpu_vendor.tool),
                 .diagnosis = unknown_cause("the GPUs' sensors could not be read",
                                            fmt::format("check that {} works", gpu_vendor.tool))});
        } else if (kind == TelemetryEvent::interrupted) {
            judgement.notes.push_back(fmt::format("the temperature of {} was unknown for more than {:g} s of the load.",
                                                  names, GpuHistory::longest_gap_s));
        } else if (kind == TelemetryEvent::no_temperature_limit) {
            judgement.notes.push_back(
                fmt::format("{} gives no temperature or no shutdown limit for {}, so overheating would not have "
                            "stopped the load there.",
                            gpu_vendor.management_library, names));
        } else if (kind == TelemetryEvent::no_error_counts) {
            judgement.notes.push_back(
                fmt::format("the ECC errors of {} are unknown, because ECC is off or {} does not count them there.",
                            names, gpu_vendor.management_library));
        }
    }
}

/// Lists the GPUs on which a count rose, the largest rise first.
void note_rises(const std::vector<TelemetrySample>& samples, auto count, std::string_view what, std::string_view advice,
                const RankParts& gpus, std::vector<std::string>& notes) {
    struct Rise {
        std::int64_t last = -1;
        std::int64_t total = 0;
    };
    std::map<int, Rise> by_rank;
    for (const TelemetrySample& sample : samples) {
        if (sample.*count < 0) continue;
        Rise& rise = by_rank[sample.rank];
        if (rise.last >= 0) rise.total += std::max<std::int64_t>(sample.*count - rise.last, 0);
        rise.last = sample.*count;
    }
    std::multimap<std::int64_t, int, std::greater<>> ranks;
    for (const auto& [rank, rise] : by_rank) {
        if (rise.total > 0) ranks.emplace(rise.total, rank);
    }
    std::vector<std::string> names;
    std::set<std::string> listed;
    for (const auto& [total, rank] : ranks) {
        const std::string name = gpus.name(rank);
        if (listed.insert(name).second) names.push_back(fmt::format("{} (by {})", name, total));
    }
    if (!names.empty())
        notes.push_back(
            fmt::format("the count of {} rose on {}. {}", what, list_of(names, max_gpus_of_a_note), advice));
}

void note_counts(const std::vector<TelemetrySample>& samples, const RankParts& gpus, std::vector<std::string>& notes) {
    note_rises(samples, &TelemetrySample::corrected_errors, "corrected ECC errors",
               "They do not change the data, and alone are no reason to drain a host.", gpus, notes);
    note_rises(samples, &TelemetrySample::remapped_rows, "remapped rows",
               fmt::format("Reset the GPU ({}) so that the remapping takes effect.", gpu_vendor.reset_command), gpus,
               notes);
    note_rises(samples, &TelemetrySample::pcie_replays, "PCIe replays",
               "The data was sent again. If the count rises in every run, reseat the GPU or its baseboard.", gpus,
               notes);
    note_rises(samples, &TelemetrySample::nvlink_errors, "NVLink errors",
               "The fault may be at either end of a link. If the count rises in every run, run fabric_test.", gpus,
               notes);
}

/// `ranks_with_findings` are left out.
void note_slowdowns(const std::vector<TelemetrySample>& samples, const std::set<int>& ranks_with_findings,
                    const RankParts& gpus, std::vector<std::string>& notes) {
    // The general hardware slowdown is left out, because a GPU also reports it while its clock changes.
    for (const ClockReason reason : {clocks_hardware_thermal, clocks_power_brake, clocks_driver_thermal}) {
        std::set<int> ranks;
        for (const TelemetrySample& sample : samples) {
            if (sample.clock_reasons > 0 && (sample.clock_reasons & reason) != 0 &&
                !ranks_with_findings.contains(sample.rank))
                ranks.insert(sample.rank);
        }
        if (ranks.empty()) continue;
        notes.push_back(fmt::format("{} lowered the clocks of {} during the run. Check the {}.",
                                    name_clock_reasons(reason).front(), list_gpus({ranks.begin(), ranks.end()}, gpus),
                                    reason == clocks_power_brake ? "power supplies and cables" : "cooling"));
    }
}

}  // namespace

std::vector<Finding> TelemetryJudge::add(const std::vector<TelemetryUpdate>& updates, RunRecord& record) {
    const std::size_t first_new = events_.size();
    std::map<int, const Rank*> ranks;
    for (const TelemetryUpdate& update : updates) {
        record.telemetry.insert(record.telemetry.end(), update.samples.begin(), update.samples.end());
        if (!update.events.empty() && ranks.empty()) {
            for (const Rank& rank : record.ranks) ranks[rank.rank] = &rank;
        }
        for (const TelemetryEvent& event : update.events) {
            const Rank& rank = *ranks.at(event.rank);
            if (known_.emplace(rank.host, rank.uuid, event.kind).second) events_.push_back(event);
        }
    }
    thin_samples(record.telemetry, max_samples_per_rank(record.ranks.size()));
    if (first_new == events_.size()) return {};

    const RankParts gpus(record.ranks, record.parts);
    std::vector<Finding> findings;
    for (std::size_t nth = first_new; nth < events_.size(); ++nth) {
        if (auto finding = error_finding(events_[nth], gpus)) findings.push_back(std::move(*finding));
    }
    return findings;
}

TelemetryJudgement TelemetryJudge::finish(const RunRecord& record) const {
    const RankParts gpus(record.ranks, record.parts);
    TelemetryJudgement judgement;
    std::set<int> ranks_with_findings;
    for (const Finding& finding : record.findings) {
        if (finding.kind != Verdict::incomplete) ranks_with_findings.insert(finding.rank);
    }
    // When all GPUs of a job are slowed down alike, none is slower than its peers.
    for (const TelemetryEvent& event : events_) {
        const bool is_slowdown =
            event.kind == TelemetryEvent::lasting_thermal_slowdown || event.kind == TelemetryEvent::lasting_power_brake;
        if (is_slowdown && ranks_with_findings.insert(event.rank).second)
            judgement.findings.push_back(slowdown_finding(event, gpus));
    }
    judge_coverage(events_, gpus, judgement);
    note_slowdowns(record.telemetry, ranks_with_findings, gpus, judgement.notes);
    note_counts(record.telemetry, gpus, judgement.notes);
    return judgement;
}

}  // namespace rollcall::burn
