#include "common/diagnostics.hpp"

#include <sysexits.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <mutex>

#include "common/settings.hpp"

namespace fake_gpu {
namespace {

constexpr const char* trace_setting = "FAKE_NCCL_TRACE";

struct OpenHandles {
    std::mutex mutex;
    std::map<std::string, int> open;
};

// A library's destructors run after the program's, so handles that static objects own are gone by now.
[[gnu::destructor]] void report_leaks() {
    auto& handles = never_destroyed<OpenHandles>();
    const std::scoped_lock lock(handles.mutex);
    std::string leaks;
    for (const auto& [kind, count] : handles.open) {
        if (count != 0) leaks += fmt::format("{}{} {}", leaks.empty() ? "" : ", ", count, kind);
    }
    if (leaks.empty()) return;
    complain("leaked at exit", leaks);
    std::fflush(nullptr);
    std::_Exit(EX_SOFTWARE);
}

}  // namespace

void complain(std::string_view subject, std::string_view text) {
    std::fputs(fmt::format("fake_gpu: {}: {}\n", subject, text).c_str(), stderr);
}

unsigned thread_number() {
    static std::atomic<unsigned> others = 0;
    thread_local const unsigned number = gettid() == getpid() ? 0 : ++others;
    return number;
}

bool tracing() { return setting(trace_setting).has_value(); }

void append_to_trace(std::string_view line) {
    const std::string path(setting(trace_setting).value_or(""));
    // One appending write a line keeps the lines of several processes whole.
    std::FILE* file = std::fopen(path.c_str(), "ae");
    if (file == nullptr) refuse_setting(trace_setting, path);
    fmt::print(file, "{} {} thread={}\n", getpid(), line, thread_number());
    std::fclose(file);
}

void count_handles(const char* kind, int change) {
    auto& handles = never_destroyed<OpenHandles>();
    const std::scoped_lock lock(handles.mutex);
    handles.open[kind] += change;
}

}  // namespace fake_gpu
