#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "core/blamed_parts.hpp"
#include "report/model/wording.hpp"
#include "report/page/sections.hpp"

namespace rollcall::reports {
namespace {

constexpr std::size_t max_open_faults = 8;
constexpr std::size_t max_shown_faults = 200;
constexpr std::size_t max_parts_of_a_fault = 8;
constexpr std::size_t max_evidence_bytes = 1'000;

// What page.css leaves for faults on the first sheet of Letter paper, which is shorter than A4.
constexpr std::size_t first_page_lines = 44;
constexpr std::size_t printed_line_length = 100;

Cell identity_fact(const Fault& fault) {
    if (fault.parts.empty()) return {"The run did not record the part's identity.", "Part", "quiet"};
    Cell cell{describe_part(fault.parts[0]), fault.parts.size() == 1 ? "Part" : "Parts"};
    for (std::size_t nth = 1; nth < std::min(fault.parts.size(), max_parts_of_a_fault); ++nth)
        cell.further_lines.push_back(describe_part(fault.parts[nth]));
    if (fault.parts.size() > max_parts_of_a_fault) {
        cell.further_lines.push_back(fmt::format("The JSON report has {}.",
                                                 amount_text(fault.parts.size() - max_parts_of_a_fault, "more part")));
    }
    return cell;
}

std::string figure_beside_peers(const Diagnosis& diagnosis) {
    const auto text_of = [&](double value) {
        const bool is_one_of_a_count =
            value == 1 && diagnosis.unit.ends_with('s') && !diagnosis.unit.ends_with("/s") && diagnosis.unit.size() > 2;
        return with_unit(
            value, std::string_view(diagnosis.unit).substr(0, diagnosis.unit.size() - (is_one_of_a_count ? 1 : 0)));
    };
    std::string own = text_of(diagnosis.value);
    if (diagnosis.peer_value < 0) return own;
    const std::string text = fmt::format("{}, against {} for its peers", own, text_of(diagnosis.peer_value));
    return diagnosis.peer_value > 0 ? fmt::format("{} ({})", text, change_text(diagnosis.value, diagnosis.peer_value))
                                    : text;
}

/// To the second, so that it can be found in the host's logs.
std::string exact_time_text(const std::string& time) {
    return unix_time_of(time) ? fmt::format("{} {} UTC", time.substr(0, 10), time.substr(11, 8)) : date_text(time);
}

std::string occurrences_text(const Occurrences& seen) {
    std::string last = fmt::format("{}, in {} run {}", exact_time_text(seen.last), seen.test, seen.run_id);
    if (seen.runs == 1) return last;
    return fmt::format("In {}: first {}; last {}", amount_text(seen.runs, "run"), exact_time_text(seen.first), last);
}

std::string as_sentence(std::string text) {
    if (text.empty()) return text;
    text[0] = static_cast<char>(std::toupper(static_cast<unsigned char>(text[0])));
    return text.ends_with('.') ? text : text + '.';
}

Card fault_card(const Report& report, const ReportedFault& entry) {
    const Fault& fault = entry.fault;
    const std::string part = name_faulty_part(fault);
    Card card{
        .title = fmt::format("{}{}: {}", part == "host" ? "" : part + " on ", fault.host, fault.diagnosis.symptom),
        .badge = verdict_cell(fault.kind),
        .command = fault.repeat_command,
        .facts = {identity_fact(fault)}};
    if (!fault.diagnosis.unit.empty()) card.facts.push_back({figure_beside_peers(fault.diagnosis), "Figure"});
    card.facts.push_back(
        {occurrences_text(entry.seen), "Seen", "", report.host ? "" : anchor_of(report, entry.seen.run_id)});
    if (entry.passed_since) {
        card.subtitle = "The host has passed since.";
        card.facts.push_back({date_text(*entry.passed_since), "Last passed"});
    }
    if (!entry.moved_to.empty()) card.facts.push_back({fmt::format("The GPU is now in {}.", entry.moved_to), "Moved"});
    std::string evidence = evidence_of(fault);
    if (evidence.size() > max_evidence_bytes)
        evidence = evidence.substr(0, evidence.rfind(' ', max_evidence_bytes)) + " …";
    card.facts.push_back({evidence, "Evidence", "quiet"});
    card.facts.push_back({as_sentence(fault.diagnosis.next_step), "Next step"});
    return card;
}

std::size_t printed_lines(const Card& card) {
    const auto lines_of = [](const std::string& text) { return 1 + text.size() / printed_line_length; };
    std::size_t lines = 2 + lines_of(card.command);
    for (const Cell& fact : card.facts) {
        lines += lines_of(fact.text);
        for (const std::string& line : fact.further_lines) lines += lines_of(line);
    }
    return lines;
}

/// At least one.
std::size_t count_on_first_page(const std::vector<Card>& cards) {
    std::size_t count = 0;
    for (std::size_t lines = 0; count < cards.size(); ++count) {
        lines += printed_lines(cards[count]);
        if (count > 0 && lines > first_page_lines) break;
    }
    return count;
}

}  // namespace

std::vector<Section> fault_sections(const Report& report) {
    const std::size_t count = report.faults.size();
    Section first{"Confirmed faults", "faults"};
    Section rest{amount_text(count - std::min(count, max_open_faults), "more fault"), "more-faults"};
    rest.is_collapsed = true;
    for (std::size_t nth = 0; nth < std::min(count, max_shown_faults); ++nth)
        (nth < max_open_faults ? first : rest).cards.push_back(fault_card(report, report.faults[nth]));
    if (count > 1) {
        const bool is_mixed = !report.faults.front().passed_since && report.faults.back().passed_since;
        first.remark = fmt::format("{}, the gravest first.{}", amount_text(count, "fault"),
                                   is_mixed ? " Those of hosts that have passed since come last." : "");
    }
    if (const std::size_t leading = count_on_first_page(first.cards); leading < count) {
        const std::size_t more = count - leading;
        first.cards.insert(
            first.cards.begin() + static_cast<std::ptrdiff_t>(leading),
            {.subtitle = fmt::format("{} follow{}.", amount_text(more, "more fault"), more == 1 ? "s" : "")});
    }
    if (count > max_shown_faults) {
        rest.remark = fmt::format("This report shows {} of {}. The JSON report has all of them.", max_shown_faults,
                                  amount_text(count, "fault"));
    }
    return {std::move(first), std::move(rest)};
}

}  // namespace rollcall::reports
