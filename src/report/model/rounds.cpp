#include "report/model/rounds.hpp"

#include <fmt/format.h>

#include <vector>

#include "core/fabric_record.hpp"
#include "core/statistics.hpp"

namespace rollcall {

int severity_of(std::string_view outcome) {
    if (outcome == ExperimentRow::corrupt) return 3;
    if (outcome == ExperimentRow::hung) return 2;
    return outcome == ExperimentRow::failed ? 1 : 0;
}

RoundSummary summarise_round(std::span<const ExperimentRow> round) {
    RoundSummary summary{
        .round = round.front().round, .scope = round.front().scope, .pairs = static_cast<int>(round.size())};
    std::vector<double> speeds;
    const ExperimentRow* worst = nullptr;
    const auto badness = [](const ExperimentRow& each) {
        return std::pair(severity_of(each.outcome), -busbw_of(each));
    };
    for (const ExperimentRow& each : round) {
        summary.failed += each.outcome == ExperimentRow::failed ? 1 : 0;
        summary.hung += each.outcome == ExperimentRow::hung ? 1 : 0;
        summary.corrupt += each.outcome == ExperimentRow::corrupt ? 1 : 0;
        summary.not_run += each.outcome == ExperimentRow::not_run ? 1 : 0;
        if (busbw_of(each) > 0) speeds.push_back(busbw_of(each));
        if (busbw_of(each) == 0 && severity_of(each.outcome) == 0) continue;
        if (worst == nullptr || badness(each) > badness(*worst)) worst = &each;
    }
    if (worst != nullptr) {
        summary.worst_pair = fmt::format("{}/{} - {}/{}", worst->host_a, worst->rail_a, worst->host_b, worst->rail_b);
    }
    if (!speeds.empty()) {
        const Statistics statistics = statistics_of(speeds);
        summary.lowest = statistics.min;
        summary.median = statistics.p50;
        summary.highest = statistics.max;
    }
    return summary;
}

RoundCells round_titles() {
    return {"round",
            "scope",
            "pairs",
            "lowest",
            "median",
            "highest",
            "failed",
            "hung",
            "corrupt",
            "not run",
            "worst pair (host/rail)"};
}

RoundCells round_cells(const RoundSummary& summary) {
    const auto speed = [](std::optional<double> busbw) { return busbw ? format_busbw(*busbw) : "N/A"; };
    return {std::to_string(summary.round),
            summary.scope,
            std::to_string(summary.pairs),
            speed(summary.lowest),
            speed(summary.median),
            speed(summary.highest),
            std::to_string(summary.failed),
            std::to_string(summary.hung),
            std::to_string(summary.corrupt),
            std::to_string(summary.not_run),
            summary.worst_pair};
}

std::string format_busbw(double busbw) { return fmt::format("{:.{}f}", busbw, busbw < 0.1 ? 4 : busbw < 1 ? 3 : 2); }

}  // namespace rollcall
