#pragma once

#include <fmt/format.h>

#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

namespace fake_gpu {

/// Whether a failure is the caller's fault, and so gets a line on stderr, or could happen to a correct program.
enum class Cause { caller, environment };

/// Thrown inside a stand-in, and turned into `code` at its C interface.
template <class Code>
struct Failure : std::runtime_error {
    Failure(Code error, const std::string& text, Cause whose = Cause::caller)
        : std::runtime_error(text), code(error), cause(whose) {}

    Code code;
    Cause cause;
};

template <class Code, class... Args>
void require(bool holds, Code code, fmt::format_string<Args...> text, Args&&... args) {
    if (!holds) throw Failure<Code>(code, fmt::format(text, std::forward<Args>(args)...));
}

void complain(std::string_view subject, std::string_view text);

/// 0 for the main thread, and counted from 1 for the others as they ask. Unlike a thread's id, it is never reused.
unsigned thread_number();

bool tracing();
void append_to_trace(std::string_view line);

template <class... Args>
void trace(fmt::format_string<Args...> text, Args&&... args) {
    if (tracing()) append_to_trace(fmt::format(text, std::forward<Args>(args)...));
}

/// A count that is not back at zero when the process exits is a leak.
void count_handles(const char* kind, int change);

/// State that is never destroyed, because a stream's thread may still run while the process exits.
template <class State>
State& never_destroyed() {
    static auto* const state = new State;
    return *state;
}

}  // namespace fake_gpu
