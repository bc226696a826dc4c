#include "nccl/debug_log.hpp"

#include <strings.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <cstdlib>

#include "common/settings.hpp"
#include "cuda/device.hpp"
#include "nccl/errors.hpp"

namespace fake_gpu {
namespace {

enum class LogLevel : std::uint8_t { none, version, warn, info };

struct DebugLog {
    DebugLog() {
        const std::string_view name = setting("NCCL_DEBUG").value_or("");
        if (same_word(name, "VERSION")) log_level = LogLevel::version;
        if (same_word(name, "WARN")) log_level = LogLevel::warn;
        if (same_word(name, "INFO") || same_word(name, "TRACE")) log_level = LogLevel::info;
        if (number_setting("FAKE_NCCL_NO_LOG", 0) != 0) log_level = LogLevel::none;

        std::string path(log_level >= LogLevel::warn ? setting("NCCL_DEBUG_FILE").value_or("") : "");
        if (const auto at = path.find("%h"); at != std::string::npos) path.replace(at, 2, host);
        if (const auto at = path.find("%p"); at != std::string::npos) path.replace(at, 2, std::to_string(getpid()));
        if (std::FILE* const opened = std::fopen(path.c_str(), "w")) {
            std::setvbuf(opened, nullptr, _IONBF, 0);
            file = opened;
        }
    }

    bool lets_through(std::string_view subsystems) const {
        const bool inverts = mask.starts_with('^');
        const auto listed = split(std::string_view(mask).substr(inverts ? 1 : 0), ',');
        return std::ranges::any_of(split(subsystems, ','), [&](std::string_view own) {
            return inverts != std::ranges::any_of(listed, [&](std::string_view each) {
                       return same_word(each, own) || same_word(each, "ALL");
                   });
        });
    }

    std::string head(int device) const { return fmt::format("{}:{}:{} [{}]", host, getpid(), gettid(), device); }
    void write(const std::string& text) const { std::fputs(text.c_str(), file); }

    LogLevel log_level = LogLevel::none;
    std::string mask{setting("NCCL_DEBUG_SUBSYS").value_or("INIT,BOOTSTRAP,ENV")};
    std::string host = host_name().substr(0, host_name().find('.'));
    std::FILE* file = stdout;
    std::atomic<bool> has_shown_version = false;
};

thread_local std::optional<int> thread_device;

}  // namespace

bool same_word(std::string_view one, std::string_view other) {
    return one.size() == other.size() && strncasecmp(one.data(), other.data(), one.size()) == 0;
}

int device_of_thread() {
    try {
        return thread_device ? *thread_device : current_device();
    } catch (const Failure<cudaError_t>&) {
        return 0;  // no GPU is visible
    }
}

void set_thread_device(int device) { thread_device = device; }

void log_info(std::string_view subsystems, int device, std::string_view text) {
    const auto& log = never_destroyed<DebugLog>();
    if (log.log_level == LogLevel::info && log.lets_through(subsystems))
        log.write(fmt::format("{} NCCL INFO {}\n", log.head(device), text));
}

void log_warning(std::string_view text) {
    const auto& log = never_destroyed<DebugLog>();
    if (log.log_level >= LogLevel::warn)
        log.write(fmt::format("\n{} stand-in.cpp:1 NCCL WARN {}\n", log.head(device_of_thread()), text));
    if (number_setting("FAKE_NCCL_ABORT_ON_WARNING", 0) != 0) std::abort();
}

void log_version(int rank) {
    auto& log = never_destroyed<DebugLog>();
    const int code = nccl_version();
    const bool is_old = code < 22200;
    if (log.log_level == LogLevel::none || (is_old && rank != 0) || log.has_shown_version.exchange(true)) return;
    const std::string text = fmt::format("NCCL version {}.{}.{}+cuda0.0", code / 10000, code / 100 % 100, code % 100);
    if (is_old) {
        std::printf("%s\n", text.c_str());
        std::fflush(stdout);
    }
    if (log.log_level == LogLevel::info && (!is_old || log.file != stdout))
        log.write(fmt::format("{} NCCL INFO {}\n", log.head(current_device()), text));
    if (log.log_level != LogLevel::info && !is_old) log.write(text + '\n');
}

}  // namespace fake_gpu
