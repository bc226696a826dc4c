#include "programs/burn/judge/wrong_data.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/burn_work.hpp"
#include "core/diagnosis.hpp"
#include "core/rank_parts.hpp"
#include "core/text.hpp"

namespace rollcall::burn {
namespace {

std::string wrong_result_text(const BurnRow& row) {
    switch (work_kind_of(row)) {
        case WorkKind::patterns: return "read wrong data from its memory";
        case WorkKind::copies: return "got wrong data in " + name_work(row);
        default: return "computed wrong " + name_work(row);
    }
}

std::string_view wrong_data_advice(WorkKind kind, bool is_on_gpu) {
    if (!is_on_gpu) return "Drain the host, and test its CPUs and memory.";
    if (kind != WorkKind::copies) return "Drain the host, and have the GPU replaced. A later pass does not clear it.";
    return "Drain the host, and check the GPU, its PCIe link and the host's memory, since a copy passes through all "
           "three.";
}

std::string_view operation_noun(WorkKind kind) {
    if (kind == WorkKind::patterns) return "memory check";
    return kind == WorkKind::copies ? "transfer" : "product";
}

Diagnosis diagnose_wrong_data(const BurnRow& row, bool is_on_gpu) {
    const WorkKind kind = work_kind_of(row);
    const char* const step =
        kind == WorkKind::copies ? "check its PCIe link and the host's memory" : "have the GPU replaced";
    const std::string symptom =
        kind == WorkKind::patterns ? "wrong data in its memory" : "wrong data in " + name_work(row);
    return with_figure(part_fault(symptom, is_on_gpu ? step : "test the CPUs and the memory"),
                       static_cast<double>(row.wrong), fmt::format("wrong {}s", operation_noun(kind)));
}

}  // namespace

Finding wrong_data_finding(const RunRecord& record, const BurnRow& row, std::string_view first_wrong) {
    // A faulty batch of GPUs may call this thousands of times, so only the one host is indexed.
    std::vector<Rank> own;
    std::ranges::copy_if(record.ranks, std::back_inserter(own),
                         [&](const Rank& rank) { return rank.rank == row.rank; });
    std::vector<Part> on_its_host;
    std::ranges::copy_if(record.parts, std::back_inserter(on_its_host),
                         [&](const Part& part) { return !own.empty() && part.host == own.front().host; });
    const RankParts parts(own, on_its_host);

    const WorkKind kind = work_kind_of(row);
    const bool is_on_gpu = own.empty() || own.front().device >= 0;
    std::string text = fmt::format(
        "{} {} in the {} phase. {} When this was first seen, it had been wrong in {} of {}{}.", parts.name(row.rank),
        wrong_result_text(row), row.phase, wrong_data_advice(kind, is_on_gpu), row.wrong,
        count_of(row.operations, operation_noun(kind)), row.shape.empty() ? "" : " of " + row.shape);
    if (!first_wrong.empty()) text += fmt::format(" {}{}", first_wrong, first_wrong.ends_with('.') ? "" : ".");
    return parts.blame(Verdict::corrupt, row.rank, std::move(text), diagnose_wrong_data(row, is_on_gpu));
}

}  // namespace rollcall::burn
