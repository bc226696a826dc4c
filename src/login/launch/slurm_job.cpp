#include "login/launch/slurm_job.hpp"

#include <fmt/format.h>
#include <poll.h>

#include <sstream>
#include <system_error>

#include "core/errors.hpp"
#include "core/host_list.hpp"
#include "core/stopwatch.hpp"
#include "core/text.hpp"

namespace rollcall {
namespace {

/// In `gpu:2(IDX:0,3)`, or `nic:1,gpu:a100:2(IDX:0-1),gpu:h100:4(IDX:2-5)`.
int gpus_in_gres(const std::string& gres) {
    int gpus = 0;
    for (std::string item : split_text(gres, ',')) {
        item = item.substr(0, item.find('('));
        if (item.starts_with("gpu:")) gpus += to_number<std::uint16_t>(item.substr(item.rfind(':') + 1)).value_or(0);
    }
    return gpus;
}

}  // namespace

SlurmAllocation::SlurmAllocation(Argv salloc) {
    salloc.insert(salloc.end(), {"sh", "-c", R"(echo "$SLURM_JOB_ID"; exec sleep infinity)"});
    try {
        salloc_.emplace(salloc, ChildSetup{.out = output_.write_end(), .orphan_signal = SIGHUP});
    } catch (const std::system_error& error) {
        throw Failure(fmt::format("cannot run salloc ({}). Choose another --launcher.", error.code().message()));
    }
    output_.close_write_end();
    while (id_.empty() && output_.read_end() >= 0) {
        poll(nullptr, 0, 20);
        output_.read_lines([&](std::string_view line) {
            if (to_number<unsigned>(trim(line))) id_ = trim(line);
        });
    }
    if (id_.empty()) throw Failure("Slurm did not allocate the hosts; its reason is printed above. Check sinfo.");
}

SlurmAllocation::~SlurmAllocation() {
    if (!salloc_) return;
    salloc_->signal(SIGHUP);
    for (const Stopwatch waiting; !salloc_->exit_code() && waiting.elapsed_s() < 10;) poll(nullptr, 0, 20);
}

std::map<std::string, int> read_job_gpus(const std::string& description) {
    std::map<std::string, int> gpus;
    std::istringstream argv(description);
    std::string nodes;
    for (std::string word; argv >> word;) {
        if (word.starts_with("Nodes=")) nodes = word.substr(6);
        const int count = word.starts_with("GRES=") ? gpus_in_gres(word.substr(5)) : 0;
        if (count == 0) continue;
        for (const std::string& host : expand_host_list(nodes)) gpus[host] = count;
    }
    return gpus;
}

std::map<std::string, int> query_job_gpus(const std::string& job, std::chrono::steady_clock::time_point deadline) {
    if (!to_number<unsigned>(job)) return {};
    std::map<std::string, int> gpus;
    const auto take = [&](std::size_t, const ChildOutcome& answer) { gpus = read_job_gpus(answer.out); };
    run_children({{"scontrol", "-d", "show", "job", job}}, std::chrono::seconds(30), take, "/dev/null", deadline);
    return gpus;
}

}  // namespace rollcall
