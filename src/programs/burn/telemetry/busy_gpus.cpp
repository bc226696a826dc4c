#include "programs/burn/telemetry/busy_gpus.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <future>

#include "core/bytes.hpp"
#include "core/diagnosis.hpp"
#include "core/rank_parts.hpp"
#include "core/text.hpp"
#include "core/vendor.hpp"
#include "system/detached_call.hpp"

namespace rollcall::burn {
namespace {

constexpr std::string_view unknown_users = "it is unknown whether another process is using it";

std::string describe_unknown_users(std::string_view problem) {
    return fmt::format("{}: {}. Check that {} works there.", unknown_users, problem, gpu_vendor.tool);
}

/// The processes of the job before this one may still be ending.
std::string wait_until_free(const Rank& rank, const std::vector<int>& job_pids) {
    constexpr double grace_s = 1;
    for (Deadline deadline(grace_s);; std::this_thread::sleep_for(std::chrono::milliseconds(200))) {
        std::string users = describe_other_users(read_gpu_use(rank.pci, rank.uuid), job_pids);
        if (users.empty() || deadline.has_expired()) return users;
    }
}

}  // namespace

std::string describe_other_users(const GpuUse& use, const std::vector<int>& job_pids) {
    if (!use.problem.empty()) return describe_unknown_users(use.problem);
    std::vector<std::string> others;
    for (const GpuUse::Process& process : use.processes) {
        if (std::ranges::count(job_pids, process.pid) > 0) continue;
        const std::string size = process.bytes ? fmt::format(" ({})", format_bytes(*process.bytes)) : "";
        others.push_back(fmt::format("process {}{}", process.pid, size));
    }
    if (!others.empty()) {
        return fmt::format("another process is using it. End that process or wait for it. {} lists {}.",
                           gpu_vendor.management_library, list_of(others, 3));
    }
    // A process needs about this much to open a data-centre GPU, and an idle GPU has a few MiB in use.
    constexpr std::uint64_t smallest_process_bytes = 256 * MiB;
    const std::uint64_t tenth = use.total_bytes / 10;
    if (use.unlisted_bytes <= (use.includes_reserved ? tenth : std::min(tenth, smallest_process_bytes))) return "";
    return fmt::format(
        "another process seems to be using it: {} of its memory is in use, but no process is listed. It may be in "
        "another container or drive a display, so run {} on the host itself. If that shows none either, reset the GPU.",
        format_bytes(use.unlisted_bytes), gpu_vendor.tool);
}

std::vector<std::string> find_other_users(const std::vector<Rank>& job_ranks, int process) {
    std::vector<std::future<std::string>> answers;
    for (const Rank& rank : job_ranks) {
        if (rank.process != process) continue;
        std::vector<int> pids;
        for (const Rank& other : job_ranks) {
            if (other.host == rank.host) pids.push_back(other.pid);
        }
        // All GPUs are asked at once, so that their waits do not add up.
        answers.push_back(std::async(std::launch::async, [rank, pids]() -> std::string {
            if (rank.device < 0) return "";
            return call_within(other_users_wait_limit_s, [rank, pids] { return wait_until_free(rank, pids); })
                .value_or(describe_unknown_users(fmt::format("{} did not answer within {:g} s",
                                                             gpu_vendor.management_library, other_users_wait_limit_s)));
        }));
    }
    std::vector<std::string> users(answers.size());
    std::ranges::transform(answers, users.begin(), [](std::future<std::string>& answer) { return answer.get(); });
    return users;
}

Finding busy_gpu_finding(const RunRecord& record, int rank, const std::string& other_users) {
    const auto own = std::ranges::find(record.ranks, rank, &Rank::rank);
    return {.kind = Verdict::incomplete,
            .rank = rank,
            .host = own == record.ranks.end() ? "" : own->host,
            .text = fmt::format("{} was not tested, because {}", RankParts(record.ranks, record.parts).name(rank),
                                other_users),
            .diagnosis = other_users.starts_with(unknown_users)
                             ? unknown_cause("cannot tell whether the GPU is free",
                                             fmt::format("check that {} works", gpu_vendor.tool))
                             : busy_gpu()};
}

}  // namespace rollcall::burn
