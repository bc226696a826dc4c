#pragma once

#include <fmt/chrono.h>

#include <algorithm>
#include <ctime>

#include "core/bytes.hpp"
#include "core/records.hpp"

namespace rollcall::testing {

/// A synthetic allreduce sweep: 8 B to 1 GiB in both placements, on hosts of 8 GPUs, `nth` hours into 2026.
inline RunRecord made_up_run(int ranks, int nth = 0) {
    const std::tm started = fmt::gmtime(std::time_t{1'767'225'600} + std::time_t{3'600} * nth);
    RunRecord record{.run = {.run_id = fmt::format("{:%Y%m%d-%H%M%S}-{:08x}", started, nth),
                             .test = "allreduce",
                             .backend = "nccl",
                             .ranks = ranks,
                             .hosts = (ranks + 7) / 8,
                             .started = fmt::format("{:%Y-%m-%dT%H:%M:%S}Z", started),
                             .verdict = Verdict::pass,
                             .command = "allreduce_test"},
                     .facts = {{"", "nccl_version", "2.28.9"}, {"", "transport.network", "IB"}}};
    for (int rank = 0; rank < ranks; ++rank) {
        const std::string host = fmt::format("node{:03}", rank / 8 + 1);
        record.ranks.push_back({rank, host, rank % 8, fmt::format("GPU-{:032x}", rank),
                                fmt::format("0000:{:02x}:00.0", rank % 8), "Made-up GPU", rank});
        record.facts.push_back({host, fmt::format("binding.{}", rank), rank % 8 < 4 ? "0-47" : "48-95"});
    }
    for (std::uint64_t bytes = 8; bytes <= GiB; bytes *= 2) {
        for (const bool in_place : {false, true}) {
            const double time_us = (20 + static_cast<double>(bytes) / 200e3) * (1 + nth * 37 % 101 / 2e3);
            const double algbw = static_cast<double>(bytes) / time_us / 1e3;
            Row row{bytes,   bytes / 4, "float",        "sum", -1,        in_place,
                    time_us, time_us,   1.01 * time_us, algbw, 2 * algbw, 0};
            for (int rank = 0; rank < ranks; ++rank) row.rank_times_us.push_back(time_us * (1 + rank * 61 % 97 / 1e4));
            record.rows.push_back(std::move(row));
        }
    }
    return record;
}

/// The same run as if each host's ranks had been a group.
inline RunRecord split_by_host(RunRecord record) {
    record.run.split = "host";
    for (Rank& rank : record.ranks) rank.group = rank.rank / 8;
    for (Row& row : record.rows) {
        for (int group = 0; group < record.run.hosts; ++group)
            row.groups.push_back({group, 8, row.bytes, row.root, row.time_us, row.algbw, row.busbw, 0});
    }
    return record;
}

}  // namespace rollcall::testing
