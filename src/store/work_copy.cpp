#include "store/work_copy.hpp"

#include <fcntl.h>
#include <unistd.h>

#include "store/results_file.hpp"

namespace rollcall::store {
namespace {

namespace fs = std::filesystem;

static_assert(overhead_bytes >= (all_run_tables.size() + 1) * 32 * KiB, "each table needs 32 KiB");

void catch_up(const fs::path& file, const Spare& spare, const fs::path& work) {
    const Handle published = open_results(file, Access::read);
    Descriptor(work, O_RDWR).reserve_more(spare.metadata.lag_bytes);
    Handle behind = open_results(work, Access::write);
    for_each_table(published, [&](const Table& table, const Columns& columns) {
        Table::ready_for(behind, table.name(), columns).catch_up_with(table, columns);
    });
    behind.close();
}

}  // namespace

void start_new(const fs::path& work) {
    // Creating empties the file again, but this shows that the little it writes will fit.
    Descriptor(work, O_RDWR | O_CREAT).reserve_more(overhead_bytes);
    create_results(work);
}

void start_from_copy(const fs::path& file, std::uint64_t file_bytes, const fs::path& work) {
    require_within_size_limit(work, file_bytes);
    std::error_code error;
    if (!fs::copy_file(file, work, error)) fail_to("write", work, error.value());
    fs::permissions(work, fs::perms::owner_read | fs::perms::owner_write, fs::perm_options::add, error);
}

bool start_from_spare(const fs::path& file, const Spare& spare, const fs::path& work) {
    try {
        if (take_spare(spare, work)) {
            catch_up(file, spare, work);
            return true;
        }
    } catch (const Failure&) {
        // If the fault is not the spare's, the full copy will meet it too.
    }
    unlink(work.c_str());
    return false;
}

}  // namespace rollcall::store
