#include "judge/corruption.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "core/data_type.hpp"
#include "core/diagnosis.hpp"
#include "core/host_names.hpp"
#include "core/text.hpp"
#include "core/vendor.hpp"
#include "judge/attribution.hpp"

namespace rollcall {
namespace {

/// Keeps the output readable when thousands of ranks each have different wrong data.
constexpr std::size_t max_findings = 16;

constexpr const char* search_advice = "Run fabric_test to find the faulty GPU, NIC or link.";

std::vector<std::string> hosts_of_ranks(const std::vector<int>& numbers, const std::vector<Rank>& ranks) {
    std::set<std::string> hosts;
    for (const int number : numbers) hosts.insert(ranks[number].host);
    return {hosts.begin(), hosts.end()};
}

/// `rank 3 on node02`, `ranks 0-7 on node01 and node02`.
std::string ranks_and_hosts(const std::vector<int>& numbers, const std::vector<Rank>& ranks,
                            const MismatchContext& context) {
    if (numbers.size() == 1) return context.name_subject(ranks[numbers[0]]);
    return fmt::format("ranks {} on {}", fold_ranges(numbers), name_hosts(hosts_of_ranks(numbers, ranks)));
}

/// The same, followed by `has` or `have`.
std::string ranks_have(const std::vector<int>& numbers, const std::vector<Rank>& ranks,
                       const MismatchContext& context) {
    return ranks_and_hosts(numbers, ranks, context) + (numbers.size() == 1 ? " has" : " have");
}

/// `at 1 MiB (float sum, out of place)`, after the context's activity if it has one.
std::string at_row(const Row& row, const MismatchContext& context) {
    return fmt::format("{}{}at {}", context.activity, context.activity.empty() ? "" : ", ", describe(row));
}

std::string how_to_repeat(const MismatchContext& context) {
    return context.repeat_command.empty() ? "" : " Repeat with: " + context.repeat_command;
}

std::vector<int> ranks_with_wrong_output(const Attribution& attribution) {
    std::vector<int> numbers(attribution.wrong_outputs.size());
    std::ranges::transform(attribution.wrong_outputs, numbers.begin(), &Mismatch::rank);
    return numbers;
}

/// Writes the finding for one attribution: the ranks, what is wrong, where the fault is, what to do, and the evidence.
class FindingWriter {
public:
    FindingWriter(Attribution attribution, const Group& group, const Row& row, const std::vector<Rank>& ranks,
                  const MismatchContext& context)
        : attribution_(std::move(attribution)), group_(group), row_(row), ranks_(ranks), context_(context) {
        if (is(Kind::same_wrong_value)) {
            named_ranks_ = ranks_with_wrong_output(attribution_);
        } else {
            named_ranks_ = {is(Kind::every_receiver) ? attribution_.faulty_rank : example().rank};
        }
        fold_key_ = fmt::format("{}|{}|{}", problem(), location(), evidence());
    }

    /// Adds the ranks of `other` to this finding, if the two would differ only in their ranks and hosts. A
    /// finding that names a faulty rank stays separate, because its `rank` and `host` are stored. `fold_findings` joins
    /// those for display.
    bool try_fold(const FindingWriter& other) {
        if (other.fold_key_ != fold_key_ || is(Kind::same_wrong_value) || is_attributed() || other.is_attributed())
            return false;
        named_ranks_.push_back(other.named_ranks_.front());
        return true;
    }

    Finding finding() const {
        return {.kind = Verdict::corrupt,
                .rank = attribution_.faulty_rank,
                .host = faulty_host(),
                .text = fmt::format("{} {} {} {}{}{}", ranks_and_hosts(named_ranks_, ranks_, context_), problem(),
                                    location(), advice(), evidence(), how_to_repeat(context_)),
                .diagnosis = diagnose()};
    }

private:
    using Kind = Attribution::Kind;

    bool is(Kind kind) const { return attribution_.kind == kind; }
    bool is_attributed() const { return attribution_.faulty_rank >= 0; }
    bool is_folded() const { return named_ranks_.size() > 1 && !is(Kind::same_wrong_value); }
    const Mismatch& example() const { return *attribution_.example; }

    std::string when() const {
        const std::uint64_t failed = example().failed_verifications;
        return fmt::format("{}, in {}{}", at_row(row_, context_), context_.order.describe(example().first_call),
                           failed > 1 ? " and in " + count_of(failed - 1, "more call") : "");
    }

    std::uint64_t wrong_count() const {
        std::uint64_t wrong = 0;
        for (const Mismatch* each : attribution_.wrong_outputs) wrong += each->output.wrong;
        return wrong;
    }

    std::string wrong_elements() const { return count_of(wrong_count(), "wrong element"); }

    /// In a job that is split by host, the data never leaves the host of its group.
    bool is_confined_to_a_host() const {
        const auto is_elsewhere = [&](int rank) { return ranks_[rank].host != ranks_[example().rank].host; };
        return group_.ranks.size() < ranks_.size() && std::ranges::none_of(group_.ranks, is_elsewhere) &&
               std::ranges::none_of(named_ranks_, is_elsewhere);
    }

