#include "runner/communicator_set.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>

#include "backends/mpi/mpi_backend.hpp"
#include "control/exchange.hpp"
#include "core/diagnosis.hpp"
#include "core/set_variable.hpp"
#include "ranks/affinity.hpp"
#include "ranks/nccl_settings.hpp"
#include "vendors/gpu_runtime.hpp"

namespace rollcall {

ProcessCommunicator* CommunicatorSet::open(const std::vector<Rank>& grouped, const Method& method) {
    const bool is_open = open_with(method, [&] {
        if (context_.rank_map.backend == BackendKind::nccl) override_settings(grouped, method);
        if (!backend_) backend_ = make_backend(context_.own_ranks, method);
        add_communicator(grouped, method);
    });
    return is_open ? communicators_.back().get() : nullptr;
}

bool CommunicatorSet::open_devices(const std::vector<Rank>& own_ranks, const Method& method) {
    return open_with(method, [&] {
        if (!own_ranks.empty()) backend_ = make_backend(own_ranks, method);
    });
}

// The processes compare results before any of them connects, or one that failed would leave the rest waiting in NCCL.
bool CommunicatorSet::open_with(const Method& method, const std::function<void()>& step) {
    context_.progress.enter("opening the GPUs");
    const Rank& first = context_.own_ranks.front();
    std::vector<Fact> bindings;
    std::vector<Finding> failures;
    try {
        if (!team_) bindings = start_threads(method);
        step();
    } catch (const Failure& failure) {
        const Rank& rank = context_.ranks()[std::max(failure.rank(), first.rank)];
        // A failure of the whole process is not the fault of its first GPU.
        const bool is_of_one_rank = failure.rank() >= 0 || context_.own_ranks.size() == 1;
        const std::string who =
            is_of_one_rank ? describe(rank) : fmt::format("process {} on {}", rank.process, rank.host);
        failures.push_back({.rank = is_of_one_rank ? rank.rank : -1,
                            .host = rank.host,
                            .text = fmt::format("{}: {}", who, failure.what())});
    }

    context_.progress.enter("waiting for all processes to open their GPUs");
    bindings = gather_joined(context_.control, bindings);
    failures = gather_joined(context_.control, failures);
    for (Finding& finding : failures)
        finding.diagnosis = diagnose_failure(finding.text, failures.size() == 1 && context_.control.processes() > 1);
    context_.recorder.add_facts(bindings);
    context_.recorder.add({}, failures);
    context_.share_record();
    return broadcast(context_.control, failures.empty());
}

/// Returns how the threads were bound. Thread 0 is bound near all the process's GPUs, because it may open them all.
std::vector<Fact> CommunicatorSet::start_threads(const Method& method) {
    const bool uses_gpus = context_.rank_map.backend == BackendKind::nccl;
    const auto bind = [&](const std::vector<Rank>& near, const std::string& suffix) -> Fact {
        return {near.front().host, fmt::format("binding.{}{}", context_.control.process(), suffix),
                context_.options.binds ? bind_near_gpus(near) : "none"};
    };
    // Launching the graphs of several GPUs from one thread can deadlock.
    const int threads = method.graph_launches > 0 ? static_cast<int>(context_.own_ranks.size()) : method.threads;
    std::vector<Fact> bindings(uses_gpus ? threads : 0);
    if (uses_gpus) bindings[0] = bind(context_.own_ranks, "");
    team_.emplace(context_.control, threads, [this](const Failure& failure) {
        context_.progress
            .stop_counting();  // the iteration count belongs to thread 0, which may not be the one that failed
        context_.watchdog.fail(failure);
    });
    team_->run([&](int thread) {
        const std::ptrdiff_t each = std::ssize(context_.own_ranks) / threads;
        const auto first = context_.own_ranks.begin() + thread * each;
        if (thread > 0) bindings[thread] = bind({first, first + each}, fmt::format(".{}", thread));
    });
    return bindings;
}

void CommunicatorSet::override_settings(const std::vector<Rank>& grouped, const Method& method) {
    const bool has_several_groups = std::ranges::count(grouped, grouped[0].group, &Rank::group) < std::ssize(grouped);
    const Environment settings = all_nccl_settings(current_environment());
    std::vector<EnvOverride> changes = required_overrides(settings, method.cta_policy, has_several_groups);
    std::ranges::move(shared_gpu_overrides(settings, most_own_ranks_on_a_gpu(grouped)), std::back_inserter(changes));
    for (const auto& [name, value, note] : changes) {
        if (value) {
            set_variable(name, *value);
        } else {
            unsetenv(name.c_str());
        }
        context_.recorder.add({note}, {});
    }
}

std::unique_ptr<Backend> CommunicatorSet::make_backend(const std::vector<Rank>& own_ranks, const Method& method) {
    if (context_.rank_map.backend == BackendKind::mpi) return make_mpi_backend(own_ranks.front().rank);
    if (!transport_)
        transport_.emplace(context_.control, context_.progress, context_.invocation, context_.recorder,
                           context_.ranks());
    return make_gpu_backend(context_.control, *team_,
                            {own_ranks, method, context_.shares_a_gpu(own_ranks), !transport_->is_log_asked_for()});
}

void CommunicatorSet::add_communicator(const std::vector<Rank>& grouped, const Method& method) {
    const StreamKind kind = method.null_stream ? StreamKind::null : StreamKind::non_blocking;
    std::vector<Stream*> streams;
    for (Device* const device : backend_->devices()) streams.push_back(&device->create_stream(kind));
    communicators_.push_back(
        backend_->create_communicator(comm_ranks_of(grouped, context_.control.process()), streams));
}

void CommunicatorSet::release() {
    context_.progress.enter("releasing memory");
    communicators_.clear();
    backend_.reset();
}

std::vector<Memory> CommunicatorSet::own_memory() {
    std::vector<Memory> own;
    for (const Device* const device : devices()) own.push_back(device->memory());
    return own;
}

}  // namespace rollcall
