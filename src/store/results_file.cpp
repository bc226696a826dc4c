#include "store/results_file.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <system_error>

#include "core/errors.hpp"
#include "store/posix.hpp"

namespace rollcall::store {
namespace {

namespace fs = std::filesystem;

constexpr const char* version_attribute = "format_version";

Handle access_properties() {
    prepare_hdf5();
    Handle properties(H5Pcreate(H5P_FILE_ACCESS));
#if H5_VERSION_GE(1, 10, 2)
    checked(H5Pset_libver_bounds(properties, H5F_LIBVER_V110, H5F_LIBVER_V110));
#else
    checked(H5Pset_libver_bounds(properties, H5F_LIBVER_LATEST, H5F_LIBVER_LATEST));
#endif
#if H5_VERSION_GE(1, 12, 1) || (H5_VERSION_GE(1, 10, 7) && !H5_VERSION_GE(1, 11, 0))
    // A published file is never written, so flock protects nothing, and some file systems refuse it.
    checked(H5Pset_file_locking(properties, false, true));
#endif
    return properties;
}

[[noreturn]] void fail_to_open() {
    const Hdf5Error error = last_hdf5_error();
    if (error.kind == H5E_NOTHDF5) throw Failure("it is not an HDF5 file. Name another results file");
    if (error.kind == H5E_TRUNCATED) {
        throw Failure("it is truncated. Restore it from a copy, or name another results file");
    }
    if (error.text.find("already open for write") != std::string::npos) {
        throw HeldByWriter(
            "another program has it open for writing. Close it there or, if that program crashed, run h5clear -s "
            "on the file");
    }
    fail_in_hdf5();
}

/// 0 when the file states none.
std::int64_t version_of(hid_t file) {
    if (checked(H5Aexists(file, version_attribute)) == 0) return 0;
    const Handle attribute(H5Aopen(file, version_attribute, H5P_DEFAULT));
    if (H5Tget_class(Handle(H5Aget_type(attribute))) != H5T_INTEGER) return 0;
    if (H5Sget_simple_extent_npoints(Handle(H5Aget_space(attribute))) != 1) return 0;
    std::int64_t version = 0;
    checked(H5Aread(attribute, H5T_NATIVE_INT64, &version));
    return version;
}

void require_known_format(hid_t file) {
    const std::int64_t version = version_of(file);
    if (version > format_version) {
        throw Failure(
            fmt::format("its format_version is {}, and this Rollcall knows only {}. Use a newer Rollcall, or "
                        "name another results file",
                        version, format_version));
    }
    const auto runs = version > 0 ? Table::find(file, runs_table) : std::nullopt;
    if (!runs || !runs->has("run_id")) {
        throw Failure("it is an HDF5 file, but not one of Rollcall's. Name another results file");
    }
}

std::vector<Span> search(const Table& table, const std::string& run_id, Span among) {
    std::vector<Span> found;
    for (std::int64_t row = among.offset; row < among.end();) {
        for (const auto& key : table.read<RunKey>({row, std::min(batch_rows, among.end() - row)})) {
            if (key.run_id == run_id) {
                if (found.empty() || found.back().end() != row) found.push_back({row, 0});
                ++found.back().count;
            }
            ++row;
        }
    }
    return found;
}

}  // namespace

bool has_content(const fs::path& file) {
    const auto status = status_of(file);
    if (!status) {
        if (errno == ENOENT || errno == ENOTDIR) return false;
        throw Failure(fmt::format("it cannot be reached ({}). Name another results file",
                                  std::generic_category().message(errno)));
    }
    if (S_ISDIR(status->st_mode)) throw Failure("it is a directory. Name a file, such as results.h5 in it");
    if (!S_ISREG(status->st_mode)) throw Failure("it is not a regular file. Name another results file");
    return status->st_size > 0;
}

Handle open_results(const fs::path& file, Access access) {
    if (eaccess(file.c_str(), R_OK) != 0) {
        throw Failure(fmt::format("it is not readable ({}). Change its mode, or name another results file",
                                  std::generic_category().message(errno)));
    }
    const Handle properties = access_properties();
    const hid_t id = H5Fopen(file.c_str(), access == Access::write ? H5F_ACC_RDWR : H5F_ACC_RDONLY, properties);
    if (id < 0) fail_to_open();
    Handle opened(id);
    require_known_format(opened);
    return opened;
}

void create_results(const fs::path& file) {
    const Handle properties = access_properties();
    Handle created(H5Fcreate(file.c_str(), H5F_ACC_TRUNC, H5P_DEFAULT, properties));
    {
        const Handle scalar(H5Screate(H5S_SCALAR));
        const Handle version(H5Acreate2(created, version_attribute, H5T_STD_I64LE, scalar, H5P_DEFAULT, H5P_DEFAULT));
        checked(H5Awrite(version, H5T_NATIVE_INT64, &format_version));
    }
    Table::ready_for(created, runs_table, columns_of<RunEntry>());
    created.close();
}

std::vector<RunEntry> read_entries(hid_t file) {
    const auto runs = Table::find(file, runs_table);
    return runs ? runs->read<RunEntry>({0, runs->size()}) : std::vector<RunEntry>();
}

std::vector<Span> rows_of_run(const Table& table, const std::string& run_id, Span recorded) {
    if (recorded.count == 0) return {};
    if (recorded.offset >= 0 && recorded.count > 0 && recorded.count <= table.size() - recorded.offset) {
        auto found = search(table, run_id, recorded);
        if (!found.empty() && found.front().count == recorded.count) return found;
    }
    return search(table, run_id, {0, table.size()});
}

}  // namespace rollcall::store
