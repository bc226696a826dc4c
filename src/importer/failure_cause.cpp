#include "importer/failure_cause.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/secrets.hpp"
#include "core/text.hpp"
#include "nccl_log/nccl_line.hpp"

namespace rollcall {
namespace {

/// Never cuts inside a UTF-8 character.
std::string shortened(std::string_view line) {
    std::size_t bytes = 300;
    if (line.size() <= bytes) return std::string(line);
    while (bytes > 0 && (static_cast<unsigned char>(line[bytes]) & 0xC0) == 0x80) --bytes;
    return std::string(line.substr(0, bytes)) + "...";
}

}  // namespace

bool is_setup_error(std::string_view text) {
    constexpr std::string_view markers[] = {"Invalid number of GPUs", "This test requires", "DeviceImplementation",
                                            "Device implementation", "Incompatible NCCL versions"};
    return std::ranges::any_of(markers, [&](std::string_view marker) { return mentions(text, marker); });
}

bool reads_as_an_error(std::string_view text) {
    constexpr std::string_view markers[] = {
        "error",  "fail",   "fatal",     "invalid",     "cannot",        "unable",       "must be",       "denied",
        "signal", "killed", "cancelled", "core dumped", "not supported", "segmentation", "out of memory", "timed out"};
    const std::string lower = to_lower(text);
    return is_setup_error(text) ||
           std::ranges::any_of(markers, [&](std::string_view marker) { return mentions(lower, marker); });
}

void add_cause(LoggedRun& run, std::string_view line) {
    constexpr std::size_t max_causes = 3;
    const std::string cause = shortened(redacted(line));
    if (cause.empty() || run.causes.size() == max_causes || std::ranges::count(run.causes, cause) > 0) return;
    run.causes.push_back(cause);
}

std::string quote_causes(const LoggedRun& run, std::string_view finding) {
    std::vector<std::string> quotes;
    quotes.reserve(run.causes.size());
    for (const std::string& cause : run.causes) quotes.push_back(fmt::format("\"{}\"", cause));
    std::string text = quotes.empty() ? "" : fmt::format(" The log also says: {}.", list_of(quotes));

    // A mixed run may contain other jobs' warnings. A warning of unknown kind is often harmless, so a known kind is
    // preferred.
    const std::vector<NcclError> errors = run.is_mixed ? std::vector<NcclError>{} : run.nccl_log.summary().errors;
    auto error = std::ranges::find_if(errors, [](const NcclError& each) { return each.cause != nullptr; });
    if (error == errors.end()) error = errors.begin();
    if (error != errors.end() && !mentions(finding, error->text)) {
        text +=
            fmt::format(" NCCL warned{}: \"{}\".", error->writers.empty() ? "" : " on " + error->writers.begin()->host,
                        shortened(redacted(error->text)));
    }
    return text;
}

}  // namespace rollcall
