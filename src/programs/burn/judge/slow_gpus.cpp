#include "programs/burn/judge/slow_gpus.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <utility>

#include "core/burn_work.hpp"
#include "core/diagnosis.hpp"
#include "core/text.hpp"
#include "core/vendor.hpp"
#include "programs/burn/judge/slow_reason.hpp"

namespace rollcall::burn {
namespace {

/// `the compute phase (bf16 and fp16 products) and the memory phase (memory patterns)`, in the order of the record.
std::string slow_phases_text(std::vector<const BurnRow*> rows) {
    std::ranges::sort(rows);
    std::map<WorkKind, std::vector<std::string>> by_kind;
    for (const BurnRow* row : rows) {
        const WorkKind kind = work_kind_of(*row);
        std::vector<std::string>& works = by_kind[kind == WorkKind::copies ? WorkKind::patterns : kind];
        const std::string work = row->is_product() ? row->work : name_work(*row);
        if (std::ranges::count(works, work) == 0) works.push_back(work);
    }
    std::vector<std::string> phases;
    phases.reserve(by_kind.size());
    for (const auto& [kind, works] : by_kind) {
        phases.push_back(fmt::format("the {} phase ({}{})", phase_of(kind), list_of(works),
                                     kind == WorkKind::patterns ? "" : " products"));
    }
    return list_of(phases);
}

std::string slow_periods_text(const std::vector<const BurnRow*>& rows, int periods) {
    std::set<int> slow;
    for (const BurnRow* row : rows) slow.insert(row->period + 1);
    if (std::ssize(slow) == periods) return "";
    return fmt::format(" It was slow only in {} {} of {}.", slow.size() == 1 ? "period" : "periods",
                       fold_ranges({slow.begin(), slow.end()}), periods);
}

/// The rows that depend on the GPU alone say most about it, even if a copy lost more.
const RowAgainstPeers& clearest_of(const std::vector<RowAgainstPeers>& rows) {
    return *std::ranges::max_element(rows, {}, [](const RowAgainstPeers& each) {
        return std::pair(depends_on_gpu_alone(work_kind_of(*each.row)), each.shortfall());
    });
}

constexpr const char* slow_gpu_step = "check its clocks, power limit and cooling";

class SlowGpuWriter {
public:
    SlowGpuWriter(const RunRecord& record, const RankParts& parts) : record_(record), parts_(parts) {
        for (const TelemetrySample& sample : record.telemetry) conditions_[sample.rank].add(sample);
        for (const BurnRow& row : record.burn_rows) periods_ = std::max(periods_, row.period + 1);
    }

    std::string text_for(int rank, const SlowGpu& gpu) const {
        if (gpu.against_peers.empty()) {
            const std::vector<const BurnRow*> rows = rows_of(gpu.missed_limits);
            const MissedLimit& worst = worst_miss(gpu);
            return fmt::format("{} is slower than --min-tflops allows in {}. {} At worst it reached {}.{}",
                               parts_.name(rank), slow_phases_text(rows), advice(*worst.row, nullptr), miss_text(worst),
                               slow_periods_text(rows, periods_));
        }
        const std::vector<const BurnRow*> rows = rows_of(gpu.against_peers);
        const RowAgainstPeers& worst = clearest_of(gpu.against_peers);
        return fmt::format(
            "{} is {:.0f}% slower than its peers in {}. {} It reached {}.{}{}", parts_.name(rank),
            100 * worst.shortfall(), slow_phases_text(rows), advice(*worst.row, worst.typical_row), describe(worst),
            slow_periods_text(rows, periods_),
            gpu.missed_limits.empty() ? "" : " It also missed --min-tflops, with " + miss_text(worst_miss(gpu)) + ".");
    }

