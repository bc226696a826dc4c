#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "core/records.hpp"

// Everything here throws Failure, with a cause and a fix that continue the text `cannot store results in PATH: `.

namespace rollcall::store {

class Lock;
struct RunEntry;

struct NewRun {
    const RunRecord* record;
    bool partial = false;   ///< its job had reached no verdict
    bool replaces = false;  ///< it replaces whatever is stored under its id
};

/// Whether `run` takes the place of `stored`, which has the same id. It does if it has `replaces` set, or if `stored`
/// is partial and `run` is more complete.
bool supersedes(const NewRun& run, const RunEntry& stored);

/// Throws unless `file`, which has content, is a results file whose tables can take more rows.
void require_appendable_tables(const std::filesystem::path& file);

/// Replaces `file`, which may be missing or empty, by one with `runs` appended, synced to the disk. A run whose id is
/// already stored is skipped, unless it `supersedes` the stored one. Returns the ids that it stored; when there are
/// none, it changes nothing.
std::vector<std::string> append_under(const Lock& lock, const std::filesystem::path& file,
                                      const std::vector<NewRun>& runs);

}  // namespace rollcall::store
