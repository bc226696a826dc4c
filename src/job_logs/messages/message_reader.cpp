#include "job_logs/messages/message_reader.hpp"

#include <algorithm>

#include "nccl_log/nccl_line.hpp"

namespace rollcall::job_logs {

// The messages of several ranks may be joined in one line, and a rank whose timeout is missed looks like a culprit.
void MessageReader::take(std::string_view line) {
    for (std::size_t next = line.find("[rank", line.find(".cpp:")); next != std::string_view::npos;
         next = line.find("[rank", line.find(".cpp:"))) {
        take_message(line.substr(0, next));
        line.remove_prefix(next);
    }
    take_message(line);
}

void MessageReader::take_message(std::string_view line) {
    const PrefixedLine split = split_prefixes(line);
    take_writer(split);
    // Most lines of most logs are these, and only one that something else was joined to can matter here.
    if (split.rank < 0 && mentions(line, " NCCL INFO ") && !mentions(line, "WorkNCCL(")) return;
    torch_.take(split);
    ras_text_.take(split.text);
    ras_json_.take(split.text);
    kernel_.take(line);
}

void MessageReader::take_writer(const PrefixedLine& line) {
    // Other lines may have `[rank3]:` from torchrun, with the local rank.
    if (line.rank >= 0 && (line.text.starts_with("Traceback") || mentions(line.text, "ProcessGroupNCCL.cpp"))) {
        if (!line.host.empty()) messages_.prefixed_hosts.emplace(line.rank, line.host);
        if (!line.label.empty()) labelled_ranks_.emplace(line.label, line.rank);
    }
    messages_.highest_rank = std::max(messages_.highest_rank, line.rank);
    if (line.rank >= 0) messages_.ranks_with_output.insert(line.rank);
    if (line.label.empty()) return;
    if (const auto nccl = parse_nccl_line(line.text); nccl && nccl->host.data() == line.text.data()) {
        const auto [known, is_new] = host_of_label_.try_emplace(std::string(line.label), nccl->host);
        if (!is_new && known->second != nccl->host) known->second.clear();
    }
}

JobMessages MessageReader::finish() {
    torch_.finish();
    ras_json_.finish();
    for (const WatchdogMessage& message : messages_.watchdog)
        if (message.report.rank >= 0) messages_.ranks_with_output.insert(message.report.rank);
    messages_.has_shared_output = messages_.ranks_with_output.size() > 1;
    messages_.kernel = kernel_.errors();
    messages_.killed = kernel_.killed();
    for (const auto& [label, rank] : labelled_ranks_) {
        if (const std::string& host = host_of_label_[label]; !host.empty())
            messages_.labelled_hosts.emplace(rank, host);
    }
    return std::move(messages_);
}

}  // namespace rollcall::job_logs
