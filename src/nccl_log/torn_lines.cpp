#include "nccl_log/torn_lines.hpp"

#include <algorithm>
#include <map>

#include "core/text.hpp"

namespace rollcall {
namespace {

/// In a long log the same tear does recur, but on less than one of so many lines.
constexpr std::uint64_t lines_for_each_tear = 25;
constexpr std::size_t most_noted_threads = 256;

/// As `3: `, `[1,3]<stdout>:`, `(pid=12) ` or `2026-01-02T03:04:05Z `.
bool could_be_a_prefix(std::string_view text) {
    text = trim(text);
    return text.empty() || mentions(":])>|Z", text.substr(text.size() - 1));
}

bool is_established(const WriterLines& writer) { return writer.uncut_info >= fewest_lines_of_a_process; }

bool outweighs(const WriterLines& real, const WriterLines& torn) {
    return is_established(real) && torn.uncut <= std::max(most_torn_lines, real.uncut_info / lines_for_each_tear);
}

/// Whether the longer name is the shorter one, joined to the end of some other text.
bool has_text_joined(const WriterLines& longer, const WriterLines& shorter) {
    if (outweighs(longer, shorter)) return false;
    return outweighs(shorter, longer) || (longer.at_start == 0 && shorter.at_start > 0) ||
           (longer.uncut == 0 && shorter.uncut > 0);
}

/// For each writer, the others with its pid whose name it could be a torn form of.
std::vector<std::vector<std::size_t>> originals_of(std::span<const WriterLines> writers) {
    std::map<std::pair<int, std::string_view>, std::size_t> index_of;
    for (std::size_t i = 0; i < writers.size(); ++i) index_of[{writers[i].pid, writers[i].host}] = i;
    std::vector<std::vector<std::size_t>> originals(writers.size());
    for (std::size_t longer = 0; longer < writers.size(); ++longer) {
        for (std::string_view end = writers[longer].host; end.size() > 1;) {
            end.remove_prefix(1);
            const auto found = index_of.find({writers[longer].pid, end});
            if (found == index_of.end()) continue;
            const std::size_t shorter = found->second;
            if (has_text_joined(writers[longer], writers[shorter])) originals[longer].push_back(shorter);
            if (outweighs(writers[longer], writers[shorter])) originals[shorter].push_back(longer);
        }
    }
    return originals;
}

}  // namespace

void WriterLines::count(const NcclLine& line) {
    has_warning |= line.level == NcclLevel::warn;
    if (threads.size() < most_noted_threads) threads.insert(line.thread);
    if (line.follows_cut_line) return;
    ++uncut;
    if (line.level == NcclLevel::info) ++uncut_info;
    if (could_be_a_prefix(line.before)) ++at_start;
}

void WriterLines::add(const WriterLines& more) {
    uncut += more.uncut;
    uncut_info += more.uncut_info;
    at_start += more.at_start;
    has_warning |= more.has_warning;
    threads.insert(more.threads.begin(), more.threads.end());
}

std::vector<std::optional<std::size_t>> real_writers(std::span<const WriterLines> writers) {
    std::set<int> established_threads;
    for (const WriterLines& writer : writers) {
        if (!is_established(writer)) continue;
        established_threads.insert(writer.pid);
        established_threads.insert(writer.threads.begin(), writer.threads.end());
    }
    const bool has_plain_lines = std::ranges::any_of(writers, [](const auto& each) { return each.at_start > 0; });

    // Where two halves meet inside `host:pid`, the thread after it is still a real one. A process that fails as it
    // starts may write nothing but its warning, and containers give equal numbers on all hosts, so a warning stays.
    const auto is_spliced = [&](const WriterLines& writer) {
        if (writer.uncut == 0) return true;
        if (writer.has_warning || writer.uncut > most_torn_lines) return false;
        return (has_plain_lines && writer.at_start == 0) || established_threads.contains(writer.pid) ||
               std::ranges::any_of(writer.threads, [&](int thread) { return established_threads.contains(thread); });
    };
    const std::vector<std::vector<std::size_t>> originals = originals_of(writers);
    const auto is_real = [&](std::size_t index) { return originals[index].empty() && !is_spliced(writers[index]); };

    std::vector<std::optional<std::size_t>> real(writers.size());
    for (std::size_t index = 0; index < writers.size(); ++index) {
        std::vector<std::size_t> candidates = originals[index];
        std::erase_if(candidates, [&](std::size_t each) { return !is_real(each); });
        if (is_real(index)) real[index] = index;
        if (candidates.size() == 1) real[index] = candidates.front();
    }
    return real;
}

}  // namespace rollcall
