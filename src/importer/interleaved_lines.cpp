#include "importer/interleaved_lines.hpp"

#include <fmt/format.h>

#include "core/text.hpp"
#include "importer/scanner.hpp"

namespace rollcall {
namespace {

constexpr std::size_t not_found = std::string_view::npos;

/// Where `:PID:TID [DEVICE] ` starts.
std::size_t find_nccl_origin(std::string_view text) {
    for (std::size_t at = text.find(':'); at != not_found; at = text.find(':', at + 1)) {
        Scanner in(text.substr(at + 1));
        if (!in.take_any(Scanner::digits).empty() && in.take(":") && !in.take_any(Scanner::digits).empty() &&
            in.take(" [") && !in.take_any("-0123456789").empty() && in.take("] ")) {
            return at;
        }
    }
    return not_found;
}

std::optional<Fact> version_after(std::string_view text, std::string_view words, const char* key) {
    const std::size_t at = text.find(words);
    if (at == not_found) return std::nullopt;
    Scanner in(text.substr(at + words.size()));
    in.take_any(": ");
    const std::string_view version = in.take_any("0123456789.");
    return version.empty() ? std::nullopt : std::optional(Fact{"", key, std::string(version)});
}

std::optional<Fact> library_version_in(std::string_view text) {
    if (const auto driver = version_after(text, "cudaDriverVersion", "cuda_driver")) {
        const int code = to_number<int>(driver->value).value_or(0);
        return Fact{"", driver->key, fmt::format("{}.{}", code / 1000, code % 1000 / 10)};
    }
    const auto nccl = version_after(text, "NCCL version", "nccl_version");
    return nccl ? nccl : version_after(text, "RCCL version", "rccl_version");
}

/// `node01: Test NCCL failure common.cu:401 '...'`, or ` .. node01 pid 77: Test failure common.cu:519`.
std::optional<InterleavedLine> find_test_failure(std::string_view text, std::string_view label,
                                                 const HostNames& hosts) {
    const std::size_t at = text.find("Test ");
    if (at == not_found) return std::nullopt;
    Scanner in(text.substr(at + 5));
    const std::string_view word = in.take_word();
    const bool is_trace = word == "failure";
    const bool is_timeout = word == "timeout";
    const bool is_call = word == "NCCL" || word == "RCCL" || word == "CUDA" || word == "HIP" || word == "MPI";
    if (!is_trace && !is_timeout && !(is_call && in.take_word().starts_with("failure"))) return std::nullopt;

    InterleavedLine interleaved{.host = label, .is_trace = is_trace};
    const std::string_view start = text.substr(0, at);
    if (const std::size_t dots = start.find(".. "); dots != not_found) {
        interleaved.before = start.substr(0, dots);
        Scanner writer(start.substr(dots + 3));
        interleaved.host = writer.take_until(" :");
        if (writer.take(" pid ")) interleaved.pid = to_number<int>(writer.take_any(Scanner::digits));
    } else if (start.ends_with(": ")) {
        std::tie(interleaved.before, interleaved.host) = split_off_host(start.substr(0, at - 2), hosts);
    } else if (!trim(start).empty()) {
        return std::nullopt;
    }
    // A host that lost its peer, or waited for one, is not the one at fault.
    const bool only_saw_failure = is_timeout || is_trace || text.find("remote process exited") != not_found;
    interleaved.failure = {is_timeout ? Verdict::hung : Verdict::error, -1,
                           std::string(only_saw_failure ? "" : interleaved.host),
                           fmt::format("{} reported: {}", interleaved.host.empty() ? "a process" : interleaved.host,
                                       trim(text.substr(at)))};
    return interleaved;
}

std::optional<InterleavedLine> find_launcher_failure(std::string_view text) {
    if (!text.starts_with("srun: error: ") && text.find(" noticed that process rank ") == not_found &&
        text.find(" detected that one or more processes exited") == not_found) {
        return std::nullopt;
    }
    return InterleavedLine{.failure = Finding{Verdict::error, -1, "", std::string(text)}, .is_from_launcher = true};
}

}  // namespace

std::optional<InterleavedLine> find_interleaved_line(std::string_view text, std::string_view label,
                                                     const HostNames& hosts) {
    if (const std::size_t at = find_nccl_origin(text); at != not_found) {
        const auto [before, host] = split_off_host(text.substr(0, at), hosts);
        return InterleavedLine{before, host, true, library_version_in(text.substr(at))};
    }
    if (label == "rccl-tests" && text.starts_with("Version ")) {
        return InterleavedLine{.version = Fact{"", "rccl_tests_version", std::string(trim(text.substr(8)))}};
    }
    if (const std::size_t at = text.find("CCL version"); at != not_found && at > 0) {
        return InterleavedLine{.before = text.substr(0, at - 1), .version = library_version_in(text)};
    }
    const auto failure = find_test_failure(text, label, hosts);
    return failure ? failure : find_launcher_failure(text);
}

}  // namespace rollcall
