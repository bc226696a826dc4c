#include "store/whole_runs.hpp"

#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>
#include <vector>

#include "core/condensed.hpp"
#include "core/errors.hpp"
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
    // The results file may come from anywhere, so its path can name only a folder of runs beside it.
    const std::filesystem::path folder = std::filesystem::path(*stored_path).parent_path().filename();
    const std::filesystem::path name = std::filesystem::path(*stored_path).filename();
    // The folder may have been renamed along with the results file.
    std::vector paths{folder_of_whole_runs(target) / name};
    if (folder.extension() == ".runs") paths.push_back(target.parent_path() / folder / name);
    const char* state = "is missing";
    for (const auto& path : paths) {
        const auto status = status_of(path);
        if (!status || !S_ISREG(status->st_mode)) continue;
        try {
            ResultsReader reader(path);
            if (reader.size() > 0 && reader.run(0).run_id == record.run.run_id) return reader.record(0, timings);
        } catch (const UsageError&) {
            state = "cannot be read";
        }
    }
    const std::string note = fmt::format(
        "the figures of each rank are not shown, because {} {}. The results file holds only this run's verdict, "
        "findings and result rows.",
        *stored_path, state);
    // `rollcall accept` stores a run again, with its note.
    if (std::ranges::count(record.facts, note, &Fact::value) == 0) record.facts.push_back({"", Fact::note_key, note});
    return record;
}

}  // namespace rollcall::store
