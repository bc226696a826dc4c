#include "store/append.hpp"

#include <fcntl.h>
#include <fmt/format.h>

#include <algorithm>
#include <cstdio>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "store/cell_types.hpp"
#include "store/crc.hpp"
#include "store/erase.hpp"
#include "store/lock.hpp"
#include "store/results_file.hpp"
#include "store/work_copy.hpp"

namespace rollcall::store {
namespace {

namespace fs = std::filesystem;

struct AppendPlan {
    std::vector<NewRun> runs;
    std::vector<std::string> superseded;
    std::uint64_t reserve_bytes = overhead_bytes;
    bool only_adds_rows = true;
    std::vector<IdHash> ids;  ///< of all runs, after the append
};

std::uint64_t estimate_run_bytes(const RunRecord& record) {
    const RunEntry entry{.run = record.run};
    std::uint64_t bytes = estimate_bytes(cells_of(std::vector{entry}));
    for (const RunTable* run_table : all_run_tables)
        run_table->cells(record, entry, [&](const Cells& cells) { bytes += estimate_bytes(cells); });
    return bytes;
}

bool are_all_new(const std::vector<NewRun>& runs, const std::vector<IdHash>& stored) {
    std::unordered_set<IdHash> added;
    for (const NewRun& run : runs) added.insert(crc_of(run.record->run.run_id));
    return std::ranges::none_of(stored, [&](IdHash id) { return added.contains(id); });
}

void plan_runs(AppendPlan& plan, const std::vector<RunEntry>& entries, const std::vector<NewRun>& runs) {
    const RunEntry planned;
    std::unordered_map<std::string_view, const RunEntry*> stored;
    for (const RunEntry& entry : entries) {
        stored.emplace(entry.run.run_id, &entry);
        plan.ids.push_back(crc_of(entry.run.run_id));
    }
    for (const NewRun& run : runs) {
        const std::string& id = run.record->run.run_id;
        if (const auto same = stored.find(id); same != stored.end()) {
            if (!supersedes(run, *same->second)) continue;
            plan.superseded.push_back(id);
        }
        stored[id] = &planned;
        plan.runs.push_back(run);
        plan.ids.push_back(crc_of(id));
        plan.reserve_bytes += estimate_run_bytes(*run.record);
    }
}

// In a file with short lengths, HDF5 reads an unlimited size back as a number, and then cannot open the table again.
Handle open_to_extend(const fs::path& file) {
    Handle opened = open_results(file, Access::read);
    std::size_t length_bytes = 0;
    checked(H5Pget_sizes(Handle(H5Fget_create_plist(opened)), nullptr, &length_bytes));
    if (length_bytes < sizeof(hsize_t)) {
        throw Failure(
            fmt::format("it was made with lengths of {} bytes, so its tables cannot grow. Copy them to a "
                        "file with HDF5's default sizes, or name another results file",
                        length_bytes));
    }
    return opened;
}

AppendPlan plan_append(const fs::path& file, std::uint64_t file_bytes, const std::optional<Spare>& spare,
                       const std::vector<NewRun>& runs) {
    AppendPlan plan;
    if (file_bytes == 0) {
        plan_runs(plan, {}, runs);
        return plan;
    }
    const Handle opened = open_to_extend(file);
    const bool are_new = spare && are_all_new(runs, spare->metadata.ids);
    if (are_new) plan.ids = spare->metadata.ids;
    plan_runs(plan, are_new ? std::vector<RunEntry>() : read_entries(opened), runs);

    bool rebuilds = false;
    for_each_table(opened, [&](const Table& table, const Columns& columns) {
        table.require_types(columns);
        const bool is_rebuilt = table.needs_rebuild(columns);
        if (is_rebuilt || !plan.superseded.empty()) table.require_readable(columns, {0, table.size()});
        if (is_rebuilt) plan.reserve_bytes += table.bytes_to_rebuild(columns);
        rebuilds = rebuilds || is_rebuilt;
    });
    // Rebuilding a table, or moving its rows up, writes their strings anew.
    const std::size_t rewrites = plan.superseded.size() + (rebuilds ? 1 : 0);
    plan.reserve_bytes += rewrites * file_bytes;
    plan.only_adds_rows = rewrites == 0;
    return plan;
}

void append_runs(hid_t file, const std::vector<NewRun>& runs) {
    std::vector<RunEntry> entries;
    entries.reserve(runs.size());
    for (const NewRun& run : runs) entries.push_back({.run = run.record->run, .partial = run.partial});
    // /results points into /timings, so that is placed first.
    auto parts = all_run_tables;
    std::ranges::stable_partition(parts, [](const RunTable* run_table) { return run_table == &timings_table; });
    for (const RunTable* run_table : parts) {
        const Columns columns = run_table->columns();
        Table table = Table::ready_for(file, run_table->table, columns);
        std::int64_t written = table.size();
        Cells waiting;
        const auto rows_waiting = [&] { return std::ssize(waiting) / std::ssize(columns); };
        for (std::size_t i = 0; i < runs.size(); ++i) {
            const std::int64_t first = written + rows_waiting();
            run_table->cells(*runs[i].record, entries[i], [&](Cells cells) {
                std::ranges::move(cells, std::back_inserter(waiting));
                if (rows_waiting() < batch_rows) return;
                table.write(columns, written, waiting);
                written += rows_waiting();
                waiting.clear();
            });
            entries[i].*run_table->span = {first, written + rows_waiting() - first};
        }
        table.write(columns, written, waiting);
    }
    Table table = Table::ready_for(file, runs_table, columns_of<RunEntry>());
    table.write(columns_of<RunEntry>(), table.size(), cells_of(entries));
}

// A file that is there but cannot be examined must never count as missing, which would replace it by a new one.
std::optional<struct stat> status_to_copy(const fs::path& file) {
    if (!has_content(file)) return status_of(file);
    return Descriptor(file, O_RDONLY | O_NONBLOCK).status();
}

void write_runs(const AppendPlan& plan, const fs::path& work, const std::optional<struct stat>& original) {
    const Descriptor copy(work, O_RDWR);
    // HDF5 can crash when a write fails. The space is therefore reserved first, and HDF5 frees the unused part when it
    // closes the file.
    copy.reserve_more(plan.reserve_bytes);
    Handle opened = open_results(work, Access::write);
    for (const auto& id : plan.superseded) erase_run(opened, id);
    append_runs(opened, plan.runs);
    opened.close();

    if (original) share_like(work, *original, original->st_mode & 07777);
    copy.sync();
}

/// `locked` is the status of the lock's work directory from before `original` was looked at.
bool makes_a_spare(const struct stat& original, const struct stat& locked, const AppendPlan& plan) {
    // Updating a spare copies rows, which is far slower than copying bytes, so it helps only if the file is large.
    const bool is_worth_it =
        std::cmp_greater_equal(original.st_size, std::max(least_bytes_for_spare, plan.reserve_bytes));
    // A second edit within the same clock tick as the first would not change the fingerprint.
    const bool is_older_than_lock = fingerprint_of(original).written_ns < fingerprint_of(locked).written_ns;
    return plan.only_adds_rows && is_worth_it && is_older_than_lock;
}

void replace(const fs::path& file, const fs::path& work, const Lock& lock) {
    if (std::rename(work.c_str(), file.c_str()) != 0) {
        const int error = errno;
        const bool happened_anyway = !status_of(work) && lock.held();  // as it may on NFS
        if (!happened_anyway) fail_to("replace", file, error);
    }
    try {
        // The rename must reach the disk before the row logs are removed.
        Descriptor(file.parent_path(), O_RDONLY | O_DIRECTORY).sync();
    } catch (const Failure&) {
        // The run is stored by now, so a folder that cannot be synced must not make it count as lost.
    }
}

}  // namespace

// A suspended job may have been stored as dead. When it resumes, it has more to store.
bool supersedes(const NewRun& run, const RunEntry& stored) {
    if (run.replaces) return true;
    // Telemetry is thinned as it grows, so a later version of a run may have less of it.
    const auto burn_rows = std::ssize(run.record->burn_rows);
    const bool has_burned_longer =
        burn_rows > std::max<std::int64_t>(stored.burn.count, 0) ||
        (burn_rows == stored.burn.count && std::ssize(run.record->telemetry) != stored.telemetry.count);
    return stored.partial &&
           (!run.partial || has_burned_longer || std::ssize(run.record->rows) > stored.results.count ||
            std::ssize(run.record->findings) > stored.findings.count ||
            std::ssize(run.record->replay_rows) > std::max<std::int64_t>(stored.replay.count, 0) ||
            std::ssize(run.record->tuning_rows) > std::max<std::int64_t>(stored.tuning.count, 0) ||
            std::ssize(run.record->experiments) > std::max<std::int64_t>(stored.experiments.count, 0));
}

void require_appendable_tables(const fs::path& file) {
    for_each_table(open_to_extend(file), [](const Table& table, const Columns& columns) {
        table.require_types(columns);
        if (table.size() > 0) table.read(columns, {table.size() - 1, 1});
    });
}

std::vector<std::string> append_under(const Lock& lock, const fs::path& file, const std::vector<NewRun>& runs) {
    const auto locked = status_of(lock.work_dir());
    const auto original = status_to_copy(file);
    const std::uint64_t file_bytes = original ? original->st_size : 0;
    const auto spare = original ? find_spare(file, *original) : std::nullopt;
    AppendPlan plan = plan_append(file, file_bytes, spare, runs);
    if (plan.runs.empty()) return {};

    const fs::path work = lock.work_dir() / "work.h5";
    const bool is_started = spare && plan.only_adds_rows && start_from_spare(file, *spare, work);
    discard_spares(file);
    if (file_bytes == 0) {
        start_new(work);
    } else if (!is_started) {
        start_from_copy(file, file_bytes, work);
    }
    write_runs(plan, work, original);

    std::optional<NextSpare> next;
    if (original && locked && makes_a_spare(*original, *locked, plan)) next.emplace(file, *original, work);
    replace(file, work, lock);
    if (next) next->save({plan.reserve_bytes, std::move(plan.ids)});

    std::vector<std::string> ids;
    ids.reserve(plan.runs.size());
    for (const NewRun& run : plan.runs) ids.push_back(run.record->run.run_id);
    return ids;
}

}  // namespace rollcall::store
