#include "judge/corruption.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "core/data_type.hpp"
#include "core/host_names.hpp"
#include "core/text.hpp"
#include "judge/attribution.hpp"

namespace rollcall {
namespace {

/// A fault that reaches thousands of ranks, each differently, must still be readable.
constexpr std::size_t max_findings = 16;

/// `rank 3 on node02 holds`, `ranks 0-7 on node01 and node02 hold`.
std::string who_holds(const std::vector<int>& numbers, const std::vector<Rank>& ranks) {
    if (numbers.size() == 1) return describe(ranks[numbers[0]]) + " holds";
    std::set<std::string> hosts;
    for (const int number : numbers) hosts.insert(ranks[number].host);
    return fmt::format("ranks {} on {} hold", fold_ranges(numbers), name_hosts({hosts.begin(), hosts.end()}));
}

/// Puts one group's charges into words.
class FindingWriter {
public:
    FindingWriter(const Row& row, const std::vector<Rank>& ranks, const Group& group, const MismatchContext& context)
        : row_(row), ranks_(ranks), group_(group), context_(context) {}

    Finding write(const Attribution& attribution) const {
        return {Verdict::corrupt, attribution.culprit, attribution.culprit >= 0 ? ranks_[attribution.culprit].host : "",
                fmt::format("{} Repeat with: {}", account(attribution), context_.repeat_command)};
    }

private:
    std::string member(int number) const { return describe(ranks_[group_.ranks[number]]); }

    std::string wrong_outputs(const Attribution& attribution) const {
        std::vector<int> numbers;
        numbers.reserve(attribution.wrong_outputs.size());
        for (const Mismatch* wrong_output : attribution.wrong_outputs) numbers.push_back(wrong_output->rank);
        return who_holds(numbers, ranks_);
    }

    std::string when(const Mismatch& one) const {
        return fmt::format(
            "at {}, in {}{}", describe(row_), context_.order.describe(one.check),
            one.failed_verifications > 1 ? " and in " + count_of(one.failed_verifications - 1, "more call") : "");
    }

    std::string where(const WrongRange& wrong_range) const {
        const std::uint64_t size = bytes_of(parse_data_type(row_.dtype));
        return fmt::format("The first is at byte offset {} (element {}): expected 0x{:0{}x}, actual 0x{:0{}x}.{}",
                           wrong_range.offset_bytes, wrong_range.offset_bytes / size, wrong_range.expected_bits,
                           2 * size, wrong_range.actual_bits, 2 * size,
                           wrong_range.wrong > 1
                               ? fmt::format(" They span {} bytes.", wrong_range.end_bytes - wrong_range.offset_bytes)
                               : "");
    }

    std::string what(const DamageDiagnosis& diagnosis) const {
        switch (diagnosis.damage) {
            case Damage::flipped: return fmt::format("It has {}.", count_of(diagnosis.flipped_bits, "flipped bit"));
            case Damage::never_written: return "It was never written.";
            case Damage::zeroed: return "It is zeros.";
            case Damage::stale:
                return diagnosis.stale_call == DamageDiagnosis::previous_row
                           ? "It is stale, from the last call of the previous row."
                           : fmt::format("It is stale, from {}.", context_.order.describe(diagnosis.stale_call));
            case Damage::misplaced:
                return fmt::format("It is misplaced, from byte offset {} of {}.", diagnosis.source_offset_bytes,
                                   diagnosis.source < 0
                                       ? "the result"
                                       : fmt::format("rank {}'s input", group_.ranks[diagnosis.source]));
            case Damage::unrecognised: break;
        }
        return "It matches no data that was looked for.";
    }

    /// Shared data may have been relayed, so there only its origin is known.
    std::string sender(const Mismatch& one, bool input_is_intact) const {
        if (one.sender < 0 || group_.ranks[one.sender] == one.rank) return "";
        return fmt::format(" {} {} {}{}.", one.has_one_sender ? "It" : "The first",
                           context_.shares_output ? "came from" : "was sent by", member(one.sender),
                           input_is_intact ? ", whose input is intact" : "");
    }