    std::string faulty_host() const {
        if (is_attributed()) return ranks_[attribution_.faulty_rank].host;
        return is_confined_to_a_host() ? ranks_[example().rank].host : "";
    }

    Diagnosis diagnose() const {
        if (is(Kind::overrun))
            return unknown_cause("a call wrote outside its buffer", "try another version of the library");
        const bool is_traced = (is_attributed() && !is(Kind::different_wrong_values)) || is_confined_to_a_host();
        const std::string symptom =
            is(Kind::changed_input) ? "a collective's input was changed" : "wrong data in a collective";
        const Diagnosis found = is_traced ? part_fault(symptom, "look in dmesg, and run burn_test there")
                                          : unknown_cause(symptom, "run fabric_test");
        const bool are_others_right = is(Kind::only_this_rank) && is_attributed() && group_.ranks.size() > 1;
        return with_figure(found, static_cast<double>(is(Kind::changed_input) ? example().input.wrong : wrong_count()),
                           "wrong elements", are_others_right ? 0 : -1);
    }

    /// The rest of the sentence that starts with the ranks.
    std::string problem() const {
        const char* const has = is_folded() ? "have the same fault: each has" : "has";
        switch (attribution_.kind) {
            case Kind::overrun:
                return fmt::format("{} {} written {}, {}.", has, count_of(example().overrun.bytes, "byte"),
                                   example().overrun.place, at_row(row_, context_));
            case Kind::changed_input:
                return fmt::format("{} {} in its input buffer {}.", has,
                                   count_of(example().input.wrong, "changed element"), when());
            case Kind::every_receiver: return fmt::format("sent wrong data {}.", when());
            case Kind::same_wrong_value: return fmt::format("have {} {}.", wrong_elements(), when());
            default: return fmt::format("{} {} {}.", has, wrong_elements(), when());
        }
    }

    /// What the run shows of where the fault is.
    std::string location() const {
        switch (attribution_.kind) {
            case Kind::overrun: return "A collective must not write there.";
            case Kind::changed_input: return "A collective must not change its input, so the fault is on this rank.";
            case Kind::every_receiver:
                return "All its receivers have wrong data from it, and from no other rank, so the fault is on this "
                       "rank or its link.";
            case Kind::same_wrong_value: return location_of_shared_value();
            case Kind::different_wrong_values:
                return "Other ranks have wrong data too, so the fault may be on another rank.";
            case Kind::only_this_rank: break;
        }
        if (!is_attributed()) return "This run cannot show which rank or link damaged the data.";
        if (group_.ranks.size() == 1) return "No other rank took part in the call.";
        return "The other ranks have the right data, so the fault is on this rank or its link.";
    }

    std::string location_of_shared_value() const {
        if (named_ranks_.size() < group_.ranks.size()) {
            return "These ranks have the same wrong value. Either each of them has the same fault, or one rank or link "
                   "damaged the data and it was passed on.";
        }
        if (context_.reduces && attribution_.inputs_are_intact) {
            return "All ranks have the same wrong value and the inputs are intact, so the reduction itself went wrong. "
                   "This run cannot show on which rank.";
        }
        return "All ranks have the same wrong value, so one rank or link damaged it and it was passed on. This run "
               "cannot show which one.";
    }

    std::string advice() const {
        const bool has_gpu = ranks_[named_ranks_.front()].device >= 0;
        const std::string hosts = name_hosts(hosts_of_ranks(named_ranks_, ranks_));
        if (is(Kind::overrun)) {
            return fmt::format("Try another version of {}. If that does not help, drain {}.", has_gpu ? "NCCL" : "MPI",
                               hosts);
        }
        if (!is_attributed() || is(Kind::different_wrong_values)) return search_advice;
        return fmt::format("Drain {}, and check dmesg there for {} errors.", hosts,
                           has_gpu ? fmt::format("GPU ({}) and NIC", gpu_vendor.error_log_tag) : "memory and NIC");
    }

    /// Each of its sentences starts with a space. Ranks that only received wrong data from the faulty rank are counted
    /// and not named, so that a search of the output for a host finds only its own faults.
    std::string evidence() const {
        if (is(Kind::overrun)) return "";
        const std::size_t receivers = attribution_.wrong_outputs.size();
        if (is(Kind::changed_input)) {
            return position(example().input) +
                   (receivers == 0 ? "" : fmt::format(" As a result, {} got wrong data.", count_of(receivers, "rank")));
        }
        const std::string details = position(example().output) + damage();
        if (!is(Kind::every_receiver)) return details + sender();
        return fmt::format(" In all, {} got {}.{}", count_of(receivers, "rank"), wrong_elements(), details);
    }

    std::string position(const WrongRange& range) const {
        const std::uint64_t size = bytes_of(parse_data_type(row_.dtype));
        return fmt::format(
            " The first wrong element is at byte offset {} (element {}): expected 0x{:0{}x}, actual 0x{:0{}x}.{}",
            range.offset_bytes, range.offset_bytes / size, range.expected_bits, 2 * size, range.actual_bits, 2 * size,
            range.wrong > 1 ? fmt::format(" The wrong elements span {} bytes.", range.end_bytes - range.offset_bytes)
                            : "");
    }

