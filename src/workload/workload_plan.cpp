#include "workload/workload_plan.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <utility>

#include "core/text.hpp"
#include "workload/call_kind.hpp"
#include "workload/limits.hpp"
#include "workload/line_error.hpp"
#include "workload/workload_groups.hpp"
#include "workload/workload_writer.hpp"

namespace rollcall::workload {
namespace {

/// FNV-1a, since a digest is stored and must be the same in every build.
class Digest {
public:
    void add_number(std::uint64_t number) {
        for (int shift = 0; shift < 64; shift += 8) value_ = (value_ ^ (number >> shift & 0xff)) * 0x100000001b3;
    }
    void add_all(const auto& numbers) {
        add_number(numbers.size());
        for (const auto number : numbers) add_number(static_cast<std::uint64_t>(number));
    }
    std::uint64_t value() const { return value_; }

private:
    std::uint64_t value_ = 0xcbf29ce484222325;
};

std::uint64_t digest_of_kind(const CallKind& kind, const std::string& group) {
    Digest digest;
    digest.add_all(kind.name);
    digest.add_all(group);
    digest.add_all(kind.groups);
    for (const Call& call : kind.calls) {
        digest.add_all(fmt::format("{} {} {} {}", call.ranks, call.count, name_of(call.type), name_of(call.op)));
        if (call.traffic == nullptr) continue;
        for (const auto& row : call.traffic->matrix) digest.add_all(row);
    }
    return digest.value();
}

std::string selection_label(const Selection& only) {
    std::vector<std::string> terms;
    terms.reserve(only.positions.size() + 1);
    for (const auto& [dimension, positions] : only.positions) {
        const bool can_fold = std::ranges::none_of(positions, [](int position) { return position < 0; });
        std::vector<std::string> words(positions.size());
        std::ranges::transform(positions, words.begin(), [](int position) {
            return position == -1 ? std::string("last") : std::to_string(position);
        });
        terms.push_back(
            fmt::format("{}={}", dimension, can_fold ? fold_ranges(positions) : fmt::to_string(fmt::join(words, ","))));
    }
    if (!only.ranks.empty()) terms.push_back("ranks=" + fold_ranges(only.ranks));
    return fmt::format("[{}]", fmt::join(terms, ";"));
}

std::string lines_text(const std::set<int>& lines) {
    return fmt::format("{} {}", lines.size() == 1 ? "line" : "lines", fold_ranges({lines.begin(), lines.end()}));
}

class StepPlanner {
public:
    StepPlanner(const Workload& workload, const std::vector<Rank>& ranks, std::uint64_t shrink)
        : groups_(workload, ranks), shrink_(shrink) {
        plan_ = {workload.name, groups_.layout(), {*groups_.partition(world_name)}};
        plan_.notes = workload.notes;
        plan_.step = expand(workload.step);
        for (const PlannedCall& call : plan_.step) ++plan_.kinds[call.kind].calls_per_step;
        if (plan_.step.empty()) {
            throw YamlError(workload.layout_line,
                            fmt::format("nothing is left to run: with the layout {}, every call is in a group of one "
                                        "rank. Start more ranks, or change the layout.",
                                        plan_.layout));
        }
        refuse_idle_ranks(workload.layout_line);
        add_notes();
        add_digest();
    }

    WorkloadPlan take_plan() { return std::move(plan_); }

private:
    struct Outcome {
        std::optional<int> kind;  ///< empty for a call that is left out
        bool is_rounded = false;
    };

    std::vector<PlannedCall> expand(const std::vector<StepEntry>& entries) {
        std::vector<PlannedCall> calls;
        for (const StepEntry& entry : entries) {
            const std::vector<PlannedCall> once = entry.block.empty() ? plan_call(entry) : expand(entry.block);
            if (calls.size() + once.size() * entry.repeat > std::size_t{max_step_calls}) {
                throw YamlError(entry.line, fmt::format("with this, the step has more than {} calls. Lower a repeat, "
                                                        "and use --duration for a longer run.",
                                                        max_step_calls));
            }
            for (int i = 0; i < entry.repeat && !once.empty(); ++i) calls.insert(calls.end(), once.begin(), once.end());
        }
        return calls;
    }

    std::vector<PlannedCall> plan_call(const StepEntry& entry) {
        const auto [known, is_new] = outcomes_.try_emplace(format_call(entry.call));
        if (is_new) known->second = at_line(entry.line, [&] { return outcome_of(entry); });
        const Outcome& outcome = known->second;
        if (outcome.is_rounded) rounded_lines_.insert(entry.line);
        if (outcome.kind) return {{*outcome.kind, entry.line, entry.call.overlaps}};
        dropped_lines_[entry.call.group].insert(entry.line);
        return {};
    }

    Outcome outcome_of(const StepEntry& entry) {
        const WorkloadCall& call = entry.call;
        ChosenGroups chosen = groups_.choose(call.group, call.only);
        if (chosen.numbers.empty()) return {};
        auto [kind, is_rounded] = size_call(call, chosen.sizes, shrink_);
        for (const auto& traffic : kind.traffic) alltoallv_pairs_ += traffic->matrix.size() * traffic->matrix.size();
        if (alltoallv_pairs_ > max_alltoallv_pairs) {
            throw UsageError(
                fmt::format("with this, the different alltoallv calls have more than {} pairs of ranks in "
                            "all. Give more of them the same sizes.",
                            max_alltoallv_pairs));
        }
        kind.group_name = call.group + (chosen.is_all ? "" : selection_label(call.only));
        kind.groups = std::move(chosen.numbers);
        kind.line = entry.line;
        return {add_kind(std::move(kind), call.group), is_rounded};
    }

