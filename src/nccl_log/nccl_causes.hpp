#pragma once

#include <span>
#include <string_view>

namespace rollcall {

/// Where the fault behind a warning can be.
enum class FaultSite {
    not_known,
    writer,      ///< on the host that wrote the warning, even if that names a peer
    connection,  ///< at either end, or on the path between them
};

/// How much a message says about why a job failed, from the most.
enum class CauseRole {
    cause,
    unspecific,   ///< an error, but another one in the log may say more
    consequence,  ///< it follows an earlier failure, here or on another rank
    harmless,     ///< the library goes on after it
};

/// One way in which an error is written. A message must have every part that is not empty.
struct ErrorWording {
    std::string_view marker;
    std::string_view detail;  ///< more text; for a work completion, its ibv_wc_status in angle brackets
    std::string_view file;    ///< part of the name of the source file that warned
};

/// A kind of error, and its usual cause.
struct NcclCause {
    std::string_view name;  ///< its `kind` in JSON
    ErrorWording wordings[6];
    std::string_view advice;
    std::string_view source;  ///< the public report, guide or source file that the row rests on
    CauseRole role = CauseRole::cause;
    FaultSite site = FaultSite::not_known;
};

/// The errors of CUDA and PyTorch, which any part of a job may report.
std::span<const NcclCause> application_causes();
/// The warnings of NCCL, RCCL and their plugins.
std::span<const NcclCause> nccl_causes();

/// For a warning of NCCL's, which came from the source file `location`. Null when it is of no known kind.
const NcclCause* cause_of(std::string_view warning, std::string_view location = "");

/// For any exception of a job. Unless it is about NCCL, `Connection refused` and the like get no advice, because they
/// may come from a download or a data set.
const NcclCause* cause_of_exception(std::string_view text);

inline CauseRole role_of(const NcclCause* cause) { return cause == nullptr ? CauseRole::unspecific : cause->role; }

FaultSite site_of(std::string_view warning);

/// Whether it reports a work completion with status 0, which is a success.
bool is_good_completion(std::string_view warning);

/// Returns the address of the peer that the warning names, without the port, or an empty string.
std::string_view peer_in(std::string_view warning);

}  // namespace rollcall