    std::string inference(const Attribution& attribution) const {
        const bool inputs_are_intact = context_.reduces && attribution.inputs_are_intact;
        switch (attribution.kind) {
            case Attribution::Kind::every_receiver:
                return " Every rank that it sent to holds wrong data from it alone, so it is at fault.";
            case Attribution::Kind::same_wrong_value:
                return fmt::format(
                    " {} agree on it, so it arose at or before the first of them{}; where cannot be told.",
                    attribution.wrong_outputs.size() == group_.ranks.size() ? "All ranks" : "They",
                    inputs_are_intact ? ", though no input changed" : "");
            case Attribution::Kind::different_wrong_values:
                return " Other ranks hold wrong data too, so it may have arisen elsewhere.";
            default:
                if (group_.ranks.size() == 1) return "";
                if (context_.shares_output) return " The other ranks have it right, so this one received it wrong.";
                return attribution.culprit < 0 ? " No other rank holds this result, so it may have arisen on the way."
                                               : "";
        }
    }

    std::string account(const Attribution& attribution) const {
        const Mismatch& one = *attribution.subject;
        if (attribution.kind == Attribution::Kind::overrun) {
            return fmt::format("{} had {} written {}, at {}.", describe(ranks_[one.rank]),
                               count_of(one.overrun.bytes, "byte"), one.overrun.place, describe(row_));
        }
        if (attribution.kind == Attribution::Kind::changed_input) {
            return fmt::format(
                "{} had {} of its input change {}. {}{}", describe(ranks_[one.rank]),
                count_of(one.input.wrong, "element"), when(one), where(one.input),
                attribution.wrong_outputs.empty() ? "" : fmt::format(" So {} wrong data.", wrong_outputs(attribution)));
        }
        std::uint64_t wrong = 0;
        for (const Mismatch* wrong_output : attribution.wrong_outputs) wrong += wrong_output->output.wrong;
        const Mismatch& receiver = *attribution.wrong_outputs.back();
        const bool last_is_receiver = receiver.sender >= 0 && group_.ranks[receiver.sender] != receiver.rank;
        return fmt::format("{} {} {}. {} {}{}{}", wrong_outputs(attribution), count_of(wrong, "wrong element"),
                           when(one), where(one.output), what(one.diagnosis),
                           sender(last_is_receiver ? receiver : one, attribution.inputs_are_intact),
                           inference(attribution));
    }

    const Row& row_;
    const std::vector<Rank>& ranks_;
    const Group& group_;
    const MismatchContext& context_;
};

/// For a row in which nothing else was wrong. Each such allreduce takes the result of the last, so an error spreads.
Finding wrong_alignment(const Row& row, const std::vector<Mismatch>& mismatches, const std::vector<Rank>& ranks,
                        const MismatchContext& context) {
    std::vector<int> wrong_outputs;
    for (const Mismatch& one : mismatches) {
        if (one.in_alignment) wrong_outputs.push_back(one.rank);
    }
    return {Verdict::corrupt, -1, "",
            fmt::format("{} a wrong result of the one-byte allreduce that lines the ranks up, at {}. Where it arose "
                        "cannot be told. Repeat with: {}",
                        who_holds(wrong_outputs, ranks), describe(row), context.repeat_command)};
}

}  // namespace

std::vector<Finding> judge_mismatches(const Row& row, const std::vector<Mismatch>& mismatches,
                                      const std::vector<Rank>& ranks, const MismatchContext& context) {
    std::map<int, std::vector<const Mismatch*>> by_group;
    for (const Mismatch& one : mismatches) by_group[ranks[one.rank].group].push_back(&one);

    std::vector<Finding> findings;
    std::set<int> rest;
    for (const Group& group : groups_of(ranks)) {
        for (const Attribution& attribution : attribute_mismatches(by_group[group.number], group, context)) {
            if (findings.size() < max_findings) {
                findings.push_back(FindingWriter(row, ranks, group, context).write(attribution));
                continue;
            }
            rest.insert(attribution.subject->rank);
            for (const Mismatch* wrong_output : attribution.wrong_outputs) rest.insert(wrong_output->rank);
        }
    }
    if (!rest.empty()) {
        findings.push_back(
            {Verdict::corrupt, -1, "",
             fmt::format("{} wrong elements too at {}.", who_holds({rest.begin(), rest.end()}, ranks), describe(row))});
    }
    if (findings.empty() && !mismatches.empty()) findings.push_back(wrong_alignment(row, mismatches, ranks, context));
    return findings;
}

}  // namespace rollcall
