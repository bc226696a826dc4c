#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "store/results_file.hpp"

namespace rollcall::store {

/// Reads run after run from one table. A call to HDF5 costs as much as hundreds of rows, so it reads ahead for as long
/// as runs are asked for in order. Throws Failure.
template <class Record>
class RunTableReader {
public:
    /// `entries` must outlive the reader.
    RunTableReader(hid_t file, const RunTable& run_table, const std::vector<RunEntry>& entries)
        : run_table_(run_table),
          entries_(entries),
          table_(Table::find(file, run_table.table)),
          size_(table_ ? table_->size() : 0) {}

    std::vector<Record> read(const RunEntry& entry) {
        const std::string& id = entry.run.run_id;
        const Span recorded = entry.*run_table_.span;
        std::vector<Record> records;
        if (!table_ || recorded.count == 0) return records;
        records.reserve(std::clamp<std::int64_t>(recorded.count, 0, batch_rows));
        // Once the offsets have proved wrong, trying each would move the window back and forth.
        if (!index_ && recorded.lies_within(size_) && collect(id, recorded, records)) return records;

        // Someone has deleted or sorted rows.
        if (!index_) {
            index_ = index_by_run(*table_);
            unknown_ids_ = ids_of_no_run(*index_, entries_);
        }
        records.clear();
        const std::vector<Span>& found = (*index_)[id];
        const auto holds_recorded = [&](Span rows) {
            return recorded.offset >= rows.offset && recorded.lies_within(rows.end());
        };
        for (const Span rows : std::ranges::any_of(found, holds_recorded) ? std::vector{recorded} : found) {
            collect(id, rows, records);
        }
        if (std::ssize(records) < recorded.count) require_id_not_damaged(id, unknown_ids_, *table_);
        return records;
    }

private:
    /// Stops, and returns false, at a row of another run.
    bool collect(const std::string& id, Span rows, std::vector<Record>& records) {
        // Keep the whole run in one window, so that reading it a second time needs no call to HDF5.
        if (rows.end() > start_ + std::ssize(window_)) move_window(rows);
        for (std::int64_t row = rows.offset; row < rows.end(); ++row) {
            if (row < start_ || row >= start_ + std::ssize(window_)) move_window({row, rows.end() - row});
            const Keyed<Record>& keyed = window_[row - start_];
            if (keyed.key.run_id != id) return false;
            records.push_back(keyed.record);
        }
        return true;
    }

    void move_window(Span needed) {
        const bool reads_on = needed.offset >= start_ && needed.offset <= start_ + 2 * std::ssize(window_);
        const std::int64_t wanted = std::max(needed.count, reads_on ? 2 * std::ssize(window_) : 0);
        window_ = table_->read<Keyed<Record>>({needed.offset, std::min({wanted, batch_rows, size_ - needed.offset})});
        start_ = needed.offset;
    }

    const RunTable& run_table_;
    const std::vector<RunEntry>& entries_;
    std::optional<Table> table_;
    std::int64_t size_;
    std::int64_t start_ = 0;
    std::vector<Keyed<Record>> window_;
    std::optional<RunIndex> index_;
    std::vector<std::string> unknown_ids_;
};

}  // namespace rollcall::store
