#include "report/model/output.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <fstream>

#include "core/errors.hpp"
#include "core/text.hpp"
#include "system/atomic_file.hpp"

namespace rollcall::reports {
namespace {

namespace fs = std::filesystem;

/// HDF5's signature is at the start, or after a user block of 512 bytes times a power of two.
bool is_hdf5(const fs::path& path) {
    constexpr std::string_view signature = "\x89HDF\r\n\x1a\n";
    std::ifstream file(path, std::ios::binary);
    std::string bytes(signature.size(), '\0');
    for (std::streamoff at = 0; file.seekg(at).read(bytes.data(), std::ssize(bytes)); at = at == 0 ? 512 : 2 * at) {
        if (bytes == signature) return true;
    }
    return false;
}

fs::path follow_symlinks(fs::path path) {
    constexpr int max_links = 40;
    std::error_code ignored;
    for (int link = 0; link < max_links && fs::is_symlink(path, ignored); ++link) {
        path = path.parent_path() / fs::read_symlink(path, ignored);
    }
    return path;
}

std::string why_not_output(const fs::path& path, const fs::path& results) {
    std::error_code ignored;
    if (fs::equivalent(path, results, ignored)) return "it is the results file";
    if (fs::is_symlink(path, ignored)) return "its symbolic links form a loop";
    if (fs::is_regular_file(path, ignored)) {
        if (is_hdf5(path)) return "it is an HDF5 file, which may contain results";
        if (path.filename().string().find(".rows.") != std::string::npos &&
            path.filename().string().starts_with(follow_symlinks(results).filename().string())) {
            return "it is a job's row log";
        }
    }
    const std::string why = why_unwritable(path);
    return why.empty() ? why_unwritable(path.parent_path() / ".rollcall-") : why;
}

}  // namespace

std::size_t choose_format(std::span<const Format> formats, const std::string& named, const fs::path& output) {
    const std::string suffix = to_lower(output.extension().string());
    std::vector<std::string> names;
    for (const Format& format : formats) {
        if (named.empty() ? std::ranges::count(format.suffixes, suffix) > 0 : format.name == to_lower(named)) {
            return names.size();
        }
        names.push_back(format.name);
    }
    if (named.empty() && output.empty()) return 0;
    const std::string choices = fmt::format("{}", fmt::join(names, "|"));
    if (!named.empty()) throw UsageError(fmt::format("--format: '{}' is not one of {}.", named, choices));
    throw UsageError(
        fmt::format("the suffix of '{}' is not that of a known format. Add --format {}.", output.string(), choices));
}

fs::path output_path(const fs::path& wanted, const fs::path& results, std::string_view flag) {
    std::error_code ignored;
    const bool is_stream = fs::is_other(fs::status(wanted, ignored));
    fs::path path = is_stream ? wanted : follow_symlinks(wanted);
    const std::string why = is_stream ? why_unwritable(path) : why_not_output(path, results);
    if (why.empty()) return path;
    throw UsageError(fmt::format("cannot write '{}': {}. Name another file with {}.", wanted.string(), why, flag));
}

}  // namespace rollcall::reports
