#include "report/terminal/nccl_tests_layout.hpp"

#include <fmt/chrono.h>

#include <algorithm>
#include <ctime>
#include <tuple>

#include "core/fact_keys.hpp"

namespace rollcall {

std::vector<std::span<const Row>> lines_of(std::span<const Row> rows) {
    const auto key = [](const Row& row) {
        return std::tie(row.bytes, row.count, row.dtype, row.op, row.root, row.cycle);
    };
    std::vector<std::span<const Row>> lines;
    while (!rows.empty()) {
        const bool is_pair = rows.size() > 1 && !rows[0].in_place && rows[1].in_place && key(rows[0]) == key(rows[1]);
        lines.push_back(rows.first(is_pair ? 2 : 1));
        rows = rows.subspan(lines.back().size());
    }
    return lines;
}

const Row* placement_in(std::span<const Row> line, bool in_place) {
    const auto row = std::ranges::find(line, in_place, &Row::in_place);
    return row == line.end() ? nullptr : &*row;
}

bool data_is_okay(const Run& run) { return run.verdict <= Verdict::slow; }

std::optional<bool> speed_is_okay(const RunRecord& record) {
    if (is_unfinished(record.run)) return false;
    const bool is_judged = record.run.has_limit() || std::ranges::count(record.facts, baseline_key, &Fact::key) > 0;
    return is_judged ? std::optional(record.run.verdict < Verdict::slow) : std::nullopt;
}

bool is_unfinished(const Run& run) { return run.verdict > Verdict::slow && run.verdict != Verdict::corrupt; }

int gpus_per_thread(const Run& run) { return run.ranks / std::max(run.processes, 1) / std::max(run.method.threads, 1); }

std::string short_pci(const Rank& rank) {
    return rank.pci.empty() ? "0000:00:00" : rank.pci.substr(0, rank.pci.rfind('.'));
}

std::string local_time(std::int64_t unix_time_s) {
    const std::time_t time = unix_time_s;
    std::tm fields{};
    localtime_r(&time, &fields);
    return fmt::format("{:%Y-%m-%d %H:%M:%S}", fields);
}

}  // namespace rollcall
