#include "nccl_log/job_ranks.hpp"

#include <algorithm>
#include <tuple>

namespace rollcall {
namespace {

/// A torn line can show any size. A size is believed if one GPU has it twice, or most GPUs have it.
std::set<int> believed_sizes(std::span<const RankClaims> claims) {
    std::set<int> sizes;
    std::map<int, std::size_t> holders_of_size;
    std::size_t holders = 0;
    for (const RankClaims& own : claims) {
        std::set<int> held;
        for (const auto& [claim, lines] : own) {
            if (claim.first == 0) continue;
            held.insert(claim.first);
            if (lines > 1) sizes.insert(claim.first);
        }
        for (const int size : held) ++holders_of_size[size];
        holders += held.empty() ? 0 : 1;
    }
    for (const auto& [size, count] : holders_of_size) {
        if (2 * count > holders) sizes.insert(size);
    }
    return sizes;
}

struct ClaimedRank {
    int rank = -1;
    int lines = 0;
};

/// The rank that the most lines give. If two have as many, it is -1.
ClaimedRank rank_in(int size, const RankClaims& claims) {
    ClaimedRank best;
    for (const auto& [claim, lines] : claims) {
        if (claim.first == size && lines >= best.lines) best = {lines > best.lines ? claim.second : -1, lines};
    }
    return best;
}

/// A restarted job has each rank again, in a new process on the same GPU.
bool has_each_gpu_once(std::span<const NcclRank> ranks, std::span<const RankClaims> claims, int size) {
    using Gpu = std::tuple<std::string_view, std::string_view, int>;
    std::set<Gpu> members;
    std::map<int, Gpu> gpu_of_rank;
    std::map<Gpu, int> rank_of_gpu;
    bool repeats_a_rank = false;
    bool shares_a_gpu = false;
    for (std::size_t i = 0; i < ranks.size(); ++i) {
        const NcclRank& each = ranks[i];
        const Gpu gpu{each.host, each.bus_id, each.device};
        if (!claims[i].empty()) members.insert(gpu);
        if (each.rank < 0) continue;
        const auto [first, is_new] = gpu_of_rank.emplace(each.rank, gpu);
        if (first->second != gpu) return false;
        repeats_a_rank |= !is_new;
        shares_a_gpu |= rank_of_gpu.emplace(gpu, each.rank).first->second != each.rank;
    }
    if (repeats_a_rank && shares_a_gpu) return false;
    return size == 0 || std::ssize(members) <= size;
}

}  // namespace

int number_ranks(std::span<NcclRank> ranks, std::span<const RankClaims> claims) {
    const std::set<int> sizes = believed_sizes(claims);
    const int size = sizes.empty() ? 0 : std::ranges::max(sizes);
    std::vector<ClaimedRank> claimed;
    std::set<int> confirmed;
    for (const RankClaims& own : claims) {
        ClaimedRank& each = claimed.emplace_back(rank_in(size, own));
        // With communicators of several sizes, a connection may belong to any of them.
        if (each.lines == 0 && sizes.size() == 1) each = rank_in(0, own);
        if (each.lines > 1) confirmed.insert(each.rank);
    }
    // One line that gives a GPU the rank which several lines give another is torn.
    for (std::size_t i = 0; i < ranks.size(); ++i)
        ranks[i].rank = claimed[i].lines == 1 && confirmed.contains(claimed[i].rank) ? -1 : claimed[i].rank;
    if (has_each_gpu_once(ranks, claims, size)) return size;
    for (NcclRank& each : ranks) each.rank = -1;
    return 0;
}

}  // namespace rollcall
