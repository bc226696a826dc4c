#include "tuning/file.hpp"

#include <fcntl.h>
#include <fmt/format.h>

#include <algorithm>
#include <cinttypes>
#include <cstdio>
#include <optional>

#include "core/errors.hpp"
#include "core/text.hpp"
#include "store/lock.hpp"
#include "store/posix.hpp"
#include "system/atomic_file.hpp"

namespace rollcall {
namespace {

constexpr std::string_view tuning_file_heading[] = {
    "# NCCL tuning, measured by Rollcall. Apply it with libnccl-tuner-rollcall.so and ROLLCALL_TUNING_FILE.",
    "# NVIDIA's example tuner reads this format too, but falls to one channel where no line matches.",
    "# Rollcall's plugin leaves NCCL's choice alone there. Keep this file the same on all hosts.",
    "# collective,min_bytes,max_bytes,algorithm,protocol,channels,nNodes,nRanks,numPipeOps,regBuff"};

/// NCCL's example tuner reads what follows the first 255 bytes of a line as another line.
constexpr std::size_t longest_tuning_line = 250;

using SizeSpan = std::pair<std::uint64_t, std::uint64_t>;

struct TuningLine {
    std::string text;
    std::optional<TuningRule> rule;
};

TuningLine line_of_rule(const TuningRule& rule) {
    return {fmt::format("{},{},{},{},{},{},{},{},{},{}", tuning_collectives.at(rule.collective), rule.min_bytes,
                        rule.max_bytes, tuning_algorithms.at(rule.algorithm), tuning_protocols.at(rule.protocol),
                        rule.channels, rule.nodes, rule.ranks, rule.pipelined_calls, rule.is_registered),
            rule};
}

std::vector<TuningLine> tuning_lines_of(std::string_view text) {
    std::vector<TuningLine> lines;
    TuningParser parser(text);
    while (parser.next()) {
        lines.push_back({std::string(parser.line()), std::nullopt});
        if (parser.rule() != nullptr) lines.back().rule = *parser.rule();
    }
    if (parser.problem()) throw Failure(parser.problem().text.data());
    return lines;
}

template <std::size_t count>
int required_tuning_number(const std::array<std::string_view, count>& names, const std::string& name) {
    const int number = tuning_number(names, name);
    if (number < 0) throw Failure(fmt::format("a tuning file has no name for '{}'", name));
    return number;
}

TuningRule rule_of_case(const TunedCase& tuned) {
    const int collective = required_tuning_number(tuning_collectives, tuned.collective);
    // Only the root has both buffers, so NCCL's regBuff may differ between ranks, which would then choose differently.
    const bool has_root =
        tuning_collectives.at(collective) == "broadcast" || tuning_collectives.at(collective) == "reduce";
    return {.collective = collective,
            .nodes = tuned.nodes,
            .ranks = tuned.ranks,
            .pipelined_calls = tuned.pipelined_calls,
            .is_registered = has_root ? TuningRule::any : tuned.is_registered};
}

std::string start_of_comment(const TuningRule& rule) {
    return fmt::format("# Measured {} on {} and {}{}{} from ", tuning_collectives.at(rule.collective),
                       count_of(rule.nodes, "node"), count_of(rule.ranks, "rank"),
                       rule.pipelined_calls > 1 ? fmt::format(" in groups of {} calls", rule.pipelined_calls) : "",
                       rule.is_registered == 1 ? " with registered buffers" : "");
}

/// How one tuned case relates to the lines of a file.
class CaseLines {
public:
    explicit CaseLines(const TunedCase& tuned)
        : tuned_(tuned),
          case_(rule_of_case(tuned)),
          span_(tuned.min_bytes, tuned.max_bytes),
          comment_start_(start_of_comment(case_)) {
        for (const TunedRange& range : tuned.ranges)
            span_ = {std::min(span_.first, range.min_bytes), std::max(span_.second, range.max_bytes)};
    }

    std::vector<TuningLine> new_lines() const {
        std::vector<TuningLine> lines = {
            comment(span_, fmt::format(" bytes{}.{}{}", tuned_.ranges.empty() ? ": the default is best" : "",
                                       tuned_.comment.empty() ? "" : " ", one_line(tuned_.comment)))};
        for (const TunedRange& range : tuned_.ranges) {
            TuningRule rule = case_;
            rule.min_bytes = range.min_bytes;
            rule.max_bytes = range.max_bytes;
            rule.algorithm = required_tuning_number(tuning_algorithms, range.choice.algo);
            rule.protocol = required_tuning_number(tuning_protocols, range.choice.proto);
            rule.channels = range.choice.channels;
            lines.push_back(line_of_rule(rule));
        }
        return lines;
    }

