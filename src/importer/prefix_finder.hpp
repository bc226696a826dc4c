#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>

namespace rollcall {

/// A line, less a prefix of a kind that `strip_prefixes` does not know. Known prefixes may remain after it.
struct FoundLine {
    std::string text;
    std::uint64_t number = 0;
    std::string stream;  ///< the names and ids in that prefix, which tell processes apart
    std::string time;    ///< a time stamp in it that holds a date, as written
};

/// Learns prefixes from the log itself, such as Ray's `(head, rank=0, pid=77)` or journald's `node01 sh[77]:`.
///
/// A prefix's shape is its punctuation and the places of its words. A shape counts as a prefix once it has stood
/// before two different lines of a table, since what stands before just one may be the end of another program's
/// line. So lines come out some way behind those that go in.
class PrefixFinder {
public:
    void add(std::string line, std::uint64_t number);

    /// The oldest line, once enough have followed it, or in any case if the log has ended.
    std::optional<FoundLine> next(bool has_ended);

private:
    struct HeldLine {
        std::string text;
        std::uint64_t number = 0;
        std::optional<std::size_t> prefix_bytes;  ///< if it is a line of a table
        bool has_known_prefix = false;            ///< or none
        std::string shape;
    };

    /// The ids in the prefixes that hold the same names. They name no job if each line has a new one, as it has when a
    /// script runs `logger` for every line.
    struct IdHistory {
        std::deque<std::string> latest;                 ///< of the table's last lines to go in
        std::set<std::string_view> kinds_with_new_ids;  ///< since an id last came again
        bool changes_each_line = false;
    };

    void note_ids(std::string_view prefix, std::string_view kind);
    std::string stream_of(std::string_view prefix, bool is_of_a_table) const;
    void note_shape(const std::string& shape, std::string_view kind);
    std::size_t prefix_bytes_of(const HeldLine& line);

    std::deque<HeldLine> held_;
    std::map<std::string, std::string_view> first_kind_by_shape_;
    std::set<std::string> prefix_shapes_;
    std::map<std::string, IdHistory> ids_by_names_;
    std::string shape_of_last_row_;          ///< empty unless the table's last line to go in was a row
    std::deque<std::string> shapes_in_use_;  ///< of the table's last lines to come out, the latest first
};

/// Whether `line` holds, anywhere, the start of a row and the figures of at least one placement.
bool contains_measured_row(std::string_view line);

}  // namespace rollcall
