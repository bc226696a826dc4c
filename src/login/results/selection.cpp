#include "login/results/selection.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <cstdio>

#include "core/environment.hpp"
#include "core/errors.hpp"
#include "core/text.hpp"

namespace rollcall {
namespace {

bool has_test_and_date(const Run& run, const Selection& selection) {
    const bool is_dated = !selection.since.empty() || !selection.until.empty();
    if (is_dated && (run.started.empty() || run.started < selection.since)) return false;
    if (run.started.substr(0, selection.until.size()) > selection.until) return false;
    return selection.tests.empty() || selection.tests.contains(run.test);
}

bool has_tags(const std::vector<Fact>& facts, const Selection& selection) {
    return std::ranges::all_of(selection.tags, [&](const auto& tag) {
        const std::string key = Fact::tag_prefix + tag.first;
        return std::ranges::any_of(
            facts, [&](const Fact& fact) { return fact.key == key && tag.second.contains(fact.value); });
    });
}

bool passes_filters(KnownRuns& reader, std::size_t number, const Selection& selection) {
    return has_test_and_date(reader.run(number), selection) &&
           (selection.tags.empty() || has_tags(reader.facts(number), selection));
}

[[noreturn]] void refuse_selection(const KnownRuns& reader) {
    const std::string file = reader.file();
    warn_of_unseen_jobs(file);
    if (reader.size() == 0) throw UsageError(fmt::format("{} holds no runs yet. Run a test first.", file));
    throw UsageError(fmt::format("{} holds {}, but none matches the filters. To list them: {}", file,
                                 count_of(reader.size(), "run"), shell_line({"rollcall", "show", file})));
}

std::string id_meant_by(const std::string& wanted, KnownRuns& reader, const Selection& selection) {
    if (wanted == "last") {
        for (std::size_t i = reader.size(); i > 0; --i) {
            if (passes_filters(reader, i - 1, selection)) return reader.run(i - 1).run_id;
        }
        refuse_selection(reader);
    }
    std::vector<std::string> matches;
    for (std::size_t i = 0; i < reader.size(); ++i) {
        const std::string& id = reader.run(i).run_id;
        if (id == wanted) return wanted;
        if (id.starts_with(wanted)) matches.push_back(id);
    }
    if (matches.empty()) {
        warn_of_unseen_jobs(reader.file());
        throw UsageError(fmt::format("{} holds no run {}. To list its runs: {}", reader.file().string(), wanted,
                                     shell_line({"rollcall", "show", reader.file()})));
    }
    if (matches.size() > 1) {
        throw UsageError(fmt::format("{} is the start of {}: {}. Give more of the id.", wanted,
                                     count_of(matches.size(), "run"), list_of(matches, 3)));
    }
    return matches.front();
}

void require_named(const std::vector<std::string>& runs) {
    if (std::ranges::find(runs, "") != runs.end()) {
        throw UsageError("--run is empty. Give a run's id, the start of one, or last.");
    }
}

/// Calls `visit` with the index of each selected run. Throws UsageError when there are none.
void for_each_selected(KnownRuns& reader, const Selection& selection, const auto& visit) {
    if (reader.size() == 0) refuse_selection(reader);
    std::set<std::string> ids;
    for (const std::string& wanted : selection.runs) ids.insert(id_meant_by(wanted, reader, selection));
    bool is_any_selected = false;
    for (std::size_t i = 0; i < reader.size(); ++i) {
        if ((!ids.empty() && !ids.contains(reader.run(i).run_id)) || !passes_filters(reader, i, selection)) continue;
        is_any_selected = true;
        visit(i);
    }
    if (!is_any_selected) refuse_selection(reader);
}

}  // namespace

std::string default_results_file() {
    const std::string named = value_of(current_environment(), "ROLLCALL_RESULTS");
    return named.empty() || named == "none" ? "results.h5" : named;
}

std::string parse_time_prefix(std::string text) {
    const std::string given = text;
    if (text.ends_with('Z')) text.pop_back();
    std::ranges::replace(text, ' ', 'T');
    const std::string whole = text + std::string("0000-01-01T00:00:00").substr(std::min<std::size_t>(text.size(), 19));
    const auto number = [&](std::size_t at, std::size_t digits) {
        return to_number<unsigned>(whole.substr(at, digits)).value_or(~0U);
    };
    const std::chrono::year_month_day date{std::chrono::year(static_cast<int>(number(0, 4) % 10'000)),
                                           std::chrono::month(number(5, 2)), std::chrono::day(number(8, 2))};
    const bool is_valid = date.ok() && number(11, 2) < 24 && number(14, 2) < 60 && number(17, 2) < 61 &&
                          whole == fmt::format("{:04}-{:02}-{:02}T{:02}:{:02}:{:02}", number(0, 4), number(5, 2),
                                               number(8, 2), number(11, 2), number(14, 2), number(17, 2));
    if (is_valid && text.size() >= 4 && text.size() % 3 == 1) return text;
    throw UsageError(fmt::format("'{}' is not a date in UTC, such as 2026-01, 2026-01-31 or 2026-01-31T12:00.", given));
}

std::string file_of_operand(const std::string& operand, Selection& selection) {
    if (is_results_file_in_use(operand)) return operand;
    const std::size_t colon = operand.rfind(':');
    const bool is_run = operand == "last" || (operand.find_first_of("./:") == std::string::npos &&
                                              is_results_file_in_use(default_results_file()));
    if (!is_run && colon == std::string::npos) return operand;
    const std::string run = is_run ? operand : operand.substr(colon + 1);
    if (run.empty()) throw UsageError(fmt::format("'{}' names no run. Give FILE, FILE:RUN or RUN.", operand));
    if (is_run && !is_results_file_in_use(default_results_file())) {
        throw UsageError(
            fmt::format("'{0}' means a run of {1}, and there is no such file. For another file's, give FILE:{0}.", run,
                        default_results_file()));
    }
    selection.runs.push_back(run);
    return is_run ? default_results_file() : operand.substr(0, colon);
}

std::vector<std::size_t> numbers_selected(KnownRuns& reader, const Selection& selection) {
    require_named(selection.runs);
    std::vector<std::size_t> numbers;
    for_each_selected(reader, selection, [&](std::size_t i) { numbers.push_back(i); });
    return numbers;
}

void read_selected(const std::filesystem::path& file, const Selection& selection, Timings timings,
                   const std::function<void(RunRecord)>& take) {
    require_named(selection.runs);
    KnownRuns reader(file);
    for_each_selected(reader, selection, [&](std::size_t i) { take(reader.record(i, timings)); });
}

}  // namespace rollcall
