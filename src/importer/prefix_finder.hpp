#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>

namespace rollcall {

/// A line from which a learned prefix has been removed. The prefixes that `strip_prefixes` knows may remain.
struct FoundLine {
    std::string text;
    std::uint64_t number = 0;
    std::string stream;  ///< the names and ids in that prefix, which tell processes apart
    std::string time;    ///< a time stamp in it that holds a date, as written
};

/// Learns prefixes from the log itself, such as Ray's `(head, rank=0, pid=77)` or journald's `node01 sh[77]:`.
///
/// A prefix's shape is its punctuation and the positions of its words. A shape counts as a prefix once it has appeared
/// before two different lines of a table, since text before only one line may be the end of another program's line.
/// Lines are therefore returned with a delay.
class PrefixFinder {
public:
    void add(std::string line, std::uint64_t number);

    /// The oldest line, once enough have followed it, or in any case if the log has ended.
    std::optional<FoundLine> next(bool has_ended);

private:
    struct BufferedLine {
        std::string text;
        std::uint64_t number = 0;
        std::optional<std::size_t> prefix_bytes;  ///< if it is a line of a table
        bool has_known_prefix = false;            ///< or none
        std::string shape;
    };

    /// The ids in the prefixes that have the same names. They do not identify a job if each line has a new one, as when
    /// a script runs `logger` for every line.
    struct IdHistory {
        std::deque<std::string> latest;                 ///< the ids of the table lines that were added last
        std::set<std::string_view> kinds_with_new_ids;  ///< since an id was last repeated
        bool changes_each_line = false;
    };

    void note_ids(std::string_view prefix, std::string_view kind);
    std::string stream_of(std::string_view prefix, bool is_of_a_table) const;
    void note_shape(const std::string& shape, std::string_view kind);
    std::size_t prefix_bytes_of(const BufferedLine& line);

    std::deque<BufferedLine> buffered_;
    std::map<std::string, std::string_view> first_kind_by_shape_;
    std::set<std::string> prefix_shapes_;
    std::map<std::string, IdHistory> ids_by_names_;
    std::string shape_of_last_row_;          ///< empty unless the last table line that was added is a row
    std::deque<std::string> shapes_in_use_;  ///< of the table lines that were returned last, the latest first
};

/// Whether `line` holds, anywhere, the start of a row and the figures of at least one placement.
bool contains_measured_row(std::string_view line);

}  // namespace rollcall