    /// What remains of an earlier line of this case outside the measured sizes. Empty if the line stays as it is.
    std::optional<std::vector<TuningLine>> remains_of(const TuningLine& line) const {
        std::vector<TuningLine> remains;
        if (is_corrupt(line) && covers_layout(*line.rule)) {
            remains.push_back({fmt::format("# Gave wrong data on {} and {}: {}", count_of(case_.nodes, "node"),
                                           count_of(case_.ranks, "rank"), line.text)
                                   .substr(0, longest_tuning_line),
                               std::nullopt});
            return remains;
        }
        if (line.rule && matches(*line.rule) && is_same_case(*line.rule)) {
            for (const SizeSpan& part : parts_outside({line.rule->min_bytes, line.rule->max_bytes})) {
                TuningRule rule = *line.rule;
                std::tie(rule.min_bytes, rule.max_bytes) = part;
                remains.push_back(line_of_rule(rule));
            }
            return remains;
        }
        if (!line.text.starts_with(comment_start_)) return std::nullopt;
        const char* const sizes = line.text.c_str() + comment_start_.size();
        SizeSpan old;
        int length = 0;
        // A number that is too large only keeps a comment.
        // NOLINTNEXTLINE(bugprone-unchecked-string-to-number-conversion)
        const int read = std::sscanf(sizes, "%" SCNu64 " to %" SCNu64 "%n", &old.first, &old.second, &length);
        if (read != 2 || !overlaps(old)) return std::nullopt;
        for (const SizeSpan& part : parts_outside(old)) remains.push_back(comment(part, sizes + length));
        return remains;
    }

    /// Whether a line of another case, such as one for any number of ranks, matches some of the measured calls.
    bool competes_with(const TuningLine& line) const {
        return line.rule && matches(*line.rule) && !is_same_case(*line.rule);
    }

    bool is_corrupt(const TuningLine& line) const {
        return line.rule && std::ranges::any_of(tuned_.corrupt, [&](const AlgorithmChoice& choice) {
                   return tuning_number(tuning_algorithms, choice.algo) == line.rule->algorithm &&
                          tuning_number(tuning_protocols, choice.proto) == line.rule->protocol;
               });
    }

private:
    static constexpr std::array conditions = {&TuningRule::nodes, &TuningRule::ranks, &TuningRule::pipelined_calls,
                                              &TuningRule::is_registered};

    bool is_same_case(const TuningRule& rule) const {
        return std::ranges::all_of(conditions, [&](auto field) { return rule.*field == case_.*field; });
    }

    bool agrees(const TuningRule& rule, auto field) const {
        return rule.*field == case_.*field || rule.*field == TuningRule::any || case_.*field == TuningRule::any;
    }

    bool covers_layout(const TuningRule& rule) const {
        return rule.collective == case_.collective && agrees(rule, &TuningRule::nodes) &&
               agrees(rule, &TuningRule::ranks);
    }

    bool matches(const TuningRule& rule) const {
        return rule.collective == case_.collective && overlaps({rule.min_bytes, rule.max_bytes}) &&
               std::ranges::all_of(conditions, [&](auto field) { return agrees(rule, field); });
    }

    bool overlaps(const SizeSpan& sizes) const { return sizes.first <= span_.second && sizes.second >= span_.first; }

    std::vector<SizeSpan> parts_outside(const SizeSpan& sizes) const {
        std::vector<SizeSpan> parts;
        if (sizes.first < span_.first) parts.emplace_back(sizes.first, span_.first - 1);
        if (sizes.second > span_.second) parts.emplace_back(span_.second + 1, sizes.second);
        return parts;
    }

    TuningLine comment(const SizeSpan& sizes, std::string_view end) const {
        return {
            fmt::format("{}{} to {}{}", comment_start_, sizes.first, sizes.second, end).substr(0, longest_tuning_line),
            std::nullopt};
    }