    /// Calls that are written differently can come to the same, as `op: sum` and no op do.
    int add_kind(CallKind kind, const std::string& group) {
        const std::uint64_t digest = digest_of_kind(kind, group);
        const auto index = static_cast<int>(std::ranges::find(kind_digests_, digest) - kind_digests_.begin());
        if (index < std::ssize(kind_digests_)) return index;
        if (plan_.kinds.size() == max_call_kinds) {
            throw UsageError(fmt::format(
                "with this, the step has more than {} kinds of call. Give more calls the same size.", max_call_kinds));
        }
        const Call& call = kind.calls.front();
        const int number = ++kinds_of_label_[fmt::format("{} {} {} {} {}", kind.name, kind.group_name, kind.bytes,
                                                         name_of(call.type), name_of(call.op))];
        if (number > 1) kind.name += fmt::format(" #{}", number);
        kind.partition =
            static_cast<int>(std::ranges::find(plan_.partitions, group, &Partition::name) - plan_.partitions.begin());
        if (kind.partition == std::ssize(plan_.partitions)) plan_.partitions.push_back(*groups_.partition(group));
        kind_digests_.push_back(digest);
        plan_.kinds.push_back(std::move(kind));
        return index;
    }

    /// A rank that makes no call would pass without being tested.
    void refuse_idle_ranks(int line) const {
        std::set<int> idle;
        for (const Rank& rank : plan_.partitions.front().ranks) idle.insert(rank.rank);
        for (const CallKind& kind : plan_.kinds) {
            for (const Group& group : groups_of(plan_.partitions[kind.partition].ranks)) {
                if (!kind.includes(group.number)) continue;
                const Call& call = kind.call_for(static_cast<int>(group.ranks.size()));
                for (int member = 0; member < call.ranks; ++member) {
                    if (!kind.send || !kind.send->rounds(call, member).front().empty()) idle.erase(group.ranks[member]);
                }
            }
            if (idle.empty()) return;
        }
        throw YamlError(line, fmt::format("{} {} would make no call with the layout {}, and so would not be tested. "
                                          "Start fewer ranks, or add a call such as {{call: barrier, group: world}}.",
                                          idle.size() == 1 ? "rank" : "ranks", fold_ranges({idle.begin(), idle.end()}),
                                          plan_.layout));
    }

    void add_notes() {
        for (const auto& [group, lines] : dropped_lines_) {
            plan_.notes.push_back(fmt::format("the calls in {} are left out, because its groups have one rank ({}).",
                                              group, lines_text(lines)));
        }
        if (!rounded_lines_.empty()) {
            plan_.notes.push_back(fmt::format("counts are rounded up, to divide among the members of a group ({}).",
                                              lines_text(rounded_lines_)));
        }
        if (shrink_ > 1) {
            plan_.notes.push_back(
                fmt::format("every size is divided by {}, so the times are not those of the real job.", shrink_));
        }
    }

    void add_digest() {
        Digest digest;
        digest.add_number(shrink_);
        for (const Partition& partition : plan_.partitions) {
            for (const Rank& rank : partition.ranks) digest.add_number(rank.group);
        }
        for (const PlannedCall& call : plan_.step) {
            digest.add_number(kind_digests_[call.kind]);
            digest.add_number(call.overlaps ? 1 : 0);
        }
        plan_.digest = fmt::format("{:016x}", digest.value());
    }

    WorkloadGroups groups_;
    std::uint64_t shrink_;
    WorkloadPlan plan_;
    std::map<std::string, Outcome> outcomes_;  ///< by the text of the call
    std::vector<std::uint64_t> kind_digests_;
    std::map<std::string, int> kinds_of_label_;
    std::map<std::string, std::set<int>> dropped_lines_;  ///< by group
    std::set<int> rounded_lines_;
    std::size_t alltoallv_pairs_ = 0;
};

}  // namespace

WorkloadPlan plan_workload(const Workload& workload, const std::vector<Rank>& ranks, const WorkloadChanges& changes) {
    if (changes.shrink == 0) throw UsageError("sizes cannot be divided by 0. Give a factor of 1 or more.");
    Workload changed = workload;
    const std::string own_layout = format_dimensions(workload.layout.dimensions);
    if (!changes.dimensions.empty() && format_dimensions(changes.dimensions) != own_layout) {
        changed.layout.dimensions = changes.dimensions;
        // The file's line no longer shows the layout that a message would be about.
        if (workload.listed_groups.empty()) changed.ranks = changed.layout_line = 0;
        if (!own_layout.empty()) {
            changed.notes.push_back(
                fmt::format("--layout replaces the workload's layout, {}. The sizes and the repeats stay as they are.",
                            own_layout));
        }
    }
    return in_file(workload.file, [&] {
        check_names(changed);
        return StepPlanner(changed, ranks, changes.shrink).take_plan();
    });
}

WorkloadPlan plan_workload(const Workload& workload, int ranks, const WorkloadChanges& changes) {
    std::vector<Rank> numbered(ranks);
    for (int rank = 0; rank < ranks; ++rank) numbered[rank].rank = rank;
    return plan_workload(workload, numbered, changes);
}

}  // namespace rollcall::workload
