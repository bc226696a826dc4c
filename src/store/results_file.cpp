#include "store/results_file.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <numeric>
#include <system_error>
#include <unordered_set>

#include "core/errors.hpp"
#include "store/posix.hpp"

namespace rollcall::store {
namespace {

namespace fs = std::filesystem;

constexpr const char* version_attribute = "format_version";

Handle access_properties(Access access) {
    prepare_hdf5();
    Handle properties(H5Pcreate(H5P_FILE_ACCESS));
    checked(H5Pset_fapl_sec2(properties));
    // Chunks in a cache are written as their table closes, when a failure could not be reported.
    if (access == Access::write) checked(H5Pset_cache(properties, 0, 0, 0, 0));
#if H5_VERSION_GE(1, 10, 2)
    checked(H5Pset_libver_bounds(properties, H5F_LIBVER_V110, H5F_LIBVER_V110));
#else
    checked(H5Pset_libver_bounds(properties, H5F_LIBVER_LATEST, H5F_LIBVER_LATEST));
#endif
#if H5_VERSION_GE(1, 12, 1) || (H5_VERSION_GE(1, 10, 7) && !H5_VERSION_GE(1, 11, 0))
    // A published file is never written, so opening it must not fail where a file system refuses flock.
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

RunIndex index_among(const Table& table, Span rows) {
    RunIndex index;
    for (const Span batch : batches_of(rows)) {
        std::int64_t row = batch.offset;
        for (const auto& key : table.read<RunKey>(batch)) {
            std::vector<Span>& spans = index[key.run_id];
            if (spans.empty() || spans.back().end() != row) spans.push_back({row, 0});
            ++spans.back().count;
            ++row;
        }
    }
    return index;
}

bool is_one_byte_off(const std::string& one, const std::string& other) {
    if (one.size() != other.size()) return false;
    return std::inner_product(one.begin(), one.end(), other.begin(), 0, std::plus(), std::not_equal_to()) == 1;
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
    const Handle properties = access_properties(access);
    const hid_t id = H5Fopen(file.c_str(), access == Access::write ? H5F_ACC_RDWR : H5F_ACC_RDONLY, properties);
    if (id < 0) fail_to_open();
    Handle opened(id);
    require_known_format(opened);
    return opened;
}

void create_results(const fs::path& file) {
    const Handle properties = access_properties(Access::write);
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
    std::vector<RunEntry> entries;
    if (!runs) return entries;
    entries.reserve(std::min(runs->size(), 16 * batch_rows));
    for (const Span batch : batches_of({0, runs->size()})) {
        std::ranges::move(runs->read<RunEntry>(batch), std::back_inserter(entries));
    }
    return entries;
}

RunIndex index_by_run(const Table& table) { return index_among(table, {0, table.size()}); }

std::vector<std::string> ids_of_no_run(const RunIndex& index, const std::vector<RunEntry>& entries) {
    std::unordered_set<std::string_view> known;
    for (const RunEntry& entry : entries) known.insert(entry.run.run_id);
    std::vector<std::string> ids;
    for (const auto& [id, spans] : index) {
        if (!known.contains(id)) ids.push_back(id);
    }
    return ids;
}

void require_id_not_damaged(const std::string& run_id, const std::vector<std::string>& unknown_ids,
                            const Table& table) {
    for (const std::string& unknown_id : unknown_ids) {
        if (is_one_byte_off(unknown_id, run_id))
            fail_as_damaged(fmt::format("run {} is {} in /{}", run_id, unknown_id, table.name()));
    }
}

std::vector<Span> rows_of_run(const Table& table, const std::string& run_id, Span recorded) {
    if (recorded.count == 0) return {};
    if (recorded.lies_within(table.size())) {
        auto found = index_among(table, recorded)[run_id];
        if (!found.empty() && found.front().count == recorded.count) return found;
    }
    return index_by_run(table)[run_id];
}

}  // namespace rollcall::store
