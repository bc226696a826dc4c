#include "store/table.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/bytes.hpp"
#include "core/errors.hpp"
#include "store/cell_types.hpp"

namespace rollcall::store {
namespace {

constexpr std::uint64_t chunk_bytes = 16 * KiB;

Handle space_for(std::int64_t rows) {
    const hsize_t size = rows;
    return Handle(H5Screate_simple(1, &size, nullptr));
}

// Left to itself, HDF5 clears two buffers of 1 MiB for each transfer, which is most of the cost of a small one.
Handle transfer_for(std::int64_t rows, hid_t in_memory, hid_t stored) {
    // A string's place in a row is twice as wide in the file as `stored` says.
    const std::size_t row_bytes = std::max(H5Tget_size(in_memory), 2 * H5Tget_size(stored));
    // More than a chunk's, as with its cache off HDF5 writes a whole chunk for each bufferful.
    const std::int64_t most_rows = std::max<std::int64_t>(1, static_cast<std::int64_t>(8 * chunk_bytes / row_bytes));
    Handle transfer(H5Pcreate(H5P_DATASET_XFER));
    checked(H5Pset_buffer(transfer, std::min(rows, most_rows) * row_bytes, nullptr, nullptr));
    return transfer;
}

Handle with_columns(Handle compound, const Columns& columns) {
    for (const auto& column : columns) {
        const Handle type = type_of(column.fallback);
        const std::size_t offset = H5Tget_size(compound);
        checked(H5Tset_size(compound, offset + H5Tget_size(type)));
        checked(H5Tinsert(compound, column.name.c_str(), offset, type));
    }
    checked(H5Tpack(compound));
    return compound;
}

void copy_attributes(hid_t from, hid_t to) {
    std::vector<std::string> names;
    const auto collect = [](hid_t /*owner*/, const char* name, const H5A_info_t* /*info*/, void* list) -> herr_t {
        static_cast<std::vector<std::string>*>(list)->emplace_back(name);
        return 0;
    };
    checked(H5Aiterate2(from, H5_INDEX_NAME, H5_ITER_NATIVE, nullptr, collect, &names));
    for (const auto& name : names) {
        const Handle source(H5Aopen(from, name.c_str(), H5P_DEFAULT));
        const Handle type(H5Aget_type(source));
        const Handle space(H5Aget_space(source));
        const Handle copy(H5Acreate2(to, name.c_str(), type, space, H5P_DEFAULT, H5P_DEFAULT));
        ReadBuffer value(type, space);
        checked(H5Aread(source, type, value.data()));
        checked(H5Awrite(copy, type, value.data()));
    }
}

}  // namespace

std::vector<Span> batches_of(Span rows) {
    std::vector<Span> batches;
    for (std::int64_t row = rows.offset; row < rows.end(); row += batch_rows) {
        batches.push_back({row, std::min(batch_rows, rows.end() - row)});
    }
    return batches;
}

Table::Table(std::string name, Handle dataset)
    : name_(std::move(name)), dataset_(std::move(dataset)), type_(H5Dget_type(dataset_)) {}

std::optional<Table> Table::find(hid_t file, const std::string& name) {
    if (checked(H5Lexists(file, name.c_str(), H5P_DEFAULT)) == 0) return std::nullopt;
    Handle object(H5Oopen(file, name.c_str(), H5P_DEFAULT));
    if (H5Iget_type(object) != H5I_DATASET || H5Tget_class(Handle(H5Dget_type(object))) != H5T_COMPOUND ||
        H5Sget_simple_extent_ndims(Handle(H5Dget_space(object))) != 1) {
        throw Failure(fmt::format("its /{} is not a table of Rollcall's. Name another results file", name));
    }
    Table table(name, std::move(object));
    hsize_t file_bytes = 0;
    checked(H5Fget_filesize(file, &file_bytes));
    if (static_cast<hsize_t>(table.size()) > file_bytes) fail_as_damaged(fmt::format("/{} claims too many rows", name));
    return table;
}

Table Table::create_unlinked(hid_t file, const std::string& name, hid_t type) {
    const hsize_t none = 0;
    const hsize_t unlimited = H5S_UNLIMITED;
    const hsize_t chunk_rows = std::max<hsize_t>(1, chunk_bytes / H5Tget_size(type));
    const Handle space(H5Screate_simple(1, &none, &unlimited));
    const Handle creation(H5Pcreate(H5P_DATASET_CREATE));
    checked(H5Pset_chunk(creation, 1, &chunk_rows));
    checked(H5Pset_fletcher32(creation));
    return {name, Handle(H5Dcreate_anon(file, type, space, creation, H5P_DEFAULT))};
}

Table Table::ready_for(hid_t file, const std::string& name, const Columns& columns) {
    auto present = find(file, name);
    if (present && !present->needs_rebuild(columns)) return std::move(*present);

    Table table = present ? present->rebuilt(file, columns)
                          : create_unlinked(file, name, with_columns(Handle(H5Tcreate(H5T_COMPOUND, 1)), columns));
    if (present) checked(H5Ldelete(file, name.c_str(), H5P_DEFAULT));
    checked(H5Olink(table.dataset_, file, name.c_str(), H5P_DEFAULT, H5P_DEFAULT));
    return table;
}

Table Table::rebuilt(hid_t file, const Columns& columns) const {
    const Columns added = missing(columns);
    Table table = create_unlinked(file, name_, with_columns(Handle(H5Tcopy(type_)), added));
    const std::int64_t rows = size();
    table.resize(rows);
    table.copy_from(*this, {0, rows}, 0);
    for (const Span batch : batches_of({0, added.empty() ? 0 : rows}))
        table.write(added, batch.offset, read(added, batch));
    copy_attributes(dataset_, table.dataset_);
    return table;
}

std::int64_t Table::size() const { return checked(H5Sget_simple_extent_npoints(Handle(H5Dget_space(dataset_)))); }

bool Table::has(const std::string& column) const { return member_type(type_, column).has_value(); }

Columns Table::missing(const Columns& columns) const {
    Columns absent = columns;
    std::erase_if(absent, [&](const Column& column) { return has(column.name); });
    return absent;
}

void Table::require_types(const Columns& columns) const {
    for (const auto& column : columns) {
        const auto type = member_type(type_, column.name);
        if (type && !can_hold(*type, column.fallback)) {
            throw Failure(
                fmt::format("the type of the column {} in /{} was changed. Change it back, or name another "
                            "results file",
                            column.name, name_));
        }
    }
}

bool Table::needs_rebuild(const Columns& columns) const {
    hsize_t most_rows = 0;
    checked(H5Sget_simple_extent_dims(Handle(H5Dget_space(dataset_)), nullptr, &most_rows));
    return most_rows != H5S_UNLIMITED || !missing(columns).empty();
}

std::uint64_t Table::bytes_to_rebuild(const Columns& columns) const {
    Cells added;
    for (const auto& column : missing(columns)) added.push_back(column.fallback);
    // A string's place in a row is twice as wide in the file as in memory, and its heap entry as wide again.
    return size() * (4 * H5Tget_size(type_) + estimate_bytes(added));
}

Handle Table::select(Span rows) const {
    const hsize_t offset = rows.offset;
    const hsize_t count = rows.count;
    Handle space(H5Dget_space(dataset_));
    checked(H5Sselect_hyperslab(space, H5S_SELECT_SET, &offset, nullptr, &count, nullptr));
    return space;
}

void Table::resize(std::int64_t rows) {
    const hsize_t size = rows;
    checked(H5Dset_extent(dataset_, &size));
}

Cells Table::read(const Columns& columns, Span rows) const {
    if (rows.count == 0) return {};
    require_types(columns);
    std::vector<bool> stored;
    for (const auto& column : columns) stored.push_back(has(column.name));

    auto heaps = StringHeaps::of(dataset_);
    const Handle type = cell_buffers_type(columns, type_, heaps ? StringsAs::references : StringsAs::pointers);
    const Handle space = space_for(rows.count);
    ReadBuffer slots(type, space);
    if (checked(H5Tget_nmembers(type)) > 0) {
        checked(H5Dread(dataset_, type, space, select(rows), transfer_for(rows.count, type, type_), slots.data()));
    }
    Cells cells;
    cells.reserve(rows.count * columns.size());
    for (std::int64_t row = 0; row < rows.count; ++row) {
        for (std::size_t i = 0; i < columns.size(); ++i) {
            const Cell& fallback = columns[i].fallback;
            cells.push_back(stored[i] ? from_cell_buffer(slots.data()[cells.size()], fallback, heaps) : fallback);
        }
    }
    return cells;
}

void Table::require_readable(const Columns& columns, Span rows) const {
    for (const Span batch : batches_of(rows)) read(columns, batch);
}

void Table::catch_up_with(const Table& ahead, const Columns& columns) {
    const Span lacking{size(), ahead.size() - size()};
    if (lacking.count < 0) fail_as_damaged(fmt::format("/{} has lost rows", name_));
    ahead.require_readable(columns, lacking);
    resize(lacking.end());
    copy_from(ahead, lacking, lacking.offset);
}

void Table::write(const Columns& columns, std::int64_t offset, const Cells& cells) {
    if (cells.empty()) return;
    const Span rows{offset, std::ssize(cells) / std::ssize(columns)};
    if (rows.end() > size()) resize(rows.end());

    std::deque<std::string> texts;
    std::vector<CellBuffer> slots;
    slots.reserve(cells.size());
    for (const auto& cell : cells) slots.push_back(to_cell_buffer(cell, texts));
    const Handle type = cell_buffers_type(columns, type_, StringsAs::pointers);
    checked(H5Dwrite(dataset_, type, space_for(rows.count), select(rows), transfer_for(rows.count, type, type_),
                     slots.data()));
}

// In the source's own type, which takes along the columns that we know nothing of.
void Table::copy_from(const Table& source, Span rows, std::int64_t offset) {
    for (const Span batch : batches_of(rows)) {
        const Handle space = space_for(batch.count);
        const Handle target = select({offset + batch.offset - rows.offset, batch.count});
        const Handle transfer = transfer_for(batch.count, source.type_, type_);
        ReadBuffer values(source.type_, space);
        checked(H5Dread(source.dataset_, source.type_, space, source.select(batch), transfer, values.data()));
        checked(H5Dwrite(dataset_, source.type_, space, target, transfer, values.data()));
    }
}

void Table::erase(Span rows) {
    copy_from(*this, {rows.end(), size() - rows.end()}, rows.offset);
    resize(size() - rows.count);
}

}  // namespace rollcall::store
