#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace rollcall::store {

/// The process that made a row log or a lock. It is written in the file's name, so no file is ever without it.
struct Owner {
    std::string host;
    std::uint64_t pid_space = 0;  ///< equal where pids mean the same: one host, boot and namespace; 0 when not known
    int pid = 0;
    std::uint64_t start_ticks = 0;  ///< distinguishes the process from a later one with its pid
    std::uint32_t nonce = 0;        ///< distinguishes the files of one process
};

/// This process, with a fresh nonce.
Owner new_owner();

std::string name_of(const Owner& owner);
std::optional<Owner> owner_named(std::string_view name);

enum class ProcessState { alive, dead, unknown };

/// The state is unknown unless the process is in the caller's own pid space.
ProcessState state_of(const Owner& owner);

/// `FILE.KIND.OWNER`
std::filesystem::path sibling_of(const std::filesystem::path& file, std::string_view kind, const Owner& owner);

struct Sibling {
    std::filesystem::path path;
    Owner owner;
};

/// Every `FILE.KIND.OWNER` that exists.
std::vector<Sibling> siblings_of(const std::filesystem::path& file, std::string_view kind);

}  // namespace rollcall::store
