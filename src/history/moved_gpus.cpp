#include "history/moved_gpus.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <unordered_map>

#include "core/text.hpp"

namespace rollcall {
namespace {

/// The two GPUs of a GB200 board have one serial. More than that means a placeholder, or MIG instances.
constexpr std::ptrdiff_t max_gpus_with_one_serial = 2;

/// Runs of one host, one after another, that all saw the same GPUs.
struct Period {
    std::size_t host = 0;
    std::uint32_t first_run = 0;
    std::uint32_t last_run = 0;
};

struct GpuLocations {
    std::vector<Period> periods;
    bool is_unique = true;
};

/// Not `N/A`, `0000000000000`, `0123456789`, `GPU-00000000-0000-...` or the UUID of a MIG instance.
bool can_identify_gpu(std::string serial) {
    if (serial.starts_with("MIG-")) return false;
    if (serial.starts_with("GPU-")) serial.erase(0, 4);
    std::erase(serial, '-');
    return serial.find_first_of("123456789") != std::string::npos &&
           serial.find_first_not_of(serial.front()) != std::string::npos &&
           std::string_view("01234567890123456789").find(serial) == std::string_view::npos;
}

/// For each GPU that was blamed.
std::unordered_map<std::string, GpuLocations> gpu_locations_in(const HostTimelines& timelines) {
    std::unordered_map<std::string, GpuLocations> gpus;
    for (const HostTimeline& host : timelines.hosts) {
        for (const Blame& blame : host.blames) {
            for (const Blame::Gpu& gpu : blame.gpus) {
                if (can_identify_gpu(gpu.serial) && !timelines.partitioned.contains(gpu.serial))
                    gpus.try_emplace(gpu.serial);
            }
        }
    }
    for (std::size_t host = 0; host < timelines.hosts.size(); ++host) {
        std::vector<RunOfHost> runs = timelines.hosts[host].runs;
        std::erase_if(
            runs, [&](const RunOfHost& each) { return each.gpus == 0 || timelines.runs[each.run].started.empty(); });
        for (auto first = runs.begin(); first != runs.end();) {
            const auto end =
                std::find_if(first, runs.end(), [&](const RunOfHost& each) { return each.gpus != first->gpus; });
            const std::vector<std::string> serials = split_text(timelines.texts[first->gpus], ' ');
            for (const std::string& serial : serials) {
                const auto gpu = gpus.find(serial);
                if (gpu == gpus.end()) continue;
                gpu->second.periods.push_back({host, first->run, std::prev(end)->run});
                if (std::ranges::count(serials, serial) > max_gpus_with_one_serial) gpu->second.is_unique = false;
            }
            first = end;
        }
    }
    return gpus;
}

/// For each blamed GPU, its latest unbroken time in one host. A serial that was in two hosts at once is left out.
std::unordered_map<std::string, Period> present_hosts_in(const HostTimelines& timelines) {
    std::unordered_map<std::string, Period> present;
    for (auto& [serial, gpu] : gpu_locations_in(timelines)) {
        if (gpu.periods.empty()) continue;
        std::ranges::sort(gpu.periods, {}, &Period::first_run);
        Period latest = gpu.periods.front();
        for (const Period& period : gpu.periods) {
            if (period.host == latest.host) {
                latest.last_run = period.last_run;
                continue;
            }
            if (period.first_run <= latest.last_run) gpu.is_unique = false;
            latest = period;
        }
        if (gpu.is_unique) present[serial] = latest;
    }
    return present;
}

/// A UUID is unique even where a serial is not.
bool has_other_uuid(const HostTimeline& host, const Blame::Gpu& gpu) {
    const auto uuids = host.uuids_of_serial.find(gpu.serial);
    return !gpu.uuid.empty() && uuids != host.uuids_of_serial.end() && !uuids->second.contains(gpu.uuid);
}

}  // namespace

void follow_moved_gpus(const HostTimelines& timelines, std::span<HostHistory> hosts) {
    const std::unordered_map<std::string, Period> present = present_hosts_in(timelines);
    // For each host, the runs that blamed it or a GPU that it holds now.
    std::vector<std::set<std::uint32_t>> blaming_runs(hosts.size());
    for (std::size_t from = 0; from < hosts.size(); ++from) {
        std::map<std::string, std::pair<std::set<std::uint32_t>, std::string>> runs_and_symptom_of;
        for (const Blame& blame : timelines.hosts[from].blames) {
            if (blame.gpus.empty()) blaming_runs[from].insert(blame.run);
            for (const Blame::Gpu& gpu : blame.gpus) {
                const auto period = present.find(gpu.serial);
                const bool has_left = period != present.end() && period->second.host != from &&
                                      period->second.first_run > blame.run &&
                                      !has_other_uuid(timelines.hosts[period->second.host], gpu);
                blaming_runs[has_left ? period->second.host : from].insert(blame.run);
                if (!has_left) continue;
                auto& [runs, symptom] = runs_and_symptom_of[gpu.serial];
                if (runs.insert(blame.run).second) symptom = blame.symptom;
            }
        }
        for (const auto& [serial, blamed] : runs_and_symptom_of) {
            const Period& period = present.at(serial);
            const MovedGpu moved{serial,
                                 hosts[from].host,
                                 hosts[period.host].host,
                                 std::ssize(blamed.first),
                                 blamed.second,
                                 timelines.runs[period.first_run].started};
            hosts[from].gpus_left.push_back(moved);
            hosts[period.host].gpus_arrived.push_back(moved);
        }
    }
    for (std::size_t host = 0; host < hosts.size(); ++host)
        hosts[host].blamed_with_present_gpus = std::ssize(blaming_runs[host]);
}

}  // namespace rollcall
