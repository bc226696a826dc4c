#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "store/columns.hpp"
#include "store/handle.hpp"
#include "store/string_heap.hpp"

// Conversion between cells and HDF5's types.

namespace rollcall::store {

Handle type_of(const Cell& cell);

/// The type of the compound's member `name`, when it has one.
std::optional<Handle> member_type(hid_t compound, const std::string& name);

/// Whether a column of this type holds every value of the cell's type unchanged.
bool can_hold(hid_t type, const Cell& cell);

/// The memory that HDF5 reads one cell into, or writes it from.
using CellBuffer = StringReference;

enum class StringsAs { pointers, references };

/// The compound of a row of cell buffers, one for each column. It leaves out the columns that `stored` lacks.
Handle cell_buffers_type(const Columns& columns, hid_t stored, StringsAs strings);

/// A string's buffer points into `texts`.
CellBuffer to_cell_buffer(const Cell& cell, std::deque<std::string>& texts);

/// With `heaps`, a string's buffer holds a reference into them.
Cell from_cell_buffer(const CellBuffer& buffer, const Cell& like, std::optional<StringHeaps>& heaps);

/// An upper bound on the bytes that the cells take in a file.
std::uint64_t estimate_bytes(const Cells& cells);

/// Memory that HDF5 reads into, with the strings that it allocates as it does.
class ReadBuffer {
public:
    /// Both must outlive the buffer.
    ReadBuffer(hid_t type, hid_t space);
    ~ReadBuffer();
    ReadBuffer(const ReadBuffer&) = delete;
    ReadBuffer& operator=(const ReadBuffer&) = delete;

    CellBuffer* data() { return buffers_.data(); }

private:
    hid_t type_;
    hid_t space_;
    std::vector<CellBuffer> buffers_;
};

}  // namespace rollcall::store
