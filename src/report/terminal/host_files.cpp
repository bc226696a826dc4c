#include "report/terminal/host_files.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cstring>
#include <fstream>
#include <map>
#include <set>

#include "core/errors.hpp"
#include "core/host_names.hpp"
#include "core/text.hpp"
#include "report/model/output.hpp"
#include "system/atomic_file.hpp"

namespace rollcall {
namespace {

bool is_stream(const std::filesystem::path& path) {
    std::error_code ignored;
    return std::filesystem::is_other(std::filesystem::status(path, ignored));
}

bool are_one_file(const std::filesystem::path& one, const std::filesystem::path& other) {
    if (one.empty() || other.empty() || is_stream(one)) return false;
    std::error_code error;
    const auto resolved = std::filesystem::weakly_canonical(std::filesystem::absolute(one), error);
    return !error && resolved == std::filesystem::weakly_canonical(std::filesystem::absolute(other), error);
}

std::filesystem::path host_file_path(const std::filesystem::path& wanted, std::string_view flag,
                                     const std::vector<std::filesystem::path>& others) {
    if (wanted.empty()) return {};
    std::filesystem::path path = reports::output_path(wanted, {}, flag);
    if (std::ranges::any_of(others, [&](const auto& other) { return are_one_file(path, other); })) {
        throw UsageError(
            fmt::format("'{}' is already one of this run's input or output files. Name another file with {}.",
                        one_line(wanted.string()), flag));
    }
    return path;
}

/// Several hosts may be one node, as containers are. The node is good only if none of them is bad.
std::vector<std::string> nodes_among(const std::vector<HostStatus>& statuses, bool of_good) {
    std::set<std::string> left_out;
    for (const HostStatus& status : statuses) {
        if (of_good && !status.is_good) left_out.insert(status.node_name());
    }
    std::vector<std::string> nodes;
    for (const HostStatus& status : statuses) {
        if (status.is_good == of_good && left_out.insert(status.node_name()).second) {
            nodes.push_back(one_line(status.node_name()));
        }
    }
    return nodes;
}

/// Returns no lines for a missing file or a pipe. Throws Failure.
std::vector<std::string> earlier_lines(const std::filesystem::path& path) {
    std::error_code ignored;
    if (!std::filesystem::is_regular_file(path, ignored)) return {};
    std::ifstream file(path, std::ios::binary);
    if (!file) throw Failure(fmt::format("cannot read '{}': {}.", path.string(), std::strerror(errno)));
    std::vector<std::string> lines;
    for (std::string line; std::getline(file, line);) lines.push_back(line);
    return lines;
}

/// Returns the line's host name in lower case. The user may have edited the list, as to `node01 slots=8`.
std::string host_on(std::string_view line) {
    if (line.starts_with("\xef\xbb\xbf")) line.remove_prefix(3);
    line = trim(line);
    return to_lower(line.substr(0, line.find_first_of(" \t#")));
}

std::string good_list(const std::vector<HostStatus>& statuses) {
    std::string text;
    for (const std::string& node : nodes_among(statuses, true)) text += node + "\n";
    return text;
}

std::string bad_list(const std::filesystem::path& path, const std::vector<HostStatus>& statuses) {
    std::set<std::string> cleared;
    for (const std::string& node : nodes_among(statuses, true)) cleared.insert(to_lower(node));
    // A search outside Slurm lists a host under its own name.
    for (const HostStatus& status : statuses) {
        if (cleared.contains(to_lower(status.node_name()))) cleared.insert(to_lower(status.host));
    }

    std::string text;
    std::set<std::string> listed;
    for (const std::string& line : earlier_lines(path)) {
        if (cleared.contains(host_on(line))) continue;
        listed.insert(host_on(line));
        text += line + "\n";
    }
    for (const std::string& node : nodes_among(statuses, false)) {
        if (!listed.contains(to_lower(node))) text += node + "\n";
    }
    return text;
}

}  // namespace

HostFiles::HostFiles(const std::filesystem::path& bad, const std::filesystem::path& good,
                     const std::vector<std::filesystem::path>& others)
    : bad_(host_file_path(bad, "--bad-hosts", others)), good_(host_file_path(good, "--good-hosts", others)) {
    if (are_one_file(bad_, good_)) {
        throw UsageError(fmt::format("--bad-hosts and --good-hosts both name '{}'. Give each a file of its own.",
                                     one_line(good.string())));
    }
}

bool HostFiles::write(const RunRecord& search) const {
    const std::vector<HostStatus> statuses = host_statuses_in(search);
    return write_lists(statuses, !statuses.empty() || !search.experiments.empty());
}

void HostFiles::write_results(const std::vector<HostResult>& hosts) const { write_lists(decided_hosts(hosts), true); }

bool HostFiles::write_lists(const std::vector<HostStatus>& statuses, bool has_tested) const {
    std::vector<std::string> failures;
    bool has_written = false;
    for (const bool of_good : {false, true}) {
        const std::filesystem::path& path = of_good ? good_ : bad_;
        if (path.empty()) continue;
        try {
            // The reader of a pipe waits until it is opened.
            if (!of_good && !has_tested && !is_stream(path)) continue;
            const std::string text = of_good ? good_list(statuses) : bad_list(path, statuses);
            AtomicFile draft(path);
            draft.write(text);
            draft.publish();
            has_written = true;
        } catch (const Failure& failure) {
            failures.emplace_back(failure.what());
        }
    }
    if (!failures.empty()) throw Failure(fmt::format("{}", fmt::join(failures, " ")));
    return has_written;
}

std::vector<HostStatus> decided_hosts(const std::vector<HostResult>& hosts) {
    std::vector<HostStatus> statuses;
    for (const HostResult& host : hosts) {
        if (host.status != HostResult::untested)
            statuses.push_back({host.host, host.node, host.status == HostResult::good, host.reason});
    }
    return statuses;
}

std::vector<std::string> drain_commands(const std::vector<HostStatus>& statuses, const std::string& run_id,
                                        std::string_view program) {
    std::vector<std::string> reasons;
    std::map<std::string, std::vector<std::string>> nodes_with;
    std::set<std::string> drained;
    for (const HostStatus& status : statuses) {
        if (status.is_good || !drained.insert(status.node_name()).second) continue;
        if (!nodes_with.contains(status.reason)) reasons.push_back(status.reason);
        nodes_with[status.reason].push_back(status.node_name());
    }
    std::vector<std::string> commands;
    commands.reserve(reasons.size());
    for (const std::string& reason : reasons) {
        const std::string nodes = slurm_host_list(nodes_with[reason]);
        // sinfo shows only the start of a reason, so the cause comes first.
        const std::string why = fmt::format("{} ({} {})", reason.empty() ? "at fault" : reason, program, run_id);
        commands.push_back(fmt::format("scontrol update NodeName={} State=DRAIN Reason={}",
                                       shell_line({one_line(nodes)}), shell_line({one_line(why)})));
    }
    return commands;
}

}  // namespace rollcall
