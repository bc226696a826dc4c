#pragma once

#include <sys/stat.h>

#include <cstdint>
#include <filesystem>
#include <optional>
#include <vector>

#include "core/bytes.hpp"
#include "store/posix.hpp"

// The spare copy is the previous version of a results file. It lacks only the last append's rows, so the next append
// can start from it rather than from a full copy. It is kept in the folder `FILE.spare.OWNER`, with metadata about both
// files, and only its owner may read it. Nothing depends on a spare: whatever goes wrong here costs a full copy, and
// nothing throws.

namespace rollcall::store {

/// A smaller file is copied as fast as a spare is brought up to date.
constexpr std::uint64_t least_bytes_for_spare = 4 * MiB;

/// Differs once a file was written or replaced.
struct Fingerprint {
    std::uint64_t inode = 0;
    std::uint64_t bytes = 0;
    std::uint64_t written_ns = 0;

    bool operator==(const Fingerprint&) const = default;
};
Fingerprint fingerprint_of(const struct stat& status);

using IdHash = std::uint32_t;

/// What one append records for the next one.
struct SpareMetadata {
    std::uint64_t lag_bytes = 0;  ///< an upper bound on the size of the rows that the spare lacks
    std::vector<IdHash> ids;      ///< the CRC of each stored run id, because reading the ids from the file is slow
};

struct Spare {
    std::filesystem::path folder;
    SpareMetadata metadata;
    bool is_untouched = false;  ///< unchanged since it was left, and writable by this user
    Fingerprint fingerprint;
};

/// The spare that was left when `file` was published, unless `file` has changed since.
std::optional<Spare> find_spare(const std::filesystem::path& file, const struct stat& published);

/// Moves the spare to `work`, if it is untouched and nobody has it open. Returns whether it did.
bool take_spare(const Spare& spare, const std::filesystem::path& work);

void discard_spares(const std::filesystem::path& file);

/// Keeps a hard link to `file` in the lock's work directory while `work` replaces it.
class NextSpare {
public:
    /// `copied` is what `file` was like before `work`, which is finished, was made from it.
    NextSpare(std::filesystem::path file, const struct stat& copied, const std::filesystem::path& work);

    /// Call this once `work` is published.
    void save(const SpareMetadata& metadata) const;

private:
    std::filesystem::path file_;
    std::filesystem::path folder_;
    Fingerprint replaced_;
    std::optional<Fingerprint> published_;  ///< empty when no spare can be kept
};

}  // namespace rollcall::store
