#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "store/columns.hpp"
#include "store/handle.hpp"

namespace rollcall::store {

/// Consecutive rows.
struct Span {
    std::int64_t offset = 0;
    std::int64_t count = 0;

    std::int64_t end() const { return offset + count; }
    bool lies_within(std::int64_t rows) const { return offset >= 0 && count >= 0 && count <= rows - offset; }
};

/// Long spans are taken this many rows at a time, to bound memory.
constexpr std::int64_t batch_rows = 1024;
std::vector<Span> batches_of(Span rows);

/// A one-dimensional compound dataset. Columns go by name, and those that the caller does not name are left as they
/// are. Everything here throws Failure.
class Table {
public:
    /// Empty when the file has nothing of that name.
    static std::optional<Table> find(hid_t file, const std::string& name);

    /// Creates the table, or rebuilds it where it lacks one of `columns` or cannot grow.
    static Table ready_for(hid_t file, const std::string& name, const Columns& columns);

    const std::string& name() const { return name_; }
    std::int64_t size() const;
    bool has(const std::string& column) const;

    /// Throws when one of `columns` is stored as a type that would change its values.
    void require_types(const Columns& columns) const;
    bool needs_rebuild(const Columns& columns) const;

    /// An upper bound on the size of the rebuilt table, apart from the text of its present strings.
    std::uint64_t bytes_to_rebuild(const Columns& columns) const;

    Cells read(const Columns& columns, Span rows) const;

    /// Throws when the rows are damaged. HDF5 must not be left to copy such rows, as it may crash.
    void require_readable(const Columns& columns, Span rows) const;

    /// Adds the rows that `ahead`, which starts with this table's, has beyond them.
    void catch_up_with(const Table& ahead, const Columns& columns);

    /// Grows the table where the cells reach past its end.
    void write(const Columns& columns, std::int64_t offset, const Cells& cells);
    void erase(Span rows);

    template <class Record>
    std::vector<Record> read(Span rows) const {
        return records_of<Record>(read(columns_of<Record>(), rows));
    }

private:
    Table(std::string name, Handle dataset);
    static Table create_unlinked(hid_t file, const std::string& name, hid_t type);

    Columns missing(const Columns& columns) const;
    Handle select(Span rows) const;
    void resize(std::int64_t rows);
    void copy_from(const Table& source, Span rows, std::int64_t offset);
    Table rebuilt(hid_t file, const Columns& columns) const;

    std::string name_;
    Handle dataset_;
    Handle type_;
};

}  // namespace rollcall::store
