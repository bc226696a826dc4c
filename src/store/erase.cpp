#include "store/erase.hpp"

#include <algorithm>

#include "store/results_file.hpp"

namespace rollcall::store {
namespace {

void shift_offsets(Table& table, const std::string& offset_column, Span erased) {
    const Columns columns{{offset_column, std::int64_t{0}}};
    for (const Span batch : batches_of({0, table.size()})) {
        Cells offsets = table.read(columns, batch);
        for (auto& cell : offsets) {
            auto& offset = std::get<std::int64_t>(cell);
            if (offset >= erased.end()) offset -= erased.count;
        }
        table.write(columns, batch.offset, offsets);
    }
}

}  // namespace

void erase_run(hid_t file, const std::string& run_id) {
    const auto entries = read_entries(file);
    const auto entry = std::ranges::find(entries, run_id, [](const RunEntry& each) { return each.run.run_id; });
    if (entry == entries.end()) return;

    Table runs = Table::ready_for(file, runs_table, columns_of<RunEntry>());
    runs.erase({entry - entries.begin(), 1});
    for (const RunTable* run_table : all_run_tables) {
        Table table = Table::ready_for(file, run_table->table, run_table->columns());
        auto spans = rows_of_run(table, run_id, (*entry).*run_table->span);
        std::ranges::reverse(spans);
        for (const Span rows : spans) table.erase(rows);

        // Offsets count rows as they were recorded, even where someone has moved them since.
        const Span recorded = (*entry).*run_table->span;
        if (recorded.count <= 0) continue;
        const std::string offset_column = std::string(run_table->table) + "_offset";
        shift_offsets(runs, offset_column, recorded);
        if (run_table == &timings_table) {
            Table results = Table::ready_for(file, results_table.table, results_table.columns());
            shift_offsets(results, offset_column, recorded);
        }
    }
}

}  // namespace rollcall::store
