#pragma once

#include "kernels/device.hpp"

// The next check overwrites what the last one found, and the host does not look in between. So a rank keeps the
// evidence of its first failed check beside its buffers.

namespace rollcall::kernels {

/// What a verification is of.
enum class VerifyTarget : std::uint8_t {
    output,
    alternative_output,  ///< against the other result that NCCL may give
    input,
    guards,
};

struct FirstMismatch {
    static constexpr std::uint64_t window_bytes = 2048;

    std::int64_t check = -1;
    bool is_alternative = false;
    MismatchCount output;
    MismatchCount input;
    unsigned char output_window[window_bytes] = {};  ///< from the first wrong element, as far as the last
    unsigned char input_element[8] = {};             ///< the first that is wrong
};

struct Evidence {
    MismatchCount mismatch_counts[4];  ///< by Subject, for the check under way; the guards' is never cleared
    std::uint64_t wrong = 0;
    std::uint64_t failed_verifications = 0;
    std::int64_t last_failed_verification = -1;
    FirstMismatch first;
};

/// Ends a check. A buffer that was not verified has a count of 0.
struct FinishedVerification {
    std::int64_t check;
    bool has_alternative;
    std::uint64_t element_bytes;
    const void* output;
    std::uint64_t output_count;
    const void* input;
    std::uint64_t input_count;
};

ROLLCALL_HOST_DEVICE void copy_wrong_elements(const void* buffer, const MismatchCount& mismatch_count,
                                              std::uint64_t element_bytes, unsigned char* to, std::uint64_t room) {
    if (mismatch_count.wrong == 0) return;
    const auto* const from = static_cast<const unsigned char*>(buffer) + mismatch_count.first * element_bytes;
    const auto bytes = min_of<std::uint64_t>((mismatch_count.last - mismatch_count.first + 1) * element_bytes, room);
    for (std::uint64_t i = 0; i < bytes; ++i) to[i] = from[i];
}

/// Returns whether the check failed.
ROLLCALL_HOST_DEVICE bool finish_verify(const FinishedVerification& verification, Evidence& evidence) {
    MismatchCount& usual = evidence.mismatch_counts[static_cast<int>(VerifyTarget::output)];
    MismatchCount& other = evidence.mismatch_counts[static_cast<int>(VerifyTarget::alternative_output)];
    MismatchCount& input = evidence.mismatch_counts[static_cast<int>(VerifyTarget::input)];
    // The whole output must follow one way of scaling, so that accepting two hides no flipped bit.
    const bool is_alternative = verification.has_alternative && other.wrong < usual.wrong;
    const MismatchCount output = is_alternative ? other : usual;
    const bool has_failed = output.wrong + input.wrong > 0;
    if (has_failed) {
        // In place, an element may be in both.
        evidence.wrong += output.wrong > 0 ? output.wrong : input.wrong;
        evidence.last_failed_verification = verification.check;
        if (evidence.failed_verifications++ == 0) {
            FirstMismatch& mismatch = evidence.first;
            mismatch.check = verification.check;
            mismatch.is_alternative = is_alternative;
            mismatch.output = output;
            mismatch.input = input;
            copy_wrong_elements(verification.output, output, verification.element_bytes, mismatch.output_window,
                                FirstMismatch::window_bytes);
            copy_wrong_elements(verification.input, input, verification.element_bytes, mismatch.input_element,
                                verification.element_bytes);
        }
    }
    usual = other = input = MismatchCount{};
    return has_failed;
}

struct FinishArgs {
    FinishedVerification verification;
    Evidence* evidence;
    std::uint32_t* failed_verifications;  ///< in pinned host memory
};

/// For one thread.
ROLLCALL_KERNEL void finish_kernel(FinishArgs args);

}  // namespace rollcall::kernels
