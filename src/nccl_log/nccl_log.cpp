#include "nccl_log/nccl_log.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <filesystem>
#include <tuple>

#include "core/errors.hpp"
#include "core/text.hpp"
#include "nccl_log/job_ranks.hpp"
#include "system/lines.hpp"

namespace rollcall {
namespace {

/// NCCL's own lines end at about this length.
constexpr std::size_t longest_warning = 1024;

/// Lets warnings that differ only in a size, a handle or a rank be counted together.
std::string without_numbers(std::string_view text) {
    std::string rest;
    bool is_in_number = false;
    for (const unsigned char c : text) {
        const bool was_in_number = is_in_number;
        is_in_number = std::isdigit(c) != 0 || (is_in_number && (std::isxdigit(c) != 0 || c == 'x'));
        if (!is_in_number || !was_in_number) rest += is_in_number ? '#' : static_cast<char>(c);
    }
    return rest;
}

/// Whether `text` could be the end of a table's cell.
bool could_end_a_cell(std::string_view text) {
    return text == "A" || text.find_first_not_of("0123456789-") == std::string_view::npos;
}

NcclError error_of(std::string_view text, std::string_view location) {
    text = text.substr(0, longest_warning);
    const NcclCause* const cause = cause_of(text, location);
    const bool is_local = cause != nullptr && cause->site == FaultSite::writer;
    return {.kind = cause != nullptr ? std::string(cause->name) : without_numbers(text),
            .cause = cause,
            .text = std::string(text),
            .peer = std::string(is_local ? "" : peer_in(text))};
}

/// A rank that both logged a warning and quoted it is one writer.
void add_quoting_writers(NcclError& error, const std::set<NcclWriter>& quoting) {
    std::set<int> ranks;
    std::set<std::string> hosts;
    for (const NcclWriter& writer : error.writers) {
        ranks.insert(writer.rank);
        hosts.insert(writer.host);
    }
    for (const NcclWriter& writer : quoting) {
        const bool by_rank = writer.rank >= 0 && !ranks.contains(-1);
        const bool is_listed = by_rank ? ranks.contains(writer.rank) : hosts.contains(writer.host);
        if (!is_listed && (by_rank || !writer.host.empty())) error.writers.insert(writer);
    }
}

}  // namespace

bool NcclLog::take(std::string_view line) {
    const auto parsed = parse_nccl_line(line);
    if (!parsed) {
        // People often remove the prefixes from a log that they pass on, and its errors must still be found.
        if (const auto warning = text_after(line, "NCCL WARN ")) {
            take_warning(trim(*warning), line.substr(0, line.find("NCCL WARN ")), std::nullopt);
            return true;
        }
        // Only the library's own line has these. PyTorch's errors also say `NCCL version 2.21.5`.
        const bool is_own = mentions(line, "+cuda") || mentions(line, "+hip") || mentions(line, "RCCL version : ");
        const std::string_view version = is_own ? nccl_version_in(line) : "";
        if (!version.empty()) totals_.versions_without_host.emplace(version);
        return !version.empty();
    }
    // A warning that was cut short may be the only sign of an error. NCCL starts a new line for each warning.
    const std::size_t warning = parsed->before.find(" NCCL WARN ");
    if (warning != std::string_view::npos) {
        if (const auto cut = parse_nccl_line(parsed->before.substr(0, parsed->before.find(" NCCL ", warning + 1))))
            take_line(*cut);
    }
    take_line(*parsed);
    return true;
}

void NcclLog::take_line(const NcclLine& line) {
    const std::size_t process = process_of(line);
    lines_of_process_[process].count(line);
    if (line.level == NcclLevel::info) processes_[process].take(line);
    if (line.level == NcclLevel::info) choices_.take(line.text);
    if (line.level == NcclLevel::trace) traced_choices_.take(line.text);
    if (line.level == NcclLevel::warn) take_warning(line.text, line.location, Source{process, line.device});
}

std::uint64_t NcclLog::read(std::istream& bytes, const std::string& name) {
    LineReader lines(bytes, name);
    std::uint64_t taken = 0;
    while (const auto line = lines.next()) taken += take(*line) ? 1 : 0;
    totals_.overlong_lines += lines.overlong_lines();
    return taken;
}

// A line may be joined to a table's cell or to another line, whose end then looks like the start of the host's name.
// If the process is not known yet, `summary` joins the two names.
std::size_t NcclLog::process_of(const NcclLine& line) {
    for (std::size_t skipped = 0; skipped < (line.before.empty() ? 1 : line.host.size()); ++skipped) {
        if (!line.follows_cut_line && !could_end_a_cell(line.host.substr(0, skipped))) break;
        const auto known = process_by_pid_and_host_.find({line.pid, std::string(line.host.substr(skipped))});
        if (known != process_by_pid_and_host_.end()) return known->second;
    }
    return process_named(line.host, line.pid);
}

std::size_t NcclLog::process_named(std::string_view host, int pid) {
    const auto [entry, is_new] = process_by_pid_and_host_.try_emplace({pid, std::string(host)}, processes_.size());
    if (is_new) {
        processes_.emplace_back(std::string(host), pid);
        lines_of_process_.push_back({.host = std::string(host), .pid = pid});
    }
    return entry->second;
}

NcclLog::ErrorCount* NcclLog::count_for(const NcclError& error, std::uint64_t lines) {
    const std::pair key(error.kind, error.peer);
    if (const auto known = index_by_kind_and_peer_.find(key); known != index_by_kind_and_peer_.end())
        return &error_counts_[known->second];
    if (error_counts_.size() == max_errors) {
        totals_.unlisted_errors += lines;
        return nullptr;
    }
    index_by_kind_and_peer_.emplace(key, error_counts_.size());
    error_counts_.push_back({{.kind = error.kind, .cause = error.cause, .text = error.text, .peer = error.peer}});
    return &error_counts_.back();
}

void NcclLog::take_warning(std::string_view text, std::string_view location, std::optional<Source> source) {
    ErrorCount* const counted =
        text.empty() || is_good_completion(text) ? nullptr : count_for(error_of(text, location), 1);
    if (counted == nullptr) return;
    ++counted->error.count;
    if (source) counted->sources.insert(*source);
}

void NcclLog::take_quoted_error(std::string_view text, const NcclWriter& writer) {
    const NcclError error = error_of(trim(text), "");
    // NCCL keeps its last warning even if that did no harm, so PyTorch may quote it for an unrelated error.
    if (error.text.empty() || role_of(error.cause) == CauseRole::harmless || is_good_completion(text)) return;
    if (ErrorCount* const counted = count_for(error, 1)) {
        ++counted->quotes;
        counted->error.writers.insert(writer);
    }
}

void NcclLog::merge(NcclLog&& later) {
    std::vector<std::size_t> index_here;
    index_here.reserve(later.processes_.size());
    for (const NcclProcess& process : later.processes_) {
        const std::size_t here = process_named(process.host(), process.pid());
        processes_[here].merge(process);
        lines_of_process_[here].add(later.lines_of_process_[index_here.size()]);
        index_here.push_back(here);
    }
    for (ErrorCount& more : later.error_counts_) {
        ErrorCount* const counted = count_for(more.error, more.error.count + more.quotes);
        if (counted == nullptr) continue;
        counted->error.count += more.error.count;
        counted->quotes += more.quotes;
        counted->error.writers.merge(more.error.writers);
        for (const auto& [process, device] : more.sources) counted->sources.emplace(index_here[process], device);
    }
    choices_.merge(later.choices_);
    traced_choices_.merge(later.traced_choices_);
    totals_.versions_without_host.merge(later.totals_.versions_without_host);
    totals_.unlisted_errors += later.totals_.unlisted_errors;
    totals_.overlong_lines += later.totals_.overlong_lines;
}

NcclLogSummary NcclLog::summary() const {
    NcclLogSummary summary = totals_;
    const ChoiceTally& choices = choices_.is_empty() ? traced_choices_ : choices_;
    summary.choices = choices.ranges();
    summary.unlisted_choices = choices.unlisted_lines();
    const std::vector<std::optional<std::size_t>> real = real_writers(lines_of_process_);
    std::map<std::size_t, NcclProcess> rejoined;
    for (std::size_t index = 0; index < real.size(); ++index) {
        if (const auto to = real[index]; to && *to != index)
            rejoined.try_emplace(*to, processes_[*to]).first->second.merge(processes_[index]);
    }

    std::vector<RankClaims> claims;
    std::vector<std::map<int, std::size_t>> rank_by_device(processes_.size());
    for (std::size_t index = 0; index < real.size(); ++index) {
        if (real[index] != index) continue;
        const NcclProcess& process = rejoined.contains(index) ? rejoined.at(index) : processes_[index];
        for (NcclRank& rank : process.ranks()) {
            rank_by_device[index][rank.device] = summary.ranks.size();
            claims.push_back(process.claims(rank.device));
            summary.ranks.push_back(std::move(rank));
        }
        for (const std::string& address : process.addresses()) summary.hosts_by_address[address].insert(process.host());
    }
    summary.world_size = number_ranks(summary.ranks, claims);

    // A quotation lacks the source file, so it may be of another kind than the warning that it quotes.
    std::map<std::string_view, const ErrorCount*> logged_with_text;
    std::map<const ErrorCount*, std::set<NcclWriter>> quoting;
    for (const ErrorCount& counted : error_counts_) {
        if (counted.error.count > 0) logged_with_text.emplace(counted.error.text, &counted);
    }
    for (const ErrorCount& counted : error_counts_) {
        const auto logged = logged_with_text.find(counted.error.text);
        const bool is_repeat = counted.error.count == 0 && logged != logged_with_text.end();
        quoting[is_repeat ? logged->second : &counted].insert(counted.error.writers.begin(),
                                                              counted.error.writers.end());
    }
    for (const auto& [counted, quoters] : quoting) {
        const bool is_harmless = role_of(counted->error.cause) == CauseRole::harmless;
        NcclError& error = (is_harmless ? summary.harmless : summary.errors).emplace_back(counted->error);
        error.count = std::max(error.count, counted->quotes);
        if (const auto hosts = summary.hosts_by_address.find(error.peer);
            hosts != summary.hosts_by_address.end() && hosts->second.size() == 1)
            error.peer_host = *hosts->second.begin();
        error.writers.clear();
        for (const auto& [written, device] : counted->sources) {
            const auto process = real[written];
            if (!process) continue;
            // Some of NCCL's threads never choose a device, and so show as 0.
            const auto& ranks = rank_by_device[*process];
            const auto rank = ranks.size() == 1 ? ranks.begin() : ranks.find(device);
            error.writers.insert({processes_[*process].host(),
                                  rank == ranks.end() ? -1 : summary.ranks[rank->second].rank,
                                  processes_[*process].pid()});
        }
        add_quoting_writers(error, quoters);
    }
    std::ranges::stable_sort(summary.errors, {}, [](const NcclError& error) { return role_of(error.cause); });
    std::ranges::sort(summary.ranks, {},
                      [](const NcclRank& rank) { return std::tie(rank.host, rank.rank, rank.pid, rank.device); });
    return summary;
}

std::vector<std::string> log_files_in(const std::vector<std::string>& paths) {
    namespace fs = std::filesystem;
    std::vector<std::string> files;
    std::set<fs::path> seen;
    std::error_code ignored;
    const auto add = [&](const fs::path& file) {
        const fs::path resolved = fs::canonical(file, ignored);
        if (seen.insert(resolved.empty() ? file : resolved).second) files.push_back(file);
    };
    for (const std::string& path : paths) {
        if (path == "-" || !fs::is_directory(path, ignored)) {
            add(path);
            continue;
        }
        std::set<fs::path> inside;
        try {
            for (const auto& entry : fs::recursive_directory_iterator(path)) {
                if (entry.is_regular_file(ignored)) inside.insert(entry.path());
            }
        } catch (const fs::filesystem_error& error) {
            throw UsageError(fmt::format("cannot list all of '{}': {}. Give the paths of the log files instead.", path,
                                         error.code().message()));
        }
        if (inside.empty())
            throw UsageError(
                fmt::format("the folder '{}' is empty. Give the path of a log, or of a folder that has logs.", path));
        std::ranges::for_each(inside, add);
    }
    return files;
}

}  // namespace rollcall
