#include "job_logs/steps/source_workload.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "core/errors.hpp"
#include "core/text.hpp"
#include "job_logs/steps/connected_sets.hpp"
#include "job_logs/steps/describe_step.hpp"
#include "workload/limits.hpp"
#include "workload/workload_plan.hpp"
#include "workload/workload_reader.hpp"
#include "workload/workload_writer.hpp"

namespace rollcall::job_logs::steps {
namespace {

std::string ranks_text(const std::vector<int>& ranks) {
    return fmt::format("{} {}", ranks.size() == 1 ? "rank" : "ranks", fold_ranges(ranks));
}

/// The least certain of the steps that are as certain as `least`, if at least half of the ranks that made calls have
/// one.
const RecordedSteps::Step* weakest_step(const RecordedSteps& recorded, StepBasis least) {
    const RecordedSteps::Step* weakest = nullptr;
    std::size_t without = 0;
    std::size_t with = 0;
    for (const auto& [rank, step] : recorded.steps()) {
        if (step.basis < least) {
            if (step.recorded_calls > 0) ++without;
            continue;
        }
        ++with;
        if (weakest == nullptr ||
            std::pair(step.basis, step.times_seen) < std::pair(weakest->basis, weakest->times_seen))
            weakest = &step;
    }
    return with >= without ? weakest : nullptr;
}

[[noreturn]] void refuse_without_step(const RecordedSteps& recorded, const Source& source) {
    std::vector<int> without;
    for (const auto& [rank, step] : recorded.steps())
        if (step.basis <= StepBasis::part && step.recorded_calls > 0) without.push_back(rank);
    if (without.empty()) {
        std::vector<std::string> sentences(recorded.remarks().begin(), recorded.remarks().end());
        sentences.emplace_back(recorded.world_size() == 1 ? "The job has one rank." : source.longer_record);
        throw UsageError(fmt::format("there is no call between GPUs. {}", fmt::join(sentences, " ")));
    }
    throw UsageError(
        fmt::format("no whole step repeats in the record of {}. It is shorter than two steps, or the job's "
                    "calls do not repeat. {} Rank {} recorded {}.",
                    ranks_text(without), source.longer_record, without.front(),
                    count_of(recorded.steps().at(without.front()).recorded_calls, "call")));
}

void check_ranks(const RecordedSteps& recorded) {
    const int ranks = recorded.world_size();
    if (ranks < 2 || ranks > workload::max_workload_ranks) {
        throw UsageError(fmt::format("the job has {}, and a workload needs 2 to {}.", count_of(ranks, "rank"),
                                     workload::max_workload_ranks));
    }
    for (std::vector<int> members : recorded.member_lists()) {
        std::ranges::sort(members);
        if (members.empty()) continue;
        if (members.front() < 0 || members.back() >= ranks || std::ranges::adjacent_find(members) != members.end())
            throw UsageError(fmt::format("a group lists a rank twice, or one that is not among the job's {}.", ranks));
    }
}

/// The ranks that the step's groups join to rank 0.
std::vector<int> ranks_joined_to_first(const MergedStep& step, const JobLayout& layout) {
    ConnectedSets sets(layout.ranks());
    std::set<std::pair<int, int>> seen;
    for (const MergedCall& merged : step.calls) {
        for (const int group : merged.groups) {
            if (!seen.emplace(merged.call.group, group).second) continue;
            const std::vector<int>& members = layout.families[merged.call.group].groups[group];
            for (const int rank : members) sets.join(rank, members.front());
        }
    }
    std::vector<int> joined;
    for (int rank = 0; rank < layout.ranks(); ++rank)
        if (sets.set_of(rank) == sets.set_of(0)) joined.push_back(rank);
    return joined;
}

std::string origin_comment(const std::vector<int>& ranks, int world_size, const RecordedSteps::Step& weakest,
                           bool is_part, const Source& source) {
    if (is_part) {
        return fmt::format(
            "Only a part of a step of a job of {} ranks, from {} of {}, which seem shorter than a step. The calls that "
            "repeat in the record, such as those of a layer or a microbatch, are written once. {}{}",
            world_size, source.name, ranks_text(ranks),
            weakest.basis == StepBasis::part ? "After them come the record's other large reductions and allgathers. "
                                             : "",
            source.longer_record);
    }
    std::string text =
        fmt::format("One step of a job of {} ranks, from {} of {}. ", world_size, source.name, ranks_text(ranks));
    if (weakest.basis == StepBasis::whole_record)
        return text + fmt::format("No step repeats or is marked in the record, so all of it is taken as one step. {}",
                                  source.longer_record);
    if (weakest.basis == StepBasis::repetition && weakest.times_seen == 1)
        return text + "The record holds it once, and a part of it again.";
    return text + fmt::format("The record holds it {}.",
                              weakest.times_seen == 1 ? "once" : count_of(weakest.times_seen, "time"));
}

void add_call_comments(const MergedStep& step, const JobLayout& layout, const Source& source,
                       std::vector<std::string>& comments) {
    const auto has = [&](std::initializer_list<CallName> names) {
        return std::ranges::any_of(
            step.calls, [&](const MergedCall& each) { return std::ranges::count(names, each.call.name) > 0; });
    };
    const auto has_uneven = [&](bool with_shares) {
        return std::ranges::any_of(step.calls, [&](const MergedCall& each) {
            return each.call.is_uneven && layout.families[each.call.group].shares.empty() != with_shares;
        });
    };
    std::vector<std::string> missing;
    if (!source.has_ops_and_roots && has({CallName::allreduce, CallName::reducescatter, CallName::reduce}))
        missing.emplace_back("the op of a reduction (sum is assumed)");
    if (!source.has_ops_and_roots && has({CallName::broadcast, CallName::reduce, CallName::gather, CallName::scatter}))
        missing.emplace_back("the root of a call (member 0 is assumed)");
    if (has_uneven(false)) missing.emplace_back("the splits of an uneven alltoall (even ones are assumed)");
    if (!source.has_overlap)
        missing.emplace_back("which calls overlap (none is assumed; add overlap: true to those that do)");
    if (!missing.empty()) comments.push_back(fmt::format("Not recorded: {}.", fmt::join(missing, "; ")));
    if (source.has_overlap)
        comments.emplace_back(
            "A call has overlap: true if its kernel usually ran at the same time as a later one of another group.");
    if (has_uneven(true))
        comments.emplace_back("The splits of an uneven alltoall are each receiver's average over the record.");
    if (step.is_reordered)
        comments.emplace_back("The ranks made some calls in different orders, so some were moved to give one order.");
}

void add_layout_comments(const workload::Workload& workload, const std::vector<std::string>& guessed, int ranks,
                         std::vector<std::string>& comments) {
    if (!guessed.empty())
        comments.push_back(
            fmt::format("The record has no name for {}. Such names are guessed from the groups and their calls.",
                        list_of(guessed)));
    const auto scaled = std::ranges::find(workload.layout.dimensions, Dimension::automatic, &Dimension::size);
    if (scaled == workload.layout.dimensions.end()) {
        comments.push_back(fmt::format("It runs on {} ranks only, since {}.", ranks,
                                       workload.listed_groups.empty()
                                           ? "no data-parallel dimension has the same calls on all its ranks"
                                           : "some groups are lists of ranks"));
        return;
    }
    for (const Dimension& each : workload.layout.dimensions) ranks /= std::max(each.size, 1);
    comments.push_back(fmt::format("The job had {}={}. With auto, the workload also runs on other numbers of ranks.",
                                   scaled->name, ranks));
}

SourceWorkload workload_of_steps(const RecordedSteps& recorded, const RecordedSteps::Step& weakest,
                                 const Source& source, const std::string& name) {
    check_ranks(recorded);
    JobLayout layout(recorded);
    JobCalls calls = calls_of_recorded_ranks(recorded, weakest.basis, layout);
    std::vector<int> known;
    std::vector<int> others;
    for (int rank = 0; rank < layout.ranks(); ++rank) (calls.by_rank[rank] ? known : others).push_back(rank);
    extend_by_symmetry(calls, layout);
    match_step_lengths(calls, layout);
    const MergedStep step = merge_ranks(calls, layout);
    const std::vector<int> joined = ranks_joined_to_first(step, layout);
    const bool is_divided = std::ssize(joined) < layout.ranks();
    const bool is_part = weakest.basis == StepBasis::part || (is_divided && weakest.basis == StepBasis::repetition);
    const bool may_be_microbatch =
        std::ranges::all_of(known, [&](int rank) { return recorded.steps().at(rank).may_be_microbatch; });
    const std::vector<std::string> guessed = name_groups(layout);
    workload::Workload workload = describe_step(step, layout, source.has_ops_and_roots);
    workload.name = name;

    std::vector<std::string> comments = {origin_comment(known, layout.ranks(), weakest, is_part, source)};
    if (is_part) {
        workload.notes.emplace_back(
            "this is only a part of the job's step, so the times and the shares are not the job's, and some of its "
            "groups may not be tested.");
    } else if (may_be_microbatch) {
        comments.emplace_back(
            "If the job accumulates gradients, this may be one microbatch: it has no small allreduce of a loss or a "
            "norm, with which a step usually ends.");
    }
    if (calls.has_assumed_stages) {
        comments.push_back(
            fmt::format("Not every pipeline stage has a record, so all are assumed to make the calls of rank {}, "
                        "at the same time. For the real schedule, give a file of each stage.",
                        known.front()));
        workload.notes.push_back(
            fmt::format("every pipeline stage makes the calls that rank {} recorded.", known.front()));
    } else if (!others.empty()) {
        comments.push_back(
            fmt::format("No step is recorded for {}. Each is assumed to make the calls of a recorded rank, in "
                        "its own groups.",
                        ranks_text(others)));
    }
    if (is_divided) {
        comments.push_back(
            fmt::format("No call joins {} to the other ranks, so the reduction of gradients seems to be missing.",
                        ranks_text(joined)));
        workload.notes.emplace_back(
            "no call joins all ranks, so the links of the job's reduction of gradients may not be tested.");
    }
    add_call_comments(step, layout, source, comments);
    if (calls.has_varying_sizes)
        comments.emplace_back("Some sizes vary between steps or ranks. Their median is given.");
    comments.insert(comments.end(), recorded.remarks().begin(), recorded.remarks().end());
    add_layout_comments(workload, guessed, layout.ranks(), comments);
    workload.comments = std::move(comments);

    workload::plan_workload(
        workload::parse_workload(workload::format_workload(workload), "the step cannot be replayed"), layout.ranks());
    return {std::move(workload), weakest.basis >= StepBasis::repetition && !calls.has_assumed_stages && !is_divided};
}

}  // namespace

SourceWorkload workload_from(const RecordedSteps& recorded, const Source& source, const std::string& name) {
    if (const auto* whole = weakest_step(recorded, StepBasis::whole_record))
        return workload_of_steps(recorded, *whole, source, name);
    const RecordedSteps::Step* part = weakest_step(recorded, StepBasis::part);
    if (part == nullptr) refuse_without_step(recorded, source);
    try {
        return workload_of_steps(recorded, *part, source, name);
    } catch (const UsageError&) {
        // The ranks hold different parts of the step, which only a longer record mends.
        refuse_without_step(recorded, source);
    }
}

}  // namespace rollcall::job_logs::steps
