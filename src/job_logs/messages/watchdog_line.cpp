#include "job_logs/messages/watchdog_line.hpp"

#include <algorithm>

#include "nccl_log/nccl_line.hpp"

// The wordings are those of torch/csrc/distributed/c10d/ProcessGroupNCCL.cpp, from PyTorch 1.10 on.

namespace rollcall::job_logs {
namespace {

std::int64_t field_after_any(std::string_view text, std::initializer_list<std::string_view> markers) {
    const auto* const marker =
        std::ranges::find_if(markers, [&](std::string_view each) { return mentions(text, each); });
    return marker == markers.end() ? -1 : field_after(text, *marker);
}

// `[PG ID 2 PG GUID 4(dp) Rank 0]`, or earlier `[PG 4 (dp) Rank 0]` and `[PG 2 Rank 0]`. The number in the last form
// may be the process's own, which is no name.
void read_group(std::string_view text, WatchdogMessage& message) {
    const std::string_view tag = word_after(text, "[PG ", "]");
    message.group_rank = number_after(tag, " Rank ").value_or(number_after(text, "[Rank ").value_or(-1));
    WatchdogReport& report = message.report;
    report.description = word_after(tag, "(", ")");
    if (mentions(tag, "GUID ")) {
        report.group = word_after(tag, "GUID ", " (");
    } else if (!report.description.empty() || tag.starts_with("0 ")) {
        report.group = tag.substr(0, tag.find(' '));
    }
    const bool is_default = report.description == "default_pg" || (report.group == "0" && report.description.empty());
    if (report.rank < 0 && is_default && message.group_rank < most_logged_ranks) report.rank = message.group_rank;
}

template <class Value>
bool agree(const Value& one, const Value& other, const Value& unknown) {
    return one == other || one == unknown || other == unknown;
}

template <class Value>
void fill_in(Value& value, const Value& other, const Value& unknown) {
    if (value == unknown) value = other;
}

}  // namespace

std::optional<WatchdogMessage> parse_watchdog_line(const PrefixedLine& line) {
    const std::string_view text = line.text;
    const bool timed_out = mentions(text, "collective operation timeout") || mentions(text, "Timeout at NCCL work");
    const bool failed = mentions(text, "detected by watchdog at work") || mentions(text, "following async exception");
    const bool was_told = mentions(text, "Last enqueued NCCL work") && mentions(text, "Received a ");
    if (!timed_out && !failed && !was_told) return std::nullopt;

    WatchdogMessage message{.report = {.rank = line.rank},
                            .timed_out = timed_out,
                            .timeout_ms = field_after(text, "Timeout(ms)="),
                            .time = log_time_in(text)};
    WatchdogReport& report = message.report;
    read_group(text, message);
    report.number = field_after_any(text, {"SeqNum=", "at NCCL work: ", "at work: ", "at work sequence id: "});
    report.call = word_after(text, "OpType=", ", )");
    report.input_count = field_after(text, "NumelIn=");
    report.output_count = field_after(text, "NumelOut=");
    report.last_enqueued = field_after_any(text, {"ast enqueued NCCL work: ", "last enqueued work: "});
    report.last_completed = field_after_any(text, {"last completed NCCL work: ", "last completed work: "});
    // Other text, such as advice that a framework prints, may quote the words alone.
    if (report.number < 0 && report.call.empty() && !was_told) return std::nullopt;
    return message;
}

bool complete_message(WatchdogMessage& message, const WatchdogMessage& more) {
    WatchdogReport& report = message.report;
    const WatchdogReport& other = more.report;
    constexpr std::int64_t no_number = -1;
    const std::string no_text;
    if (!agree(report.rank, other.rank, -1) || !agree(report.group, other.group, no_text) ||
        !agree(report.call, other.call, no_text) || !agree(report.input_count, other.input_count, no_number))
        return false;
    fill_in(report.rank, other.rank, -1);
    for (const auto member : {&WatchdogReport::group, &WatchdogReport::description, &WatchdogReport::call})
        fill_in(report.*member, other.*member, no_text);
    for (const auto member : {&WatchdogReport::input_count, &WatchdogReport::output_count,
                              &WatchdogReport::last_enqueued, &WatchdogReport::last_completed})
        fill_in(report.*member, other.*member, no_number);
    fill_in(message.timeout_ms, more.timeout_ms, no_number);
    if (!message.time) message.time = more.time;
    message.timed_out = message.timed_out || more.timed_out;
    return true;
}

}  // namespace rollcall::job_logs
