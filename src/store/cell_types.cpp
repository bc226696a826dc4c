#include "store/cell_types.hpp"

#include <algorithm>
#include <cstring>
#include <string_view>

namespace rollcall::store {
namespace {

// HDF5 ends a string at a zero byte. The byte C0 never occurs in UTF-8, so escaping with it leaves all text as it is.
constexpr char escape = '\xC0';
constexpr char zero_code = '\x80';
constexpr char escape_code = '\x81';

bool needs_escape(char c) { return c == '\0' || c == escape; }

std::string escaped(std::string_view text) {
    if (std::ranges::none_of(text, needs_escape)) return std::string(text);
    std::string stored;
    for (const char c : text) {
        if (needs_escape(c)) stored += escape;
        stored += c == '\0' ? zero_code : c == escape ? escape_code : c;
    }
    return stored;
}

std::string unescaped(std::string_view stored) {
    if (stored.find(escape) == std::string_view::npos) return std::string(stored);
    std::string text;
    for (std::size_t i = 0; i < stored.size(); ++i) {
        const char code = stored[i] == escape && i + 1 < stored.size() ? stored[i + 1] : '\0';
        text += code == zero_code ? '\0' : stored[i];
        if (code == zero_code || code == escape_code) ++i;
    }
    return text;
}

Handle type_for(std::int32_t /*like*/) { return Handle(H5Tcopy(H5T_NATIVE_INT32)); }
Handle type_for(std::int64_t /*like*/) { return Handle(H5Tcopy(H5T_NATIVE_INT64)); }
Handle type_for(std::uint64_t /*like*/) { return Handle(H5Tcopy(H5T_NATIVE_UINT64)); }
Handle type_for(double /*like*/) { return Handle(H5Tcopy(H5T_NATIVE_DOUBLE)); }

// The enumeration that h5py takes for numpy's bool.
Handle type_for(bool /*like*/) {
    Handle type(H5Tenum_create(H5T_NATIVE_INT8));
    for (const std::int8_t value : {std::int8_t{0}, std::int8_t{1}}) {
        checked(H5Tenum_insert(type, value != 0 ? "TRUE" : "FALSE", &value));
    }
    return type;
}

Handle type_for(const std::string& /*like*/) {
    Handle type(H5Tcopy(H5T_C_S1));
    checked(H5Tset_size(type, H5T_VARIABLE));
    checked(H5Tset_cset(type, H5T_CSET_UTF8));
    return type;
}

template <class Plain>
CellBuffer buffer_holding(Plain value) {
    CellBuffer buffer{};
    std::memcpy(buffer.data(), &value, sizeof value);
    return buffer;
}

template <class Plain>
Plain held_in(const CellBuffer& buffer) {
    Plain value{};
    std::memcpy(&value, buffer.data(), sizeof value);
    return value;
}

Cell cell_in(const CellBuffer& buffer, bool /*like*/) { return held_in<std::int8_t>(buffer) != 0; }
Cell cell_in(const CellBuffer& buffer, const std::string& /*like*/) {
    const auto* const text = held_in<const char*>(buffer);
    return unescaped(text != nullptr ? text : "");
}
template <class Number>
Cell cell_in(const CellBuffer& buffer, Number /*like*/) {
    return held_in<Number>(buffer);
}

}  // namespace

Handle type_of(const Cell& cell) {
    return std::visit([](const auto& like) { return type_for(like); }, cell);
}

std::optional<Handle> member_type(hid_t compound, const std::string& name) {
    const int index = H5Tget_member_index(compound, name.c_str());
    if (index < 0) return std::nullopt;
    return Handle(H5Tget_member_type(compound, index));
}

bool can_hold(hid_t type, const Cell& cell) {
    if (std::holds_alternative<std::string>(cell)) return H5Tis_variable_str(type) > 0;
    const Handle ours = type_of(cell);
    if (H5Tget_class(type) != H5Tget_class(ours) || H5Tget_size(type) < H5Tget_size(ours)) return false;
    return H5Tget_class(ours) != H5T_INTEGER || H5Tget_sign(type) == H5Tget_sign(ours);
}

Handle cell_buffers_type(const Columns& columns, hid_t stored, StringsAs strings) {
    Handle row(H5Tcreate(H5T_COMPOUND, columns.size() * sizeof(CellBuffer)));
    for (std::size_t i = 0; i < columns.size(); ++i) {
        const auto theirs = member_type(stored, columns[i].name);
        if (!theirs) continue;
        const bool by_reference = strings == StringsAs::references && H5Tis_variable_str(*theirs) > 0;
        const Handle ours = by_reference ? reference_type() : type_of(columns[i].fallback);
        // HDF5 does not convert between ASCII and UTF-8.
        if (H5Tis_variable_str(ours) > 0) checked(H5Tset_cset(ours, H5Tget_cset(*theirs)));
        checked(H5Tinsert(row, columns[i].name.c_str(), i * sizeof(CellBuffer), ours));
    }
    return row;
}

CellBuffer to_cell_buffer(const Cell& cell, std::deque<std::string>& texts) {
    const auto buffer_of = [&]<class Value>(const Value& value) {
        if constexpr (std::is_same_v<Value, std::string>) {
            return buffer_holding(texts.emplace_back(escaped(value)).c_str());
        } else {
            return buffer_holding(value);
        }
    };
    return std::visit(buffer_of, cell);
}

Cell from_cell_buffer(const CellBuffer& buffer, const Cell& like, std::optional<StringHeaps>& heaps) {
    if (heaps && std::holds_alternative<std::string>(like)) return unescaped(heaps->text_at(buffer));
    return std::visit([&](const auto& value) { return cell_in(buffer, value); }, like);
}

std::uint64_t estimate_bytes(const Cells& cells) {
    constexpr std::uint64_t in_row = 16;
    constexpr std::uint64_t heap_header = 24;
    std::uint64_t bytes = cells.size() * in_row;
    for (const auto& cell : cells) {
        if (const auto* const text = std::get_if<std::string>(&cell)) {
            // Twice, as a heap that holds strings may be left half empty.
            bytes += 2 * (heap_header + text->size() + std::ranges::count_if(*text, needs_escape));
        }
    }
    return bytes;
}

ReadBuffer::ReadBuffer(hid_t type, hid_t space)
    : type_(type),
      space_(space),
      buffers_(checked(H5Sget_simple_extent_npoints(space)) * H5Tget_size(type) / sizeof(CellBuffer) + 1) {}

ReadBuffer::~ReadBuffer() {
#if H5_VERSION_GE(1, 12, 0)
    H5Treclaim(type_, space_, H5P_DEFAULT, buffers_.data());
#else
    H5Dvlen_reclaim(type_, space_, H5P_DEFAULT, buffers_.data());
#endif
}

}  // namespace rollcall::store
