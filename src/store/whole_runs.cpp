#include "store/whole_runs.hpp"

#include <fmt/format.h>
#include <sys/stat.h>

#include "core/condensed.hpp"
#include "store/destination.hpp"
#include "store/posix.hpp"
#include "store/run_writer.hpp"

namespace rollcall::store {
namespace {

std::filesystem::path folder_of_whole_runs(const std::filesystem::path& file) { return file.string() + ".runs"; }

}  // namespace

// Those who share the results file must be able to read and add whole runs, and nobody else to read them.
std::filesystem::path store_whole_run(const std::filesystem::path& file, const RunRecord& record) {
    const std::filesystem::path folder = folder_of_whole_runs(file);
    const std::filesystem::path whole = folder / (record.run.run_id + ".h5");
    const auto model = status_of(file);
    const mode_t mode = model ? model->st_mode & 0666 : 0;
    if (mkdir(folder.c_str(), 0777) == 0 && model) share_like(folder, *model, mode | (mode & 0444) >> 2 | S_IRWXU);
    replace_run(whole, record);
    if (model) share_like(whole, *model, mode);
    return folder.filename() / whole.filename();
}

RunRecord with_whole_run(const std::filesystem::path& file, RunRecord record, Timings timings) {
    const auto stored_path = whole_file_of(record);
    if (!stored_path) return record;
    const std::filesystem::path target = follow_links(file);
    const std::filesystem::path expected = target.parent_path() / *stored_path;
    // The folder may have been renamed along with the results file.
    for (const auto& path : {expected, folder_of_whole_runs(target) / expected.filename()}) {
        const auto status = status_of(path);
        if (!status || !S_ISREG(status->st_mode)) continue;
        ResultsReader reader(path);
        if (reader.size() > 0 && reader.run(0).run_id == record.run.run_id) return reader.record(0, timings);
    }
    record.facts.push_back({"", Fact::note_key,
                            fmt::format("the figures of each rank are not shown, because {} is missing. The results "
                                        "file holds only this run's verdict, findings and result rows.",
                                        *stored_path)});
    return record;
}

}  // namespace rollcall::store
