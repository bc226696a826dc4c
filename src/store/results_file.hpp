#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "core/errors.hpp"
#include "store/handle.hpp"
#include "store/schema.hpp"

// Everything here throws Failure, with a cause and a fix that read on from `cannot read PATH: `.

namespace rollcall::store {

/// A file that cannot be opened for now.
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

std::vector<RunEntry> read_entries(hid_t file);

/// The rows of `table` that belong to a run. They are searched for only when `recorded` turns out to be wrong, as it is
/// after someone has deleted or sorted rows.
std::vector<Span> rows_of_run(const Table& table, const std::string& run_id, Span recorded);

}  // namespace rollcall::store