    Diagnosis diagnose(int rank, const SlowGpu& gpu) const {
        if (!gpu.against_peers.empty()) return diagnose_slow_row(clearest_of(gpu.against_peers));
        const BurnRow& row = *worst_miss(gpu).row;
        const char* const step = record_.ranks.at(rank).device < 0 ? "check what else uses its CPUs" : slow_gpu_step;
        return with_figure(part_fault("under --min-tflops in " + name_work(row), step), row.rate, row.unit);
    }

private:
    template <class Evidence>
    static std::vector<const BurnRow*> rows_of(const std::vector<Evidence>& evidence) {
        std::vector<const BurnRow*> rows(evidence.size());
        std::ranges::transform(evidence, rows.begin(), &Evidence::row);
        return rows;
    }

    static const MissedLimit& worst_miss(const SlowGpu& gpu) {
        return *std::ranges::min_element(gpu.missed_limits, {},
                                         [](const MissedLimit& each) { return each.row->rate / each.limit; });
    }

    static std::string miss_text(const MissedLimit& missed) {
        return fmt::format("{} {} in {}, where the limit is {}", format_work_rate(missed.row->rate), missed.row->unit,
                           name_work(*missed.row), missed.limit);
    }

    GpuConditions conditions_of_rank(int rank) const {
        const auto found = conditions_.find(rank);
        return found == conditions_.end() ? GpuConditions{} : found->second;
    }

    std::string advice(const BurnRow& row, const BurnRow* peer) const {
        if (record_.ranks.at(row.rank).device < 0) return "Check what else uses its CPUs, and which BLAS it loads.";
        const std::string reason = likely_reason(row, conditions_of_rank(row.rank), peer != nullptr ? *peer : BurnRow{},
                                                 conditions_of_rank(peer != nullptr ? peer->rank : -1));
        if (work_kind_of(row) == WorkKind::copies) {
            return (reason.empty() ? "Run preflight_test, which checks the width and speed of its PCIe link."
                                   : reason) +
                   " Also check that its process runs on the CPU nearest to it.";
        }
        return reason.empty()
                   ? fmt::format("Check its clocks, power limit and cooling ({}).", gpu_vendor.clocks_command)
                   : reason;
    }

    const RunRecord& record_;
    const RankParts& parts_;
    std::map<int, GpuConditions> conditions_;
    int periods_ = 0;
};

}  // namespace

std::string describe(const RowAgainstPeers& compared) {
    const BurnRow& row = *compared.row;
    return fmt::format("{} {}{} {}, against a typical {} among {}: {:.1f}% less, where the limit is {:.1f}%",
                       format_work_rate(compared.rate()), row.unit,
                       compared.is_lower_quartile ? " or less in a quarter of the samples of" : " in", name_work(row),
                       format_work_rate(compared.typical), count_of(compared.gpus, "GPU"), 100 * compared.shortfall(),
                       100 * compared.limit);
}

Diagnosis diagnose_slow_row(const RowAgainstPeers& compared) {
    const BurnRow& row = *compared.row;
    return with_figure(
        part_fault(fmt::format("{:.0f}% slower in {}", 100 * compared.shortfall(), name_work(row)),
                   work_kind_of(row) == WorkKind::copies ? "check its PCIe link with preflight_test" : slow_gpu_step),
        compared.rate(), row.unit, compared.typical);
}

const RowAgainstPeers& slowest_of(const std::vector<RowAgainstPeers>& rows) {
    return *std::ranges::max_element(rows, {}, &RowAgainstPeers::shortfall);
}

std::vector<Finding> slow_gpu_findings(const std::map<int, SlowGpu>& by_rank, const RunRecord& record,
                                       const RankParts& parts) {
    if (by_rank.empty()) return {};
    const SlowGpuWriter writer(record, parts);
    std::vector<Finding> findings;
    findings.reserve(by_rank.size());
    for (const auto& [rank, gpu] : by_rank)
        findings.push_back(parts.blame(Verdict::slow, rank, writer.text_for(rank, gpu), writer.diagnose(rank, gpu)));
    return findings;
}

}  // namespace rollcall::burn
