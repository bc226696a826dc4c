#include "importer/open_runs.hpp"

#include <algorithm>
#include <span>
#include <utility>

namespace rollcall {

bool OpenRun::expects(const Row& row) const {
    const std::uint64_t size = next_size.value_or(record.run.min_bytes);
    return row.bytes <= size && size - row.bytes < rounding_bytes();
}

void OpenRun::add_line(const std::vector<Row>& rows) {
    next_size = size_after(expects(rows[0]) ? next_size.value_or(record.run.min_bytes) : rows[0].bytes);
    if (reduced_max_bytes > 0 && next_size > reduced_max_bytes) next_size.reset();
    record.rows.insert(record.rows.end(), rows.begin(), rows.end());
    rows_of_last_line = rows.size();
    reached = TablePart::rows;
    if (!has_failed) causes.clear();
}

bool OpenRun::add_choice(const AlgorithmChoice& choice) {
    if (is_mixed || damaged_rows > 0 || first_unread_row > 0 || rows_of_last_line == 0 || !layout.has("algo") ||
        record.rows.back().choice.is_known())
        return false;
    for (Row& row : std::span(record.rows).last(std::exchange(rows_of_last_line, 0))) row.choice = choice;
    return true;
}

void RunStream::add(OpenRun& run) {
    // Bounds the search for each line, in a log of very many runs that were cut off.
    constexpr std::size_t max_at_once = 1024;
    if (!runs_.empty()) runs_.back()->has_successor = true;
    std::erase_if(runs_, [](const OpenRun* older) {
        return older->has_failed || older->reached >= (older->is_mixed ? TablePart::conclusion : TablePart::footer);
    });
    if (runs_.size() == max_at_once) runs_.pop_front();
    runs_.push_back(&run);
}

OpenRun* RunStream::newest(const Test& test) const {
    const auto found = std::find_if(runs_.rbegin(), runs_.rend(), [&](const OpenRun* run) { return test(*run); });
    return found == runs_.rend() ? nullptr : *found;
}

OpenRun* RunStream::claim(const Test& test) {
    OpenRun* const run = newest(test);
    if (run == nullptr || run == newest()) return run;
    // After the newest run has ended normally, the following lines belong to another run, whose start is missing.
    if (!newest()->is_mixed && newest()->reached >= TablePart::footer) return nullptr;
    for (auto newer = runs_.rbegin(); *newer != run; ++newer) (*newer)->is_mixed = true;
    run->is_mixed = true;
    return run;
}

}  // namespace rollcall
