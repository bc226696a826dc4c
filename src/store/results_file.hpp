#pragma once

#include <filesystem>
#include <string>
#include <unordered_map>
#include <vector>

#include "core/errors.hpp"
#include "store/handle.hpp"
#include "store/schema.hpp"

// Everything here throws Failure, with a cause and a fix that continue the text `cannot read PATH: `.

namespace rollcall::store {

/// Another program has the file open for writing.
class HeldByWriter : public Failure {
public:
    using Failure::Failure;
};

/// Whether `file` has anything in it. Throws when it is a folder, a device or the like.
bool has_content(const std::filesystem::path& file);

enum class Access { read, write };

/// Opens `file`, if it is a results file in a format that this version knows.
Handle open_results(const std::filesystem::path& file, Access access);

/// Makes `file` a results file without runs.
void create_results(const std::filesystem::path& file);

/// Visits those of Rollcall's tables that the file has, each with the columns that it should have.
void for_each_table(hid_t file, auto&& visit) {
    if (const auto runs = Table::find(file, runs_table)) visit(*runs, columns_of<RunEntry>());
    for (const RunTable* run_table : all_run_tables) {
        if (const auto table = Table::find(file, run_table->table)) visit(*table, run_table->columns());
    }
}

std::vector<RunEntry> read_entries(hid_t file);

using RunIndex = std::unordered_map<std::string, std::vector<Span>>;
RunIndex index_by_run(const Table& table);

std::vector<std::string> ids_of_no_run(const RunIndex& index, const std::vector<RunEntry>& entries);

/// For a run that lacks rows. Throws when one of `unknown_ids` differs from its id in one byte: that is damage, not an
/// edit.
void require_id_not_damaged(const std::string& run_id, const std::vector<std::string>& unknown_ids, const Table& table);

/// The rows of `table` that belong to a run. They are searched for only when `recorded` turns out to be wrong, as it is
/// after someone has deleted or sorted rows.
std::vector<Span> rows_of_run(const Table& table, const std::string& run_id, Span recorded);

}  // namespace rollcall::store
