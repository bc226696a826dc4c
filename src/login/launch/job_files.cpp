#include "login/launch/job_files.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <set>
#include <tuple>

#include "core/diagnosis.hpp"
#include "core/errors.hpp"
#include "core/replay_rows.hpp"
#include "core/text.hpp"
#include "login/agent/file_archive.hpp"
#include "login/agent/job_folder.hpp"
#include "login/launch/survey.hpp"
#include "report/terminal/csv.hpp"
#include "report/terminal/host_files.hpp"
#include "report/terminal/json_file.hpp"
#include "store/results_reader.hpp"
#include "store/run_writer.hpp"
#include "system/atomic_file.hpp"
#include "topology_file/topology_file.hpp"
#include "tuning/stored_run.hpp"
#include "workload/workload_reader.hpp"

namespace rollcall {
namespace {

namespace fs = std::filesystem;

void write_whole(const fs::path& path, std::string_view bytes) {
    AtomicFile draft(path);
    draft.write(bytes);
    draft.publish();
}

struct TemporaryFolder {
    fs::path path = fs::temp_directory_path() / new_job_name();

    TemporaryFolder() { create_job_folder(path); }
    ~TemporaryFolder() {
        std::error_code ignored;
        fs::remove_all(path, ignored);
    }
    TemporaryFolder(const TemporaryFolder&) = delete;
    TemporaryFolder& operator=(const TemporaryFolder&) = delete;
};

bool is_topology(const TransferredFile& file) { return file.flag == "--topology"; }

/// The files are written to a temporary folder, because the store reads runs and row logs only from disk.
std::vector<RunRecord> records_among(const std::vector<ArchivedFile>& files) {
    const TemporaryFolder folder;
    for (const ArchivedFile& file : files) write_whole(folder.path / file.name, file.bytes);
    const fs::path results = folder.path / agent_results_file;
    recover_runs(results, true);
    std::vector<RunRecord> records;
    if (!fs::exists(results)) return records;
    ResultsReader reader(results);
    for (std::size_t i = 0; i < reader.size(); ++i) records.push_back(reader.record(i, Timings::read));
    return records;
}

auto priority_of(const RunRecord& record) {
    return std::tuple(!record.run.finished.empty(), record.run.verdict, count_measured_rows(record));
}

/// Keeps the outputs of the process that reported. A standby on process 0's host numbers its JSON, as `x.json.0`.
void unpack(std::vector<ArchivedFile> files, const fs::path& log_folder, FetchedFiles& fetched) {
    std::ranges::sort(files, {}, &ArchivedFile::name);
    std::vector<ArchivedFile> of_store;
    std::ranges::copy_if(files, std::back_inserter(of_store),
                         [](const ArchivedFile& file) { return file.name.starts_with(agent_results_file); });
    auto record = of_store.empty() ? std::nullopt : best_record(records_among(of_store));
    const bool is_best = record && (!fetched.record || priority_of(*record) > priority_of(*fetched.record));
    if (is_best) fetched.record = std::move(record);
    for (const ArchivedFile& file : files) {
        if (!file.name.starts_with(agent_output_prefix)) continue;
        const std::size_t dot = file.name.rfind('.');
        const std::string name(to_number<int>(file.name.substr(dot + 1)) ? file.name.substr(0, dot) : file.name);
        if (is_best || !fetched.outputs.contains(name)) fetched.outputs[name] = file.bytes;
    }
    for (const ArchivedFile& file : files) {
        if (file.name.starts_with(agent_log_prefix) && !log_folder.empty())
            write_whole(log_folder / file.name, file.bytes);
    }
}

/// Only process 0 writes CSV, so if it was lost, the rows come from the record.
void append_csv(const fs::path& path, const std::string* sent, const RunRecord& record) {
    const bool is_whole = sent != nullptr && std::ranges::count(*sent, '\n') > std::ssize(record.rows);
    if (!is_whole) return CsvFile(path).append(record.run, record.rows);
    const std::size_t start = sent->find('\n') + 1;
    CsvFile(path).append_lines(sent->substr(start, sent->rfind('\n') + 1 - start));
}

/// Throws UsageError unless they can be written.
HostFiles host_files_among(const std::vector<TransferredFile>& files) {
    fs::path bad;
    fs::path good;
    std::vector<fs::path> others;
    for (const TransferredFile& file : files) {
        if (file.kind == TransferredFile::Kind::bad_hosts) {
            bad = file.path;
        } else if (file.kind == TransferredFile::Kind::good_hosts) {
            good = file.path;
        } else {
            others.emplace_back(file.path);
        }
    }
    return {bad, good, others};
}

/// The test wrote a new file in the job's folder. The user's file gets the same lines, and keeps its others.
bool write_tuning_file(const std::string& path, RunRecord& record) {
    std::erase_if(record.facts, [](const Fact& fact) { return fact.key == tuning_written_key; });
    const std::optional<TunedCase> tuned = tuned_case_of(record);
    if (!tuned) return false;
    for (const std::string& note : update_tuning_file(path, *tuned)) record.facts.push_back({"", Fact::note_key, note});
    record.facts.push_back({"", tuning_written_key, path});
    return true;
}

}  // namespace

void require_usable(const std::vector<TransferredFile>& files, const std::optional<fs::path>& results) {
    using Kind = TransferredFile::Kind;
    std::error_code ignored;
    const auto resolved = [&](const fs::path& path) {
        return fs::weakly_canonical(fs::absolute(path, ignored), ignored);
    };
    std::set<fs::path> written;
    if (results) written.insert(resolved(*results));
    for (const TransferredFile& file : files) {
        const auto refuse = [&](std::string_view why) {
            throw UsageError(fmt::format("{}: cannot use '{}': {}. Name another file.", file.flag, file.path, why));
        };
        if (file.kind == Kind::input) {
            if (!fs::is_regular_file(file.path, ignored) || access(file.path.c_str(), R_OK) != 0)
                refuse("it is not a file that can be read");
            if (file.flag == "--workload") workload::parse_workload(workload::load_workload_text(file.path), file.path);
            if (is_topology(file)) read_switch_lists(read_topology_source(file.path));
            continue;
        }
        if (!written.insert(resolved(file.path)).second) refuse("it is named for another output too");
        if (file.kind == Kind::csv) const CsvFile checked(file.path);
        if (file.kind == Kind::numbered) JsonFile::require_possible(file.path);
        if (const std::string why = file.kind == Kind::tuning ? why_not_updatable(file.path) : ""; !why.empty())
            refuse(why);
    }
    host_files_among(files);
    try {
        if (results) require_appendable(*results);
    } catch (const FileInUse&) {
        // The file may be free when the job ends. If not, the row log keeps the run.
    }
}

void require_host_lists_kept(Argv flags, const HostOptions& hosts) {
    std::vector<TransferredFile> files = take_transferred_files(flags);
    files.push_back({.kind = TransferredFile::Kind::input, .path = hosts.hostfile.value_or("")});
    for (const std::string& path : hosts.excluded)
        files.push_back({.kind = TransferredFile::Kind::input, .path = path});
    host_files_among(files);
}

fs::path make_log_folder(const fs::path& parent, const std::string& what) {
    const fs::path folder = parent / fmt::format("{}-{}", new_run_id(), what);
    std::error_code error;
    fs::create_directories(folder, error);
    if (!error) return folder;
    throw UsageError(fmt::format("--log-dir: cannot make a folder in '{}' ({}).", parent.string(), error.message()));
}

JobFiles::JobFiles(const CommandBuilder& builder, Forwarding forwarding, const std::string& folder)
    : builder_(builder),
      forwarding_(std::move(forwarding)),
      folder_(folder.empty() ? (fs::path(builder.settings().scratch_folder) / new_job_name()).string() : folder) {}

std::vector<Argv> JobFiles::agent_commands(const std::string& action, const std::vector<HostSpec>& hosts) const {
    std::vector<Argv> commands;
    commands.reserve(hosts.size());
    for (const HostSpec& host : hosts)
        commands.push_back(builder_.file_command_on(host, {"agent", action, "--folder=" + folder_}, forwarding_));
    return commands;
}

std::vector<Finding> JobFiles::send(const TransferredFile& file) const {
    const std::vector<HostSpec>& hosts = builder_.cluster().hosts;
    std::vector<Argv> commands;
    commands.reserve(hosts.size());
    for (const HostSpec& host : hosts) {
        commands.push_back(
            builder_.file_command_on(host, {"agent", "put", "--folder=" + folder_, "--", file.name}, forwarding_));
    }
    std::vector<Finding> findings;
    const auto check = [&](std::size_t index, const ChildOutcome& answer) {
        const std::string& name = hosts[index].name;
        if (answer.exit_code == 0) return;
        findings.push_back(
            {.host = name,
             .text = fmt::format("{} cannot receive {} ({}). Check the connection, or choose another --scratch-dir.",
                                 name, file.path, last_error_line(answer, name)),
             .diagnosis = setup_problem("a file cannot be sent there", "check --scratch-dir")});
    };
    // The hosts may lack the files that a topology includes, so they get all of its text.
    std::optional<TemporaryFolder> folder;
    fs::path sent = file.path;
    if (is_topology(file)) {
        sent = folder.emplace().path / file.name;
        write_whole(sent, read_topology_source(file.path).text());
    }
    ask_hosts(commands, builder_.settings(), check, sent);
    return findings;
}

FetchedFiles JobFiles::fetch(const fs::path& log_folder) const {
    const std::vector<HostSpec>& hosts = builder_.cluster().hosts;
    FetchedFiles fetched;
    ask_hosts(agent_commands("collect", hosts), builder_.settings(),
              [&](std::size_t index, const ChildOutcome& answer) {
                  const HostSpec& host = hosts[index];
                  const auto files = read_archive(answer.out);
                  if (!files) fetched.unanswered.push_back(host.name);
                  if (!files || files->empty()) return;
                  try {
                      unpack(*files, log_folder, fetched);
                      fetched.hosts_with_files.push_back(host);
                  } catch (const std::runtime_error& error) {
                      fetched.problems.push_back(fmt::format(
                          "the files of {} could not be saved here. Copy them from {} on that host. The cause: {}",
                          host.name, folder_, error.what()));
                  }
              });
    std::ranges::sort(fetched.unanswered);
    return fetched;
}

void JobFiles::remove(const FetchedFiles& fetched) const {
    ask_hosts(agent_commands("remove", fetched.hosts_with_files), builder_.settings(),
              [](std::size_t, const ChildOutcome&) {});
}

std::optional<RunRecord> best_record(std::vector<RunRecord> records) {
    if (records.empty()) return std::nullopt;
    return std::move(*std::ranges::max_element(records, {}, priority_of));
}

std::string write_output_file(const TransferredFile& file, const FetchedFiles& fetched, RunRecord& record) {
    using Kind = TransferredFile::Kind;
    if (file.kind == Kind::tuning) return write_tuning_file(file.path, record) ? file.path : "";
    const auto sent = fetched.outputs.find(file.name);
    const std::string* const bytes = sent == fetched.outputs.end() ? nullptr : &sent->second;
    if (file.kind == Kind::csv && !record.rows.empty()) {
        append_csv(file.path, bytes, record);
        return file.path;
    }
    // The host lists are written from the record, which survives the loss of the host that had the file.
    if (file.kind == Kind::bad_hosts || file.kind == Kind::good_hosts)
        return host_files_among({file}).write(record) ? file.path : "";
    if (bytes == nullptr || file.kind == Kind::csv) return "";
    const NewFile numbered(file.path);
    numbered.replace_content(*bytes);
    return numbered.path();
}

}  // namespace rollcall
