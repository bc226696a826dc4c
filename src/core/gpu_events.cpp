#include "core/gpu_events.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <tuple>
#include <utility>

#include "core/fact_keys.hpp"
#include "core/gpu_faults.hpp"
#include "core/text.hpp"
#include "core/vendor.hpp"

namespace rollcall {
namespace {

constexpr std::size_t max_gpus_of_an_event = 4;

/// The GPUs' names, by host and UUID.
using GpuNames = std::map<std::pair<std::string_view, std::string_view>, std::string_view>;

GpuNames gpu_names_in(const std::vector<Part>& parts) {
    GpuNames names;
    for (const Part& part : parts) {
        if (part.kind == Part::gpu_kind) names[{part.host, part.uuid}] = part.name;
    }
    return names;
}

std::string gpu_of(const GpuEvent& event, const GpuNames& names) {
    const auto found = names.find({event.host, event.uuid});
    return fmt::format("{} on {}", found == names.end() ? "a GPU" : found->second, event.host);
}

std::string error_and_meaning(const GpuEvent& event) {
    return fmt::format("{} ({})", name_gpu_error(event.code), event.meaning);
}

std::string report_of(const std::string& gpus, const GpuEvent& event) {
    return fmt::format("{} reported {}", gpus, error_and_meaning(event));
}

Finding hardware_finding(const GpuEvent& event, const GpuNames& names) {
    Finding finding{Verdict::error, -1, event.host,
                    fmt::format("{} during the run. Drain the host, and reset the GPU ({}) or restart the host. If the "
                                "error returns, contact the vendor.",
                                report_of(gpu_of(event, names), event), gpu_vendor.reset_command)};
    finding.blame(event.host, event.uuid);
    finding.diagnosis = with_figure(part_fault(error_and_meaning(event), reset_step), static_cast<double>(event.count),
                                    gpu_errors_unit);
    finding.diagnosis.unix_time_s = event.unix_time_s;
    return finding;
}

/// `events` have the same code.
void judge_without_blame(const std::vector<const GpuEvent*>& events, const GpuNames& names, RunRecord& record) {
    std::vector<std::string> gpus;
    gpus.reserve(events.size());
    for (const GpuEvent* event : events) gpus.push_back(gpu_of(*event, names));
    const GpuEvent& first = *events.front();
    const std::string report = report_of(list_of(gpus, max_gpus_of_an_event), first) + " during the run.";
    const std::string advice = fmt::format("Read the {} lines in dmesg", gpu_vendor.error_log_tag);
    if (first.cause == gpu_link_cause) {
        record.findings.push_back(
            {Verdict::error, -1, "",
             fmt::format("{} {}, and run {}. The fault may be at either end of the link, so no GPU is blamed.", report,
                         advice, gpu_vendor.links_command)});
        record.findings.back().diagnosis = unknown_cause(error_and_meaning(first), "check both ends of the link");
        record.findings.back().diagnosis.unix_time_s = first.unix_time_s;
        return;
    }
    const char* const reason = first.cause == GpuEvent::application ? "Software usually causes this error"
                                                                    : "This alone does not show a faulty GPU";
    record.facts.push_back(
        {"", closing_note_key, fmt::format("{} {}, so no GPU is blamed. {} for the details.", report, reason, advice)});
}

}  // namespace

bool merge_gpu_event(std::vector<GpuEvent>& events, const GpuEvent& event) {
    const auto key = [](const GpuEvent& each) { return std::tie(each.host, each.uuid, each.code); };
    const auto place = std::ranges::lower_bound(events, key(event), {}, key);
    if (place == events.end() || key(*place) != key(event)) {
        events.insert(place, event);
        return true;
    }
    place->count = std::max(place->count, event.count);
    place->unix_time_s = std::min(place->unix_time_s, event.unix_time_s);
    return false;
}

std::string name_gpu_error(int code) { return fmt::format("{} {}", gpu_vendor.error_log_tag, code); }

std::string describe_gpu_event(const GpuEvent& event, const std::vector<Part>& parts) {
    std::vector<Part> same;
    std::ranges::copy_if(parts, std::back_inserter(same), [&](const Part& part) { return part.uuid == event.uuid; });
    return report_of(gpu_of(event, gpu_names_in(same)), event);
}

void judge_gpu_events(RunRecord& record) {
    if (record.gpu_events.empty()) return;
    const GpuNames names = gpu_names_in(record.parts);
    std::map<int, std::vector<const GpuEvent*>> others;
    std::vector<Finding> faulty_gpus;
    for (const GpuEvent& event : record.gpu_events) {
        if (event.cause == GpuEvent::hardware) {
            faulty_gpus.push_back(hardware_finding(event, names));
        } else {
            others[event.code].push_back(&event);
        }
    }
    // The finding of a hang may say that it cannot name a rank, so the GPU that explains the hang comes before it.
    const auto hang = std::ranges::find(record.findings, Verdict::hung, &Finding::kind);
    if (hang != record.findings.end()) {
        for (Finding& finding : faulty_gpus) finding.text += " This error is the likely cause of the hang.";
    }
    record.findings.insert(hang, faulty_gpus.begin(), faulty_gpus.end());
    for (const auto& [code, events] : others) judge_without_blame(events, names, record);
}

void GpuEventQueue::add(const GpuEvent& event) {
    const std::lock_guard lock(mutex_);
    events_.push_back(event);
}

std::vector<GpuEvent> GpuEventQueue::take_all() {
    const std::lock_guard lock(mutex_);
    return std::exchange(events_, {});
}

}  // namespace rollcall
