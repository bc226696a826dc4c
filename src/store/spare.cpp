#include "store/spare.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cstdio>
#include <cstring>

#include "core/errors.hpp"
#include "store/crc.hpp"
#include "store/holders.hpp"
#include "store/owner.hpp"

namespace rollcall::store {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view spare_kind = "spare";
constexpr const char* spare_name = "previous";
constexpr const char* metadata_name = "note";
// Whoever later makes the results file private will not think of its spare.
constexpr mode_t private_mode = S_IRUSR | S_IWUSR;
constexpr std::int64_t ns_per_s = 1'000'000'000;

std::uint64_t nanoseconds_of(const timespec& time) {
    return static_cast<std::uint64_t>(time.tv_sec) * ns_per_s + time.tv_nsec;
}

/// A fingerprint with the ctime, which no program can set back.
struct FileState {
    Fingerprint fingerprint;
    std::uint64_t changed_ns = 0;

    bool operator==(const FileState&) const = default;
};

FileState file_state_of(const struct stat& status) { return {fingerprint_of(status), nanoseconds_of(status.st_ctim)}; }

/// The metadata file holds this, then the ids' hashes, in the writer's byte order.
struct MetadataHeader {
    std::uint64_t checksum = 0;  ///< of all that follows
    FileState published;
    FileState spare;
    std::uint64_t lag_bytes = 0;
};

std::uint64_t checksum_of_metadata(std::string_view note) {
    return crc_of(note.substr(sizeof MetadataHeader::checksum));
}

std::string encode_metadata(MetadataHeader head, const std::vector<IdHash>& ids) {
    std::string note(reinterpret_cast<const char*>(&head), sizeof head);
    note.append(reinterpret_cast<const char*>(ids.data()), ids.size() * sizeof(IdHash));
    head.checksum = checksum_of_metadata(note);
    std::memcpy(note.data(), &head, sizeof head);
    return note;
}

std::optional<Spare> spare_in(const fs::path& folder, const struct stat& published) {
    const auto author = status_of(folder / metadata_name);
    if (!author || author->st_uid != published.st_uid) return std::nullopt;
    const std::string note = content_of(folder / metadata_name).value_or("");
    MetadataHeader head;
    if (note.size() <= sizeof head || (note.size() - sizeof head) % sizeof(IdHash) != 0) return std::nullopt;
    std::memcpy(static_cast<void*>(&head), note.data(), sizeof head);
    if (head.checksum != checksum_of_metadata(note) || head.published != file_state_of(published)) return std::nullopt;

    Spare spare{.folder = folder,
                .metadata = {head.lag_bytes, std::vector<IdHash>((note.size() - sizeof head) / sizeof(IdHash))},
                .fingerprint = head.spare.fingerprint};
    std::memcpy(spare.metadata.ids.data(), &note[sizeof head], note.size() - sizeof head);
    const auto status = fresh_status_of(folder / spare_name);
    spare.is_untouched = status && file_state_of(*status) == head.spare && status->st_uid == published.st_uid &&
                         (geteuid() == 0 || geteuid() == status->st_uid);
    return spare;
}

// One tick back, so that even an edit in this same tick changes the fingerprint.
bool backdate_by_a_tick(const Descriptor& file) {
    // The file system rounds this down to its own tick.
    const std::uint64_t earlier = nanoseconds_of(file.status().st_mtim) - 1;
    const timespec times[] = {{0, UTIME_OMIT},
                              {static_cast<time_t>(earlier / ns_per_s), static_cast<long>(earlier % ns_per_s)}};
    return futimens(file.number(), times) == 0;
}

}  // namespace

Fingerprint fingerprint_of(const struct stat& status) {
    return {status.st_ino, static_cast<std::uint64_t>(status.st_size), nanoseconds_of(status.st_mtim)};
}

std::optional<Spare> find_spare(const fs::path& file, const struct stat& published) {
    for (const auto& sibling : siblings_of(file, spare_kind)) {
        if (auto spare = spare_in(sibling.path, published)) return spare;
    }
    return std::nullopt;
}

bool take_spare(const Spare& spare, const fs::path& work) {
    // Once it has left its name, nobody new can open it.
    if (!spare.is_untouched || std::rename((spare.folder / spare_name).c_str(), work.c_str()) != 0) return false;
    try {
        const Descriptor taken(work, O_RDWR | O_NOFOLLOW);
        if (!is_sole_holder(taken, work)) return false;
        // A second hard link is somebody's snapshot.
        const struct stat status = taken.status();
        if (fingerprint_of(status) != spare.fingerprint || status.st_nlink != 1) return false;
        // After a power cut, a spare that was half written must not be back beside its metadata.
        Descriptor(spare.folder, O_RDONLY | O_DIRECTORY).sync();
        return true;
    } catch (const Failure&) {
        return false;
    }
}

void discard_spares(const fs::path& file) {
    for (const auto& sibling : siblings_of(file, spare_kind)) {
        std::error_code ignored;
        fs::remove_all(sibling.path, ignored);
    }
}

NextSpare::NextSpare(fs::path file, const struct stat& copied, const fs::path& work)
    : file_(std::move(file)), folder_(work.parent_path() / spare_kind), replaced_(fingerprint_of(copied)) {
    try {
        const Descriptor finished(work, O_RDWR);
        // If the kernel cannot prove this for a new file, it will not be able to for the spare either.
        if (!is_sole_holder(finished, work) || !backdate_by_a_tick(finished)) return;
        make_shared_folder(folder_);
        if (link(file_.c_str(), (folder_ / spare_name).c_str()) == 0) published_ = fingerprint_of(finished.status());
    } catch (const Failure&) {
        published_.reset();
    }
}

void NextSpare::save(const SpareMetadata& metadata) const {
    if (!published_) return;
    const auto published = fresh_status_of(file_);
    if (!published || fingerprint_of(*published) != published_) return;
    try {
        const Descriptor spare(folder_ / spare_name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
        const struct stat status = spare.status();
        // A second hard link is somebody's snapshot, whose mode must not change.
        if (fingerprint_of(status) != replaced_ || status.st_nlink != 1 || status.st_uid != published->st_uid) return;
        if (fchmod(spare.number(), private_mode) != 0) return;
        const MetadataHeader head{0, file_state_of(*published), file_state_of(spare.status()), metadata.lag_bytes};
        Descriptor(folder_ / metadata_name, O_WRONLY | O_CREAT | O_EXCL)
            .write_at(0, encode_metadata(head, metadata.ids));
    } catch (const Failure&) {
        return;
    }
    share_like(folder_ / metadata_name, *published, private_mode);
    std::error_code ignored;
    fs::rename(folder_, sibling_of(file_, spare_kind, new_owner()), ignored);
}

}  // namespace rollcall::store
