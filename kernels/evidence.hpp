#pragma once

#include "kernels/device.hpp"

// The next check overwrites what the last one found, and the host does not look in between. So a rank keeps the
// evidence of its first failed check beside its buffers.

namespace rollcall::kernels {

/// What a verification is of.
enum class Subject : std::uint8_t {
    output,
    output_otherwise,  ///< against the other result that NCCL may give
    input,
    guards,
};

struct Exhibit {
    static constexpr std::uint64_t window_bytes = 2048;

    std::int64_t check = -1;
    bool is_otherwise = false;
    Tally output;
    Tally input;
    unsigned char output_window[window_bytes] = {};  ///< from the first wrong element, as far as the last
    unsigned char input_element[8] = {};             ///< the first that is wrong
};

struct Evidence {
    Tally tallies[4];  ///< by Subject, for the check under way; the guards' is never cleared
    std::uint64_t wrong = 0;
    std::uint64_t failed_checks = 0;
    std::int64_t last_failed_check = -1;
    Exhibit first;
};

/// Ends a check. A buffer that was not verified has a count of 0.
struct Closing {
    std::int64_t check;
    bool has_other_result;
    std::uint64_t element_bytes;
    const void* output;
    std::uint64_t output_count;
    const void* input;
    std::uint64_t input_count;
};

ROLLCALL_SHARED void copy_wrong_elements(const void* buffer, const Tally& tally, std::uint64_t element_bytes,
                                         unsigned char* to, std::uint64_t room) {
    if (tally.wrong == 0) return;
    const auto* const from = static_cast<const unsigned char*>(buffer) + tally.first * element_bytes;
    const auto bytes = lesser<std::uint64_t>((tally.last - tally.first + 1) * element_bytes, room);
    for (std::uint64_t i = 0; i < bytes; ++i) to[i] = from[i];
}

/// Returns whether the check failed.
ROLLCALL_SHARED bool close_check(const Closing& closing, Evidence& evidence) {
    Tally& usual = evidence.tallies[static_cast<int>(Subject::output)];
    Tally& other = evidence.tallies[static_cast<int>(Subject::output_otherwise)];
    Tally& input = evidence.tallies[static_cast<int>(Subject::input)];
    // The whole output must follow one way of scaling, so that accepting two hides no flipped bit.
    const bool is_otherwise = closing.has_other_result && other.wrong < usual.wrong;
    const Tally output = is_otherwise ? other : usual;
    const bool has_failed = output.wrong + input.wrong > 0;
    if (has_failed) {
        // In place, an element may be in both.
        evidence.wrong += output.wrong > 0 ? output.wrong : input.wrong;
        evidence.last_failed_check = closing.check;
        if (evidence.failed_checks++ == 0) {
            Exhibit& exhibit = evidence.first;
            exhibit.check = closing.check;
            exhibit.is_otherwise = is_otherwise;
            exhibit.output = output;
            exhibit.input = input;
            copy_wrong_elements(closing.output, output, closing.element_bytes, exhibit.output_window,
                                Exhibit::window_bytes);
            copy_wrong_elements(closing.input, input, closing.element_bytes, exhibit.input_element,
                                closing.element_bytes);
        }
    }
    usual = other = input = Tally{};
    return has_failed;
}

struct CloseArgs {
    Closing closing;
    Evidence* evidence;
    std::uint32_t* failed_checks;  ///< in pinned host memory
};

/// For one thread.
ROLLCALL_KERNEL void close_kernel(CloseArgs args);

}  // namespace rollcall::kernels
