#pragma once

#include <map>

#include "login/launch/command_builder.hpp"
#include "login/launch/test_flags.hpp"

// Copies a job's files between the calling host and the job's folder on each host.

namespace rollcall {

/// Throws UsageError unless each can be read, or written. Changes nothing.
void require_usable(const std::vector<TransferredFile>& files, const std::optional<std::filesystem::path>& results);

/// Throws UsageError if a test's `flags` would have it replace a file that the job's hosts were chosen by.
void require_host_lists_kept(Argv flags, const HostOptions& hosts);

/// A new folder inside `parent`, named after the time and `what`. Throws UsageError.
std::filesystem::path make_log_folder(const std::filesystem::path& parent, const std::string& what);

/// What the hosts sent back.
struct FetchedFiles {
    std::optional<RunRecord> record;                          ///< the best copy
    std::map<std::string, std::string, std::less<>> outputs;  ///< by their names in the job's folder
    std::vector<HostSpec> hosts_with_files;                   ///< they still have a copy
    std::vector<std::string> unanswered;                      ///< hosts that sent no archive
    std::vector<std::string> problems;                        ///< errors in saving the files
};

class JobFiles {
public:
    /// Without a `folder`, it names the folder of a new job.
    JobFiles(const CommandBuilder& builder, Forwarding forwarding, const std::string& folder = "");

    /// The path is the same on every host.
    const std::string& folder() const { return folder_; }

    /// For each host, the command that runs `rollcall agent ACTION` there.
    std::vector<Argv> agent_commands(const std::string& action, const std::vector<HostSpec>& hosts) const;

    /// Returns an ERROR for the hosts that did not receive the file.
    std::vector<Finding> send(const TransferredFile& file) const;

    /// Kills what is left of the job on each host, and fetches its files. Logs go straight into `log_folder`.
    FetchedFiles fetch(const std::filesystem::path& log_folder) const;

    /// Removes the hosts' copies. Call it once the fetched files are saved.
    void remove(const FetchedFiles& fetched) const;

private:
    const CommandBuilder& builder_;
    Forwarding forwarding_;
    std::string folder_;
};

/// Chooses among the copies that process 0 and its standbys left. It prefers a finished run, then the most severe
/// verdict, then the most rows.
std::optional<RunRecord> best_record(std::vector<RunRecord> records);

/// Writes an output where the user asked, and returns that path; empty if there was nothing to write. A tuning file
/// adds its facts to `record`. Throws Failure.
std::string write_output_file(const TransferredFile& file, const FetchedFiles& fetched, RunRecord& record);

}  // namespace rollcall
