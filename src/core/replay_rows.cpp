#include "core/replay_rows.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "core/bytes.hpp"
#include "core/quantile.hpp"
#include "core/text.hpp"

namespace rollcall {
namespace {

ReplayRow joined_row(const std::vector<const ReplayRow*>& periods) {
    ReplayRow joined = *periods.front();
    joined.period = 0;
    joined.steps = joined.wrong = 0;
    std::vector<const ReplayRow*> timed;
    for (const ReplayRow* row : periods) {
        joined.steps += row->steps;
        joined.wrong += row->wrong;
        joined.time_max_us = std::max(joined.time_max_us, row->time_max_us);
        if (row->steps > 0 && std::isfinite(row->time_us)) timed.push_back(row);
    }
    const auto median_of = [&](double ReplayRow::*figure) {
        std::vector<double> values(timed.size());
        std::ranges::transform(timed, values.begin(), figure);
        return lower_median(values);
    };
    joined.time_us = median_of(&ReplayRow::time_us);
    joined.time_low_us = median_of(&ReplayRow::time_low_us);
    joined.time_high_us = median_of(&ReplayRow::time_high_us);
    // It comes from the period with the median time, so that the two agree.
    if (const auto usual = std::ranges::find(timed, joined.time_us, &ReplayRow::time_us); usual != timed.end())
        joined.busbw = (*usual)->busbw;
    joined.share_percent = median_of(&ReplayRow::share_percent);
    return joined;
}

}  // namespace

std::string members_text(const std::vector<int>& ranks) {
    std::string text;
    for (std::size_t first = 0, last = 0; first < ranks.size(); first = ++last) {
        while (last + 1 < ranks.size() && ranks[last + 1] == ranks[last] + 1) ++last;
        text += fmt::format("{}{}", text.empty() ? "" : ",", ranks[first]);
        if (last > first) text += fmt::format("-{}", ranks[last]);
    }
    return text;
}

std::vector<int> members_in(std::string_view text, int job_ranks) {
    std::vector<int> ranks;
    for (const std::string& term : split_text(text, ',')) {
        const std::vector<std::string> ends = split_text(term, '-');
        const int first = to_number<int>(ends.front()).value_or(-1);
        const int last = to_number<int>(ends.back()).value_or(-1);
        if (ends.size() > 2 || first < 0 || last < first || last >= job_ranks) return {};
        for (int rank = first; rank <= last; ++rank) ranks.push_back(rank);
        if (std::ssize(ranks) > job_ranks) return {};
    }
    return ranks;
}

std::string name_kind(const ReplayRow& row) {
    if (row.is_whole_step()) return "the whole step";
    const std::string op = row.op.empty() || row.op == "none" ? "" : " " + row.op;
    return fmt::format("{} of {} ({}{}) in {}", row.call, format_bytes(row.bytes), row.dtype, op, row.group);
}

std::string replay_fact(const RunRecord& record, std::string_view key) {
    const auto found = std::ranges::find(record.facts, key, &Fact::key);
    return found == record.facts.end() ? "" : found->value;
}

std::string load_of(const RunRecord& record) {
    const std::string load = replay_fact(record, replay_facts::load);
    return load == "none" ? "" : load;
}

std::vector<ReplayRow> join_periods(const std::vector<ReplayRow>& rows) {
    std::map<std::pair<decltype(kind_of(rows.front())), std::string_view>, std::size_t> index_of;
    std::vector<std::vector<const ReplayRow*>> repeats;
    for (const ReplayRow& row : rows) {
        const auto [entry, is_new] = index_of.try_emplace({kind_of(row), row.members}, repeats.size());
        if (is_new) repeats.emplace_back();
        repeats[entry->second].push_back(&row);
    }
    std::vector<ReplayRow> joined(repeats.size());
    std::ranges::transform(repeats, joined.begin(), joined_row);
    return joined;
}

}  // namespace rollcall
