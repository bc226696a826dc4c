#include "job_logs/culprits/hang_analysis.hpp"

#include <fmt/format.h>

#include "core/text.hpp"

namespace rollcall::job_logs {

const char* name_of(HangOutcome outcome) {
    switch (outcome) {
        case HangOutcome::no_hang: return "no_hang";
        case HangOutcome::culprits: return "culprits";
        case HangOutcome::same_call: return "same_call";
        case HangOutcome::cannot_tell: break;
    }
    return "cannot_tell";
}

const char* name_of(CulpritReason reason) {
    switch (reason) {
        case CulpritReason::call_not_made: return "call_not_made";
        case CulpritReason::different_call: return "different_call";
        case CulpritReason::no_dump: return "no_dump";
        case CulpritReason::no_report: return "no_report";
        case CulpritReason::call_not_started: return "call_not_started";
        case CulpritReason::call_not_finished: return "call_not_finished";
        case CulpritReason::own_error: break;
    }
    return "own_error";
}

std::string name_ranks(const std::vector<int>& ranks) {
    return (ranks.size() == 1 ? "rank " : "ranks ") + fold_ranges(ranks);
}

std::string describe_without_group(const GroupCall& call) {
    std::string text = call.name.empty() ? "call" : call.name;
    if (call.number >= 0) text += fmt::format(" #{}", call.number);
    if (call.peer >= 0) text += fmt::format(" {} rank {}", call.name == "send" ? "to" : "from", call.peer);
    if (call.count >= 0)
        text += fmt::format(" ({})", count_of(call.count, call.type.empty() ? "element" : call.type + " element"));
    return text;
}

std::string describe(const GroupCall& call) {
    std::string text = describe_without_group(call);
    if (call.group.empty()) return text;
    std::string details = call.description == "undefined" ? "" : call.description;
    if (!call.members.empty()) details += (details.empty() ? "" : ", ") + name_ranks(call.members);
    text += " of group " + call.group;
    return details.empty() ? text : fmt::format("{} ({})", text, details);
}

}  // namespace rollcall::job_logs
