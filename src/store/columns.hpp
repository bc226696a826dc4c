#pragma once

#include <cstdint>
#include <string>
#include <type_traits>
#include <variant>
#include <vector>

#include "core/verdict.hpp"

// Turns any struct with a `fields` list into the columns and cells of a table, and back.

namespace rollcall::store {

using Cell = std::variant<bool, std::int32_t, std::int64_t, std::uint64_t, double, std::string>;

/// Row after row.
using Cells = std::vector<Cell>;

struct Column {
    std::string name;
    Cell fallback;  ///< gives the type, and the value in rows that were stored without the column
};
using Columns = std::vector<Column>;

/// A list has no place in a flat table: the schema gives it a table of its own.
template <class Member>
constexpr bool is_list = false;
template <class Element>
inline constexpr bool is_list<std::vector<Element>> = true;

template <class Record>
void for_each_column(Record& record, auto&& visit) {
    std::remove_const_t<Record>::fields(record, [&](const char* name, auto& member) {
        if constexpr (!is_list<std::remove_cvref_t<decltype(member)>>) visit(name, member);
    });
}

inline Cell cell_of(Verdict verdict) { return std::string(name_of(verdict)); }
Cell cell_of(const auto& member) { return member; }

inline void take(Cell& cell, Verdict& verdict) {
    verdict = parse_verdict(std::get<std::string>(cell)).value_or(Verdict::error);
}
template <class Member>
void take(Cell& cell, Member& member) {
    member = std::move(std::get<Member>(cell));
}

template <class Record>
Columns columns_of() {
    const Record blank{};
    Columns columns;
    for_each_column(blank, [&](const char* name, const auto& member) { columns.push_back({name, cell_of(member)}); });
    return columns;
}

template <class Record>
Cells cells_of(const std::vector<Record>& records) {
    Cells cells;
    for (const auto& record : records) {
        for_each_column(record, [&](const char* /*name*/, const auto& member) { cells.push_back(cell_of(member)); });
    }
    return cells;
}

template <class Record>
std::vector<Record> records_of(Cells cells) {
    std::vector<Record> records;
    records.reserve(cells.size() / columns_of<Record>().size());
    for (auto cell = cells.begin(); cell != cells.end();) {
        for_each_column(records.emplace_back(), [&](const char* /*name*/, auto& member) { take(*cell++, member); });
    }
    return records;
}

}  // namespace rollcall::store
