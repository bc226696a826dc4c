#pragma once

#include <span>
#include <string_view>

namespace rollcall {

/// A kind of NCCL warning, and what usually lies behind it.
struct NcclCause {
    std::string_view name;    ///< as JSON gives it
    std::string_view marker;  ///< text that the warning holds
    std::string_view detail;  ///< and, unless empty, this too
    std::string_view advice;
    bool follows_another = false;  ///< it is the echo of a failure elsewhere
};

std::span<const NcclCause> nccl_causes();

/// Null when the warning is of no known kind.
const NcclCause* cause_of(std::string_view warning);

/// Whether it reports a work completion with status 0, which is a success.
bool is_good_completion(std::string_view warning);

/// The address, without its port, of the other end that the warning names; else empty.
std::string_view peer_in(std::string_view warning);

}  // namespace rollcall