    std::string damage() const {
        const DamageDiagnosis& diagnosis = example().diagnosis;
        switch (diagnosis.damage) {
            case Damage::flipped:
                return fmt::format(" The data has {}.", count_of(diagnosis.flipped_bits, "flipped bit"));
            case Damage::never_written: return " The data was never written.";
            case Damage::zeroed: return " The wrong data is all zeros.";
            case Damage::stale:
                return fmt::format(" The data is stale: it is left over from {}.",
                                   diagnosis.stale_call == DamageDiagnosis::previous_row
                                       ? "the last call of the previous row"
                                       : context_.order.describe(diagnosis.stale_call));
            case Damage::misplaced:
                return fmt::format(" The data is misplaced: it belongs at byte offset {} of {}.",
                                   diagnosis.source_offset_bytes, source_of_misplaced_data());
            case Damage::unrecognised: break;
        }
        return "";
    }

    std::string source_of_misplaced_data() const {
        const int source = example().diagnosis.source;
        if (source < 0) return "the result";
        const int rank = group_.ranks[source];
        if (!is_attributed() || rank == attribution_.faulty_rank) return fmt::format("rank {}'s input", rank);
        return source == example().sender ? "the sender's input" : "another rank's input";
    }

    /// Data that all ranks share may have been relayed, so for such data only the origin is known. If the other ranks
    /// got it intact, the origin is healthy and is not named. A direct sender is always a suspect.
    std::string sender() const {
        if (context_.shares_output && is_attributed()) return "";
        const auto was_received = [&](const Mismatch& one) {
            return one.sender >= 0 && group_.ranks[one.sender] != one.rank;
        };
        const Mismatch& last = *attribution_.wrong_outputs.back();
        const Mismatch& receiver = was_received(last) ? last : example();
        if (!was_received(receiver)) return "";
        return fmt::format(
            " {} {} {}{}.{}", receiver.has_one_sender ? "The data" : "The first wrong element",
            context_.shares_output ? "came from" : "was sent by", describe(ranks_[group_.ranks[receiver.sender]]),
            attribution_.inputs_are_intact ? ", whose input is intact" : "",
            is_attributed() ? " The sender or its link may also be the cause. Run fabric_test to test both ends." : "");
    }

    Attribution attribution_;
    const Group& group_;
    const Row& row_;
    const std::vector<Rank>& ranks_;
    const MismatchContext& context_;
    std::vector<int> named_ranks_;  ///< the ranks that the finding starts with
    std::string fold_key_;          ///< the text without those ranks and their hosts
};

/// For a row in which nothing else was wrong. Each of these allreduces takes the result of the previous one as its
/// input, so an error spreads to other ranks.
Finding wrong_barrier_result(const Row& row, const std::vector<Mismatch>& mismatches, const std::vector<Rank>& ranks,
                             const MismatchContext& context) {
    std::vector<int> numbers;
    for (const Mismatch& one : mismatches) {
        if (one.in_alignment) numbers.push_back(one.rank);
    }
    return {.kind = Verdict::corrupt,
            .text = fmt::format(
                "{} a wrong result from the one-byte allreduce that serves as a barrier, {}. This run cannot "
                "show which rank or link damaged the data. {}{}",
                ranks_have(numbers, ranks, context), at_row(row, context), search_advice, how_to_repeat(context)),
            .diagnosis = unknown_cause("wrong data in a collective", "run fabric_test")};
}

}  // namespace

std::vector<Finding> judge_mismatches(const Row& row, const std::vector<Mismatch>& mismatches,
                                      const std::vector<Rank>& ranks, const MismatchContext& context) {
    std::map<int, std::vector<const Mismatch*>> by_group;
    for (const Mismatch& one : mismatches) by_group[ranks[one.rank].group].push_back(&one);

    const std::vector<Group> groups = groups_of(ranks);
    std::vector<FindingWriter> writers;
    std::set<int> unlisted;
    for (const Group& group : groups) {
        for (const Attribution& attribution : attribute_mismatches(by_group[group.number], group, context)) {
            const FindingWriter writer(attribution, group, row, ranks, context);
            if (std::ranges::any_of(writers, [&](FindingWriter& earlier) { return earlier.try_fold(writer); }))
                continue;
            if (writers.size() < max_findings) {
                writers.push_back(writer);
                continue;
            }
            unlisted.insert(attribution.example->rank);
            for (const Mismatch* each : attribution.wrong_outputs) unlisted.insert(each->rank);
        }
    }
    std::vector<Finding> findings(writers.size());
    std::ranges::transform(writers, findings.begin(), &FindingWriter::finding);
    if (!unlisted.empty()) {
        findings.push_back(
            {Verdict::corrupt, -1, "",
             fmt::format("{} wrong data too, {}. {}", ranks_have({unlisted.begin(), unlisted.end()}, ranks, context),
                         at_row(row, context), search_advice)});
    }
    if (findings.empty() && !mismatches.empty())
        findings.push_back(wrong_barrier_result(row, mismatches, ranks, context));
    return findings;
}

}  // namespace rollcall
