#pragma once

#include <map>
#include <set>
#include <string>

#include "job_logs/messages/kernel_reader.hpp"
#include "job_logs/messages/ras_json.hpp"
#include "job_logs/messages/ras_text.hpp"
#include "job_logs/messages/torch_reader.hpp"

namespace rollcall::job_logs {

/// Reads one text file, in which all kinds of messages may be mixed. NCCL's own lines are left to `NcclLog`.
class MessageReader {
public:
    explicit MessageReader(std::string file) : kernel_(std::move(file)) {}
    MessageReader(const MessageReader&) = delete;
    MessageReader& operator=(const MessageReader&) = delete;

    void take(std::string_view line);
    /// Call it once, after the last line.
    JobMessages finish();

private:
    void take_message(std::string_view line);
    void take_writer(const PrefixedLine& line);

    JobMessages messages_;
    TorchReader torch_{messages_};
    RasTextReader ras_text_{messages_.ras};
    RasJsonReader ras_json_{messages_};
    KernelReader kernel_;
    std::set<std::pair<std::string, int>> labelled_ranks_;
    std::map<std::string, std::string> host_of_label_;  ///< empty if the lines disagree
};

}  // namespace rollcall::job_logs
