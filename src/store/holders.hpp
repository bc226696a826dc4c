#pragma once

#include <filesystem>
#include <string_view>

#include "store/posix.hpp"

// Whether anybody still has a file open.

namespace rollcall::store {

/// Whether the kernel knows of every reader of a file system of this type, such as `ext4`. It does not on a shared one,
/// nor on a host that serves NFS, whose clients may read without opening. `nfsd_statistics` is /proc/net/rpc/nfsd.
bool sees_every_reader(std::string_view file_system, std::string_view nfsd_statistics);

/// Whether the kernel proves that the file at `path` is open only through `file`, which must be open for writing.
bool is_sole_holder(const Descriptor& file, const std::filesystem::path& path);

}  // namespace rollcall::store