    const TunedCase& tuned_;
    TuningRule case_;
    SizeSpan span_;
    std::string comment_start_;
};

bool is_tuning_heading(const TuningLine& line) { return std::ranges::count(tuning_file_heading, line.text) > 0; }

bool is_tuning_device(const std::filesystem::path& path) {
    std::error_code absent;
    return std::filesystem::is_other(path, absent);
}

/// A link stays a link, even one to a file that is yet to be made.
std::filesystem::path tuning_file_behind(const std::filesystem::path& path) {
    std::filesystem::path file = std::filesystem::absolute(path);
    std::error_code absent;
    for (int depth = 0; depth < 40 && std::filesystem::is_symlink(file, absent); ++depth)
        file = file.parent_path() / std::filesystem::read_symlink(file, absent);
    return file;
}

std::string read_tuning_file(const std::filesystem::path& file) {
    if (!store::fresh_status_of(file) && errno == ENOENT) return "";
    const TuningText old(file.c_str());
    if (old.problem()) throw Failure(old.problem().text.data());
    return std::string(old.text());
}

/// Returns the new text.
std::string replace_tuning_file(const std::filesystem::path& file, const TunedCase& tuned) {
    const store::Lock lock(file);
    std::string text = merge_tuning(read_tuning_file(file), tuned);
    // A process whose lock was broken has lost this folder, so it cannot overwrite the next writer's lines.
    const std::filesystem::path draft = lock.work_dir() / "tuning";
    AtomicFile written(draft);
    written.write(text);
    written.publish();
    store::Descriptor(draft, O_RDONLY).sync();
    if (const auto old = store::status_of(file)) store::share_like(draft, *old, old->st_mode & 0777);
    if (std::rename(draft.c_str(), file.c_str()) != 0) store::fail_to("replace", file);
    return text;
}

}  // namespace

std::string merge_tuning(std::string_view text, const TunedCase& tuned) {
    const CaseLines own(tuned);
    std::vector<TuningLine> lines;
    for (const std::string_view line : tuning_file_heading) lines.push_back({std::string(line), std::nullopt});
    for (const TuningLine& line : tuning_lines_of(text)) {
        if (is_tuning_heading(line)) continue;
        const std::vector<TuningLine> kept = own.remains_of(line).value_or(std::vector{line});
        lines.insert(lines.end(), kept.begin(), kept.end());
    }
    // The first line that matches is used, so what was measured goes before a more general line and its comment.
    auto place = std::ranges::find_if(lines, [&](const TuningLine& line) { return own.competes_with(line); });
    const auto is_its_comment = [](const TuningLine& line) {
        return line.text.starts_with('#') && !line.text.starts_with("# Measured ") && !is_tuning_heading(line);
    };
    while (place != lines.end() && is_its_comment(*std::prev(place))) --place;
    const std::vector<TuningLine> added = own.new_lines();
    lines.insert(place, added.begin(), added.end());

    std::string merged;
    for (const TuningLine& line : lines) merged += line.text + '\n';
    tuning_lines_of(merged);  // The plugin would ignore the whole of a file that is too large, or has a bad line.
    return merged;
}

std::string why_not_updatable(const std::filesystem::path& path) {
    if (path.empty()) return "the name is empty";
    const std::filesystem::path file = is_tuning_device(path) ? path : tuning_file_behind(path);
    if (std::string reason = why_unwritable(file); !reason.empty() || is_tuning_device(file)) return reason;
    try {
        read_tuning_file(file);
        store::Lock::require_possible(file);
    } catch (const Failure& failure) {
        return failure.what();
    }
    return "";
}

std::vector<std::string> update_tuning_file(const std::filesystem::path& path, const TunedCase& tuned) {
    if (is_tuning_device(path)) {
        AtomicFile device(path);
        device.write(merge_tuning("", tuned));
        device.publish();
        return {};
    }
    std::string text;
    try {
        text = replace_tuning_file(tuning_file_behind(path), tuned);
    } catch (const Failure& failure) {
        throw Failure(fmt::format("the tuning file '{}' was not updated: {}", path.string(), failure.what()));
    }
    const CaseLines own(tuned);
    std::vector<std::string> general;
    std::vector<std::string> corrupt;
    int number = 0;
    for (const TuningLine& line : tuning_lines_of(text)) {
        ++number;
        if (own.competes_with(line)) general.push_back(fmt::format("line {}", number));
        if (own.is_corrupt(line)) corrupt.push_back(fmt::format("line {}", number));
    }
    std::vector<std::string> notes;
    if (!general.empty()) {
        notes.push_back(
            fmt::format("'{}' has more general lines, which still apply where the default was best: {}. "
                        "Remove them if only what was measured is to apply.",
                        path.string(), list_of(general)));
    }
    if (!corrupt.empty()) {
        notes.push_back(
            fmt::format("'{}' uses a combination that gave wrong data here for other collectives or numbers of ranks: "
                        "{}. Tune those again before you use the file.",
                        path.string(), list_of(corrupt)));
    }
    return notes;
}

}  // namespace rollcall
