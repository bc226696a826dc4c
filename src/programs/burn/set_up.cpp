#include "programs/burn/set_up.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "core/bytes.hpp"
#include "core/diagnosis.hpp"
#include "core/host_names.hpp"
#include "core/rank_parts.hpp"
#include "core/text.hpp"
#include "core/vendor.hpp"
#include "ranks/assignment.hpp"

namespace rollcall::burn {
namespace {

std::vector<std::string> notes_on_flags(const BurnOptions& options) {
    std::vector<std::string> notes;
    const Phases& phases = options.phases;
    const std::vector<std::string> left_out =
        names_of(Phases{!phases.has_products(), !phases.memory, !phases.collectives, !phases.overlap});
    if (!left_out.empty()) notes.push_back(fmt::format("--phases leaves out {}.", list_of(left_out)));
    if (phases.overlap && !phases.compute) {
        notes.emplace_back("--phases leaves out compute, so each GPU multiplies only in the type of the overlap.");
    } else if (!options.types.empty() && options.types.size() < kernels::all_product_types.size()) {
        notes.push_back(fmt::format("--types limits the products to {}.", list_of(names_of(options.types))));
    }
    return notes;
}

void review_types(const std::vector<RankSetUp>& set_ups, const BurnOptions& options, const std::vector<Rank>& ranks,
                  SetUpReview& review) {
    std::map<std::string, std::vector<kernels::ProductType>> absent_from_model;
    std::map<std::string, std::set<std::string>> hosts_with_problem;
    std::set<std::string> libraries;
    for (const RankSetUp& each : set_ups) {
        if (!each.absent_types.empty()) absent_from_model[ranks[each.rank].model] = each.absent_types;
        for (const std::string& problem : each.problems) hosts_with_problem[problem].insert(ranks[each.rank].host);
        if (!each.library.empty()) libraries.insert(each.library);
    }
    if (!libraries.empty())
        review.facts.push_back({"", "burn.matrix_library", list_of({libraries.begin(), libraries.end()})});
    for (const auto& [model, types] : absent_from_model) {
        const std::string text =
            fmt::format("{} has no products in {}, so they are not tested there.", model, list_of(names_of(types)));
        if (options.types.empty()) {
            review.notes.push_back(text);
        } else {
            review.findings.push_back({Verdict::incomplete, -1, "", text + " Leave them out of --types."});
        }
    }
    for (const auto& [problem, hosts] : hosts_with_problem) {
        review.findings.push_back({.kind = Verdict::incomplete,
                                   .host = hosts.size() == 1 ? *hosts.begin() : "",
                                   .text = fmt::format("{}: {}", name_hosts({hosts.begin(), hosts.end()}), problem),
                                   .diagnosis = diagnose_failure(problem)});
    }
}

void review_blocks(const std::vector<RankSetUp>& set_ups, const BurnOptions& options, const RunRecord& record,
                   SetUpReview& review) {
    const RankParts parts(record.ranks, record.parts);
    const std::vector<int> sharers = count_sharers(record.ranks);
    for (const RankSetUp& each : set_ups) {
        const Rank& rank = record.ranks[each.rank];
        const std::uint64_t wanted_bytes =
            std::min(each.testable_bytes, options.max_memory_bytes.value_or(max_size_bytes));
        // Ranks that share a GPU can fill half of it with their own contexts and communicators.
        const bool covers_too_little =
            options.phases.memory && rank.device >= 0 && sharers[each.rank] == 1 && each.block_bytes < wanted_bytes / 2;
        if (each.block_bytes > 0 && !covers_too_little) continue;
        review.findings.push_back(
            {.kind = Verdict::incomplete,
             .rank = rank.rank,
             .host = rank.host,
             .text = fmt::format(
                 "{} has too little free memory, so {}. Find what holds the memory with {}, and run the test "
                 "again. The test could take {} of {}.",
                 parts.name(rank.rank), each.block_bytes == 0 ? "it gets no load" : "most of its memory is not tested",
                 rank.device >= 0 ? gpu_vendor.tool : "top", format_bytes(each.block_bytes),
                 format_bytes(each.total_bytes)),
             .diagnosis = busy_gpu("too little free memory")});
    }
}

void note_coverage(const std::vector<RankSetUp>& set_ups, const BurnOptions& options, bool is_gpu,
                   SetUpReview& review) {
    const RankSetUp* least = nullptr;
    for (const RankSetUp& each : set_ups) {
        if (each.block_bytes > 0 && (least == nullptr || each.block_bytes < least->block_bytes)) least = &each;
    }
    if (!options.phases.memory || least == nullptr) return;
    const bool are_equal =
        std::ranges::count(set_ups, least->block_bytes, &RankSetUp::block_bytes) == std::ssize(set_ups);
    const bool is_bounded = options.max_memory_bytes && least->block_bytes + MiB > *options.max_memory_bytes;
    review.notes.push_back(fmt::format("the memory patterns of each rank cover {}{} of its {}'s {}{}.",
                                       are_equal ? "" : "at least ", format_bytes(least->block_bytes),
                                       is_gpu ? "GPU" : "host", format_bytes(least->total_bytes),
                                       is_bounded ? ", because of --max-memory" : ""));
}

std::vector<ShapeChoice> first_choices(const std::vector<RankSetUp>& set_ups, const std::vector<Rank>& ranks) {
    std::map<std::pair<kernels::ProductType, std::string>, std::uint64_t> least_bytes;
    for (const RankSetUp& each : set_ups) {
        for (const kernels::ProductType type : each.types) {
            std::uint64_t& bytes =
                least_bytes.try_emplace({type, ranks[each.rank].model}, each.block_bytes).first->second;
            bytes = std::min(bytes, each.block_bytes);
        }
    }
    std::vector<ShapeChoice> choices;
    choices.reserve(least_bytes.size());
    for (const auto& [key, bytes] : least_bytes) choices.push_back({key.second, key.first, bytes});
    return choices;
}

}  // namespace

SetUpReview review_ranks(const std::vector<RankSetUp>& set_ups, const BurnOptions& options, const RunRecord& record) {
    SetUpReview review{first_choices(set_ups, record.ranks)};
    review_types(set_ups, options, record.ranks, review);
    review_blocks(set_ups, options, record, review);
    note_coverage(set_ups, options, record.ranks.front().device >= 0, review);
    return review;
}

SetUpReview review_set_up(const std::vector<RankSetUp>& set_ups, const BurnOptions& options, const RunRecord& record) {
    SetUpReview review = review_ranks(set_ups, options, record);
    const std::vector<std::string> notes = notes_on_flags(options);
    review.notes.insert(review.notes.begin(), notes.begin(), notes.end());
    return review;
}

}  // namespace rollcall::burn
