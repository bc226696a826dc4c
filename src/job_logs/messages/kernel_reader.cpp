#include "job_logs/messages/kernel_reader.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/text.hpp"
#include "core/vendor.hpp"
#include "job_logs/messages/prefixed_line.hpp"
#include "nccl_log/nccl_line.hpp"

namespace rollcall::job_logs {
namespace {

/// From syslog's `... node03 kernel: `, or else from pdsh's `node03: `.
std::string_view host_of_kernel_line(std::string_view line) {
    if (const std::size_t tag = line.find(" kernel:"); tag != std::string_view::npos) {
        const std::string_view name = line.substr(0, tag).substr(line.substr(0, tag).rfind(' ') + 1);
        if (could_name_a_host(name) && name != "localhost") return name;
    }
    const std::size_t colon = line.find(": ");
    const std::string_view name = colon == std::string_view::npos ? "" : line.substr(0, colon);
    return could_name_a_host(name) && name != "kernel" && name != gpu_vendor.driver_log_tag ? name : "";
}

/// From dmesg's `[ 1843.308145]`, or -1.
double uptime_in(std::string_view line) {
    const std::string_view text = trim(word_after(line, "[", "]"));
    const double seconds = mentions(text, ".") ? to_number<double>(text).value_or(-1) : -1;
    return seconds < 1e10 ? seconds : -1;
}

}  // namespace

KernelReader::KernelReader(std::string file)
    : file_(std::move(file)), marker_(fmt::format("{}: {} (", gpu_vendor.driver_log_tag, gpu_vendor.error_log_tag)) {}

// `NVRM: Xid (PCI:0000:3b:00): 79, pid=4711, name=python, GPU has fallen off the bus.`
void KernelReader::take(std::string_view line) {
    if (const std::size_t at = line.find(marker_); at != std::string_view::npos) {
        const std::string_view head = line.substr(0, at);
        std::string_view rest = line.substr(at + marker_.size());
        if (rest.starts_with("PCI:")) rest.remove_prefix(4);
        const auto code = number_after(rest, "): ");
        if (!code) return;
        KernelLine error{.host = std::string(host_of_kernel_line(head)),
                         .file = file_,
                         .bus_id = to_lower(rest.substr(0, std::min(rest.find_first_of(" )"), std::size_t{32}))),
                         .code = *code,
                         .pid = number_after(rest, "pid=").value_or(-1),
                         .time = log_time_in(head)};
        if (error.time) error.time->second -= error.time->second % 60;
        if (!error.time) last_uptime_s_.try_emplace(error.host);
        uptime_of_error_s_[error] = error.time ? -1 : uptime_in(head);
    }
    if (const auto pid = number_after(line, "ut of memory: Killed process ")) {
        killed_.insert(
            {.host = std::string(host_of_kernel_line(line)), .file = file_, .pid = *pid, .time = log_time_in(line)});
    }
    if (last_uptime_s_.empty()) return;
    const auto last = last_uptime_s_.find(host_of_kernel_line(line));
    if (last != last_uptime_s_.end() && uptime_in(line) >= 0) last->second = uptime_in(line);
}

std::set<KernelLine> KernelReader::errors() const {
    std::set<KernelLine> errors;
    for (const auto& [logged, uptime_s] : uptime_of_error_s_) {
        KernelLine error = logged;
        if (uptime_s >= 0) error.age_s = static_cast<std::int64_t>(last_uptime_s_.at(error.host) - uptime_s);
        errors.insert(std::move(error));
    }
    return errors;
}

}  // namespace rollcall::job_logs
