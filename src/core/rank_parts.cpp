#include "core/rank_parts.hpp"

#include <fmt/format.h>

#include <utility>

#include "core/blamed_parts.hpp"

namespace rollcall {

RankParts::RankParts(const std::vector<Rank>& ranks, const std::vector<Part>& parts) {
    for (const Rank& rank : ranks) ranks_.emplace(rank.rank, &rank);
    for (const Part& part : parts) {
        if (part.kind != Part::gpu_kind) continue;
        if (!part.uuid.empty()) gpus_[{part.host, part.uuid}] = &part;
        if (!part.pci.empty()) gpus_[{part.host, part.pci}] = &part;
    }
}

// A MIG instance has a UUID of its own, and the PCI address of its GPU.
const Part* RankParts::gpu_of(const Rank& rank) const {
    auto found = gpus_.find({rank.host, rank.uuid});
    if (found == gpus_.end()) found = gpus_.find({rank.host, rank.pci});
    return found == gpus_.end() ? nullptr : found->second;
}

std::string RankParts::name(int rank) const {
    const auto found = ranks_.find(rank);
    if (found == ranks_.end()) return fmt::format("rank {}", rank);
    const Rank& own = *found->second;
    if (own.device < 0) return describe(own);
    const Part* const gpu = gpu_of(own);
    return gpu == nullptr ? "the GPU of " + describe(own) : name_part(*gpu);
}

Finding RankParts::blame(Verdict kind, int rank, std::string text, Diagnosis diagnosis) const {
    Finding finding{.kind = kind, .rank = rank, .text = std::move(text), .diagnosis = std::move(diagnosis)};
    const auto found = ranks_.find(rank);
    if (found == ranks_.end()) return finding;
    const Rank& own = *found->second;
    const Part* const gpu = gpu_of(own);
    const std::string& uuid = gpu == nullptr ? own.uuid : gpu->uuid;
    finding.host = own.host;
    finding.blame(own.host, uuid.starts_with("GPU-") ? uuid : own.pci);
    return finding;
}

}  // namespace rollcall
