#include "nccl_log/nccl_causes.hpp"

#include <algorithm>
#include <string>

#include "nccl_log/nccl_line.hpp"

namespace rollcall {
namespace {

constexpr std::string_view completion_marker = "Got completion";

/// NCCL's versions write `with error 12`, `with status=12` or `with status=IBV_WC_RETRY_EXC_ERR(12)`.
std::optional<int> completion_status(std::string_view warning) {
    if (!mentions(warning, completion_marker)) return std::nullopt;
    const auto status = text_after(warning, "status=");
    if (!status) return number_after(warning, "with error ");
    const std::string_view word = status->substr(0, status->find(' '));
    return number_after(word, mentions(word, "(") ? "(" : "");
}

const NcclCause* first_match(std::span<const NcclCause> causes, std::string_view text, std::string_view location) {
    const std::string status = '<' + std::to_string(completion_status(text).value_or(-1)) + '>';
    const auto matches = [&](const ErrorWording& wording) {
        return !wording.marker.empty() && mentions(text, wording.marker) && mentions(location, wording.file) &&
               mentions(wording.marker == completion_marker ? status : text, wording.detail);
    };
    const auto cause = std::ranges::find_if(
        causes, [&](const NcclCause& each) { return std::ranges::any_of(each.wordings, matches); });
    return cause == causes.end() ? nullptr : &*cause;
}

}  // namespace

// A CUDA error such as a lack of memory means the same in any source file, so those are tried first.
const NcclCause* cause_of(std::string_view warning, std::string_view location) {
    const NcclCause* const cause = first_match(application_causes(), warning, location);
    return cause != nullptr ? cause : first_match(nccl_causes(), warning, location);
}

const NcclCause* cause_of_exception(std::string_view text) {
    return mentions(text, "NCCL") || mentions(text, "nccl") ? cause_of(text)
                                                            : first_match(application_causes(), text, "");
}

FaultSite site_of(std::string_view warning) {
    const NcclCause* const cause = cause_of(warning);
    return cause == nullptr ? FaultSite::not_known : cause->site;
}

bool is_good_completion(std::string_view warning) { return completion_status(warning) == 0; }

// NCCL writes an address as `10.0.0.2<41354>`.
std::string_view peer_in(std::string_view warning) {
    for (const std::string_view preposition : {" peer ", " to ", " from "}) {
        for (auto rest = text_after(warning, preposition); rest; rest = text_after(*rest, preposition)) {
            const std::string_view word = rest->substr(0, rest->find(' '));
            if (number_after(word, "<") && !word.starts_with('<')) return word.substr(0, word.find('<'));
        }
    }
    return "";
}

}  // namespace rollcall
