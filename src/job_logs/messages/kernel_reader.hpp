#pragma once

#include <map>
#include <set>
#include <string>

#include "job_logs/messages/job_messages.hpp"

namespace rollcall::job_logs {

/// Reads the errors of GPUs in one file from dmesg, journalctl or syslog, which may hold the lines of many hosts.
class KernelReader {
public:
    explicit KernelReader(std::string file);

    void take(std::string_view line);
    std::set<KernelLine> errors() const;
    /// The processes that the kernel killed for lack of memory.
    const std::set<KernelLine>& killed() const { return killed_; }

private:
    std::string file_;
    std::set<KernelLine> killed_;
    std::string marker_;
    std::map<KernelLine, double> uptime_of_error_s_;            ///< of the last such line; -1 if it has none
    std::map<std::string, double, std::less<>> last_uptime_s_;  ///< of the hosts with errors
};

}  // namespace rollcall::job_logs
