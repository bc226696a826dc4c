#pragma once

#include <cstdint>
#include <filesystem>

#include "store/spare.hpp"

// The ways to make `work` hold what the published `file` holds.

namespace rollcall::store {

/// For the header, the index and the last chunk of each table, /runs included.
constexpr std::uint64_t overhead_bytes = 512 * KiB;

/// Throws Failure.
void start_new(const std::filesystem::path& work);

/// Throws Failure.
void start_from_copy(const std::filesystem::path& file, std::uint64_t file_bytes, const std::filesystem::path& work);

/// Returns whether the spare could be used. If not, there is no `work`.
bool start_from_spare(const std::filesystem::path& file, const Spare& spare, const std::filesystem::path& work);

}  // namespace rollcall::store
