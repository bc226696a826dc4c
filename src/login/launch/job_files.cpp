#include "login/launch/job_files.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <set>
#include <tuple>

#include "core/errors.hpp"
#include "core/text.hpp"
#include "login/agent/job_folder.hpp"
#include "login/agent/parcel.hpp"
#include "login/launch/survey.hpp"
#include "report/terminal/csv.hpp"
#include "report/terminal/host_files.hpp"
#include "report/terminal/json_file.hpp"
#include "store/results_reader.hpp"
#include "store/run_writer.hpp"
#include "system/new_file.hpp"

namespace rollcall {
namespace {

namespace fs = std::filesystem;

void write_whole(const fs::path& path, std::string_view bytes) {
    Draft draft(path);
    draft.write(bytes);
    draft.publish();
}

/// The store reads only files, and completes a run from its row log only beside one.
std::vector<RunRecord> records_among(const std::vector<ParcelFile>& files) {
    struct Folder {
        fs::path path = fs::temp_directory_path() / new_job_name();
        ~Folder() {
            std::error_code ignored;
            fs::remove_all(path, ignored);
        }
    } const folder;
    claim_job_folder(folder.path);
    for (const ParcelFile& file : files) write_whole(folder.path / file.name, file.bytes);
    const fs::path results = folder.path / agent_results;
    recover_runs(results, true);
    std::vector<RunRecord> records;
    if (!fs::exists(results)) return records;
    ResultsReader reader(results);
    for (std::size_t i = 0; i < reader.size(); ++i) records.push_back(reader.record(i, Timings::read));
    return records;
}

auto standing_of(const RunRecord& record) {
    return std::tuple(!record.run.finished.empty(), record.run.verdict, record.rows.size() + record.experiments.size());
}

/// The outputs to keep are those of whoever reported. An heir beside the lead numbers its JSON, as `x.json.0`.
void unpack(std::vector<ParcelFile> files, const fs::path& log_folder, Haul& haul) {
    std::ranges::sort(files, {}, &ParcelFile::name);
    std::vector<ParcelFile> of_store;
    std::ranges::copy_if(files, std::back_inserter(of_store),
                         [](const ParcelFile& file) { return file.name.starts_with(agent_results); });
    auto record = of_store.empty() ? std::nullopt : best_record(records_among(of_store));
    const bool is_best = record && (!haul.record || standing_of(*record) > standing_of(*haul.record));
    if (is_best) haul.record = std::move(record);
    for (const ParcelFile& file : files) {
        if (!file.name.starts_with(agent_output_prefix)) continue;
        const std::size_t dot = file.name.rfind('.');
        const std::string name(to_number<int>(file.name.substr(dot + 1)) ? file.name.substr(0, dot) : file.name);
        if (is_best || !haul.outputs.contains(name)) haul.outputs[name] = file.bytes;
    }
    for (const ParcelFile& file : files) {
        if (file.name.starts_with(agent_log_prefix) && !log_folder.empty())
            write_whole(log_folder / file.name, file.bytes);
    }
}

/// Only the lead writes CSV, so after its loss the rows come from the record.
void append_csv(const fs::path& path, const std::string* sent, const RunRecord& record) {
    const bool is_whole = sent != nullptr && std::ranges::count(*sent, '\n') > std::ssize(record.rows);
    CsvFile(path).append(record.run, is_whole ? std::span<const Row>{} : record.rows);
    if (!is_whole) return;
    const std::size_t start = sent->find('\n') + 1;
    std::ofstream file(path, std::ios::app | std::ios::binary);
    if (!(file << sent->substr(start, sent->rfind('\n') + 1 - start) << std::flush))
        throw Failure(fmt::format("cannot write CSV to '{}'.", path.string()));
}

/// Throws UsageError unless they can be written.
HostFiles host_files_among(const std::vector<CarriedFile>& files) {
    fs::path bad;
    fs::path good;
    std::vector<fs::path> others;
    for (const CarriedFile& file : files) {
        if (file.kind == CarriedFile::Kind::bad_hosts) {
            bad = file.path;
        } else if (file.kind == CarriedFile::Kind::good_hosts) {
            good = file.path;
        } else {
            others.emplace_back(file.path);
        }
    }
    return {bad, good, others};
}

}  // namespace

void require_usable(const std::vector<CarriedFile>& files, const std::optional<fs::path>& results) {
    using Kind = CarriedFile::Kind;
    std::error_code ignored;
    const auto resolved = [&](const fs::path& path) {
        return fs::weakly_canonical(fs::absolute(path, ignored), ignored);
    };
    std::set<fs::path> written;
    if (results) written.insert(resolved(*results));
    for (const CarriedFile& file : files) {
        const auto refuse = [&](std::string_view why) {
            throw UsageError(fmt::format("{}: cannot use '{}': {}. Name another file.", file.flag, file.path, why));
        };
        if (file.kind == Kind::input) {
            if (!fs::is_regular_file(file.path, ignored) || access(file.path.c_str(), R_OK) != 0)
                refuse("it is not a file that can be read");
            continue;
        }
        if (!written.insert(resolved(file.path)).second) refuse("it is named for another output too");
        if (file.kind == Kind::csv) const CsvFile checked(file.path);
        if (file.kind == Kind::numbered) JsonFile::require_possible(file.path);
    }
    host_files_among(files);
    try {
        if (results) require_appendable(*results);
    } catch (const FileInUse&) {
        // It may be free by the end. If not, the row log keeps the run.
    }
}

void require_host_lists_kept(Words flags, const HostOptions& hosts) {
    std::vector<CarriedFile> files = take_carried_files(flags);
    files.push_back({.kind = CarriedFile::Kind::input, .path = hosts.hostfile.value_or("")});
    for (const std::string& path : hosts.excluded) files.push_back({.kind = CarriedFile::Kind::input, .path = path});
    host_files_among(files);
}

fs::path make_log_folder(const fs::path& parent, const std::string& what) {
    const fs::path folder = parent / fmt::format("{}-{}", new_run_id(), what);
    std::error_code error;
    fs::create_directories(folder, error);
    if (!error) return folder;
    throw UsageError(fmt::format("--log-dir: cannot make a folder in '{}' ({}).", parent.string(), error.message()));
}

JobFiles::JobFiles(const Route& route, Forwarding forwarding, const std::string& folder)
    : route_(route),
      forwarding_(std::move(forwarding)),
      folder_(folder.empty() ? (fs::path(route.settings().scratch_folder) / new_job_name()).string() : folder) {}

std::vector<Words> JobFiles::errands(const std::string& action, const std::vector<Machine>& machines) const {
    std::vector<Words> commands;
    commands.reserve(machines.size());
    for (const Machine& machine : machines)
        commands.push_back(route_.reach_files(machine, {"agent", action, "--folder=" + folder_}, forwarding_));
    return commands;
}

std::vector<Finding> JobFiles::send(const CarriedFile& file) const {
    const std::vector<Machine>& machines = route_.cluster().machines;
    std::vector<Words> commands;
    commands.reserve(machines.size());
    for (const Machine& machine : machines) {
        commands.push_back(
            route_.reach_files(machine, {"agent", "put", "--folder=" + folder_, "--", file.name}, forwarding_));
    }
    std::vector<Finding> findings;
    const auto check = [&](std::size_t index, const ChildOutcome& answer) {
        const std::string& name = machines[index].name;
        if (answer.exit_code == 0) return;
        findings.push_back({Verdict::error, -1, name,
                            fmt::format("{} did not take {} ({}).", name, file.path, complaint_in(answer, name))});
    };
    run_children(commands, patience_of(route_.settings()), check, file.path);
    return findings;
}

Haul JobFiles::fetch(const fs::path& log_folder) const {
    const std::vector<Machine>& machines = route_.cluster().machines;
    Haul haul;
    run_children(errands("collect", machines), patience_of(route_.settings()),
                 [&](std::size_t index, const ChildOutcome& answer) {
                     const Machine& machine = machines[index];
                     const auto files = open_parcel(answer.out);
                     if (!files) haul.silent.push_back(machine.name);
                     if (!files || files->empty()) return;
                     try {
                         unpack(*files, log_folder, haul);
                         haul.holders.push_back(machine);
                     } catch (const std::runtime_error& error) {
                         haul.problems.push_back(fmt::format("cannot keep the files of {}, which stay in {} there: {}",
                                                             machine.name, folder_, error.what()));
                     }
                 });
    std::ranges::sort(haul.silent);
    return haul;
}

void JobFiles::remove(const Haul& haul) const {
    run_children(errands("remove", haul.holders), patience_of(route_.settings()),
                 [](std::size_t, const ChildOutcome&) {});
}

std::optional<RunRecord> best_record(std::vector<RunRecord> records) {
    if (records.empty()) return std::nullopt;
    return std::move(*std::ranges::max_element(records, {}, standing_of));
}

std::string deliver(const CarriedFile& file, const Haul& haul, const RunRecord& record) {
    using Kind = CarriedFile::Kind;
    const auto sent = haul.outputs.find(file.name);
    const std::string* const bytes = sent == haul.outputs.end() ? nullptr : &sent->second;
    if (file.kind == Kind::csv && !record.rows.empty()) {
        append_csv(file.path, bytes, record);
        return file.path;
    }
    // From the record, which survives the loss of the host that had the file.
    if (file.kind == Kind::bad_hosts || file.kind == Kind::good_hosts)
        return host_files_among({file}).write(record) ? file.path : "";
    if (bytes == nullptr || file.kind == Kind::csv) return "";
    const NewFile numbered(file.path);
    numbered.replace_content(*bytes);
    return numbered.path();
}

}  // namespace rollcall
