#include "judge/corruption.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "core/data_type.hpp"
#include "core/host_names.hpp"
#include "core/text.hpp"
#include "judge/blame.hpp"

namespace rollcall {
namespace {

/// A fault that reaches thousands of ranks, each differently, must still be readable.
constexpr std::size_t most_findings = 16;

/// `rank 3 on node02 holds`, `ranks 0-7 on node01 and node02 hold`.
std::string who_holds(const std::vector<int>& numbers, const std::vector<Rank>& ranks) {
    if (numbers.size() == 1) return describe(ranks[numbers[0]]) + " holds";
    std::set<std::string> hosts;
    for (const int number : numbers) hosts.insert(ranks[number].host);
    return fmt::format("ranks {} on {} hold", fold_ranges(numbers), name_hosts({hosts.begin(), hosts.end()}));
}

/// Puts one group's charges into words.
class Clerk {
public:
    Clerk(const Row& row, const std::vector<Rank>& ranks, const Group& group, const Circumstances& circumstances)
        : row_(row), ranks_(ranks), group_(group), circumstances_(circumstances) {}

    Finding write(const Charge& charge) const {
        return {Verdict::corrupt, charge.culprit, charge.culprit >= 0 ? ranks_[charge.culprit].host : "",
                fmt::format("{} Repeat with: {}", account(charge), circumstances_.repeat_command)};
    }

private:
    std::string member(int number) const { return describe(ranks_[group_.ranks[number]]); }

    std::string holders(const Charge& charge) const {
        std::vector<int> numbers;
        numbers.reserve(charge.holders.size());
        for (const Mismatch* holder : charge.holders) numbers.push_back(holder->rank);
        return who_holds(numbers, ranks_);
    }

    std::string when(const Mismatch& one) const {
        return fmt::format("at {}, in {}{}", describe(row_), circumstances_.order.describe(one.check),
                           one.failed_checks > 1 ? " and in " + count_of(one.failed_checks - 1, "more call") : "");
    }

    std::string where(const Blemish& blemish) const {
        const std::uint64_t size = bytes_of(parse_data_type(row_.dtype));
        return fmt::format(
            "The first is at byte offset {} (element {}): expected 0x{:0{}x}, actual 0x{:0{}x}.{}",
            blemish.offset_bytes, blemish.offset_bytes / size, blemish.expected_bits, 2 * size, blemish.actual_bits,
            2 * size,
            blemish.wrong > 1 ? fmt::format(" They span {} bytes.", blemish.end_bytes - blemish.offset_bytes) : "");
    }

    std::string what(const Diagnosis& diagnosis) const {
        switch (diagnosis.damage) {
            case Damage::flipped: return fmt::format("It has {}.", count_of(diagnosis.flipped_bits, "flipped bit"));
            case Damage::never_written: return "It was never written.";
            case Damage::zeroed: return "It is zeros.";
            case Damage::stale:
                return diagnosis.stale_check == Diagnosis::previous_row
                           ? "It is stale, from the last call of the previous row."
                           : fmt::format("It is stale, from {}.", circumstances_.order.describe(diagnosis.stale_check));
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
                           circumstances_.shares_output ? "came from" : "was sent by", member(one.sender),
                           input_is_intact ? ", whose input is intact" : "");
    }

    std::string inference(const Charge& charge) const {
        const bool inputs_are_intact = circumstances_.reduces && charge.inputs_are_intact;
        switch (charge.kind) {
            case Charge::Kind::every_receiver:
                return " Every rank that it sent to holds wrong data from it alone, so it is at fault.";
            case Charge::Kind::agreeing_holders:
                return fmt::format(
                    " {} agree on it, so it arose at or before the first of them{}; where cannot be told.",
                    charge.holders.size() == group_.ranks.size() ? "All ranks" : "They",
                    inputs_are_intact ? ", though no input changed" : "");
            case Charge::Kind::one_of_several:
                return " Other ranks hold wrong data too, so it may have arisen elsewhere.";
            default:
                if (group_.ranks.size() == 1) return "";
                if (circumstances_.shares_output)
                    return " The other ranks have it right, so this one received it wrong.";
                return charge.culprit < 0 ? " No other rank holds this result, so it may have arisen on the way." : "";
        }
    }

    std::string account(const Charge& charge) const {
        const Mismatch& one = *charge.subject;
        if (charge.kind == Charge::Kind::overrun) {
            return fmt::format("{} had {} written {}, at {}.", describe(ranks_[one.rank]),
                               count_of(one.overrun.bytes, "byte"), one.overrun.place, describe(row_));
        }
        if (charge.kind == Charge::Kind::changed_input) {
            return fmt::format("{} had {} of its input change {}. {}{}", describe(ranks_[one.rank]),
                               count_of(one.input.wrong, "element"), when(one), where(one.input),
                               charge.holders.empty() ? "" : fmt::format(" So {} wrong data.", holders(charge)));
        }
        std::uint64_t wrong = 0;
        for (const Mismatch* holder : charge.holders) wrong += holder->output.wrong;
        const Mismatch& receiver = *charge.holders.back();
        const bool last_is_receiver = receiver.sender >= 0 && group_.ranks[receiver.sender] != receiver.rank;
        return fmt::format("{} {} {}. {} {}{}{}", holders(charge), count_of(wrong, "wrong element"), when(one),
                           where(one.output), what(one.diagnosis),
                           sender(last_is_receiver ? receiver : one, charge.inputs_are_intact), inference(charge));
    }

    const Row& row_;
    const std::vector<Rank>& ranks_;
    const Group& group_;
    const Circumstances& circumstances_;
};

/// For a row in which nothing else was wrong. Each such allreduce takes the result of the last, so an error spreads.
Finding wrong_alignment(const Row& row, const std::vector<Mismatch>& mismatches, const std::vector<Rank>& ranks,
                        const Circumstances& circumstances) {
    std::vector<int> holders;
    for (const Mismatch& one : mismatches) {
        if (one.in_alignment) holders.push_back(one.rank);
    }
    return {Verdict::corrupt, -1, "",
            fmt::format("{} a wrong result of the one-byte allreduce that lines the ranks up, at {}. Where it arose "
                        "cannot be told. Repeat with: {}",
                        who_holds(holders, ranks), describe(row), circumstances.repeat_command)};
}

}  // namespace

std::vector<Finding> judge_mismatches(const Row& row, const std::vector<Mismatch>& mismatches,
                                      const std::vector<Rank>& ranks, const Circumstances& circumstances) {
    std::map<int, std::vector<const Mismatch*>> by_group;
    for (const Mismatch& one : mismatches) by_group[ranks[one.rank].group].push_back(&one);

    std::vector<Finding> findings;
    std::set<int> rest;
    for (const Group& group : groups_of(ranks)) {
        for (const Charge& charge : bring_charges(by_group[group.number], group, circumstances)) {
            if (findings.size() < most_findings) {
                findings.push_back(Clerk(row, ranks, group, circumstances).write(charge));
                continue;
            }
            rest.insert(charge.subject->rank);
            for (const Mismatch* holder : charge.holders) rest.insert(holder->rank);
        }
    }
    if (!rest.empty()) {
        findings.push_back(
            {Verdict::corrupt, -1, "",
             fmt::format("{} wrong elements too at {}.", who_holds({rest.begin(), rest.end()}, ranks), describe(row))});
    }
    if (findings.empty() && !mismatches.empty())
        findings.push_back(wrong_alignment(row, mismatches, ranks, circumstances));
    return findings;
}

}  // namespace rollcall
