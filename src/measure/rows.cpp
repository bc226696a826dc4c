#include "measure/rows.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <ctime>
#include <numeric>

#include "core/algorithm_names.hpp"

namespace rollcall {
namespace {

double choose_time(const std::vector<double>& times, Average average) {
    const auto [min, max] = std::ranges::minmax(times);
    const double mean = std::accumulate(times.begin(), times.end(), 0.0) / static_cast<double>(times.size());
    const double choices[] = {times.front(), std::clamp(mean, min, max), min, max};
    return choices[static_cast<int>(average)];
}

double gigabytes_a_second(double bytes, double time_us) { return time_us > 0 ? bytes / time_us / 1e3 : 0; }

GroupRow make_group_row(const Call& call, const Group& group, const std::vector<Sample>& samples,
                        const MeasureOptions& options) {
    std::vector<double> times;
    std::int64_t wrong = options.verifies() ? 0 : Row::unchecked;
    for (const int rank : group.ranks) {
        times.push_back(samples[rank].time_us);
        wrong += samples[rank].wrong();
    }
    const Row row = make_row(call, std::move(times), options.average);
    return {group.number, call.ranks, row.bytes, row.root, row.time_us, row.algbw, row.busbw, wrong};
}

}  // namespace

Row make_row(const Call& call, std::vector<double> rank_times_us, Average average) {
    const Collective& collective = *call.collective;
    const auto [min, max] = std::ranges::minmax(rank_times_us);
    const double time_us = choose_time(rank_times_us, average);
    const std::uint64_t bytes = bytes_of(call);
    const double algbw = gigabytes_a_second(static_cast<double>(bytes) * collective.alg_factor(call.ranks), time_us);
    return {.bytes = bytes,
            .count = call.count,
            .dtype = std::string(name_of(call.type)),
            .op = std::string(collective.reduces ? name_of(call.op) : collective.op_label),
            .root = call.root,
            .in_place = call.in_place,
            .time_us = time_us,
            .time_min_us = min,
            .time_max_us = max,
            .algbw = algbw,
            .busbw = algbw * collective.bus_factor(call.ranks),
            .rank_times_us = std::move(rank_times_us)};
}

Row make_row(const Plan& plan, const Point& point, bool in_place, const std::vector<Group>& groups,
             const std::vector<Sample>& samples, const MeasureOptions& options) {
    std::vector<double> times;
    std::vector<double> cpu_times;
    for (const Sample& sample : samples) {
        times.push_back(sample.time_us);
        cpu_times.push_back(sample.cpu_time_us);
    }
    Row row = make_row(plan.call(point, in_place), std::move(times), options.average);
    row.staged = in_place && plan.collective->stages_in_place && plan.times_staging;
    row.cycle = point.cycle;
    row.cpu_time_us = choose_time(cpu_times, options.average);
    row.unix_time_s = std::time(nullptr);
    if (options.verifies()) row.wrong = 0;
    row.choice = samples.front().choice;
    for (const Sample& sample : samples) {
        row.choice = common_choice(row.choice, sample.choice);
        row.wrong += sample.wrong();
        std::ranges::copy(sample.iteration_times_us, std::back_inserter(row.iteration_times_us));
    }
    if (groups.size() == 1) return row;
    for (const Group& group : groups) {
        const Call call = plan.call(point, in_place, static_cast<int>(group.ranks.size()));
        row.groups.push_back(make_group_row(call, group, samples, options));
    }
    return row;
}

std::string format_traffic(const Call& call, double time_us) {
    const Traffic& traffic = *call.traffic;
    const std::uint64_t total = chunk_per_rank(call) * bytes_of(call.type);
    std::string text = fmt::format(
        "# NCCL_TESTS_ALLTOALLV_PRINT_SUMMARY: {} time_usec={:.2f}\n",
        traffic.matrix.empty()
            ? fmt::format("mode=generated nranks={} total_bytes={} spread={:.3f}", call.ranks, total, traffic.spread)
            : fmt::format("mode=matrix nranks={} matrix_dim={} scale={:.3f}", call.ranks, traffic.matrix.size(),
                          traffic.scale),
        time_us);
    std::uint64_t sent = 0;
    std::uint64_t received = 0;
    for (int rank = 0; rank < call.ranks; ++rank) {
        // Without a matrix the traffic depends only on the distance between ranks, so all ranks have rank 0's totals.
        if (rank == 0 || !traffic.matrix.empty()) {
            sent = received = 0;
            for (int peer = 0; peer < call.ranks; ++peer) {
                sent += traffic.bytes(rank, peer, call.ranks, total);
                received += traffic.bytes(peer, rank, call.ranks, total);
            }
        }
        const double algbw = gigabytes_a_second(static_cast<double>(std::max(sent, received)), time_us);
        text += fmt::format("#   rank={} send_bytes={} recv_bytes={} alg_bw={:.2f} bus_bw={:.2f}\n", rank, sent,
                            received, algbw, algbw * call.collective->bus_factor(call.ranks));
    }
    return text;
}

}  // namespace rollcall
