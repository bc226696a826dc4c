#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "core/fabric_record.hpp"

namespace rollcall {

/// `--bad-hosts` and `--good-hosts`: a node's name on each line and nothing else, which sbatch, srun and mpirun all
/// read.
class HostFiles {
public:
    /// A path is empty when that file is not wanted. `others` are the run's other files, inputs included. Throws
    /// UsageError unless both can be written. Changes no file.
    HostFiles(const std::filesystem::path& bad, const std::filesystem::path& good,
              const std::vector<std::filesystem::path>& others);

    /// Replaces each file in one step. The good hosts are those that this search cleared, and no others. The bad hosts
    /// are those that it found faulty, and the earlier ones that it did not clear.
    /// Returns whether it wrote a file. Throws Failure, once it has tried both.
    bool write(const RunRecord& search) const;
    /// The same for a check, which always writes both files.
    void write_results(const std::vector<HostResult>& hosts) const;

private:
    bool write_lists(const std::vector<HostStatus>& statuses, bool has_tested) const;

    std::filesystem::path bad_;
    std::filesystem::path good_;
};

/// The hosts that are good or bad.
std::vector<HostStatus> decided_hosts(const std::vector<HostResult>& hosts);

/// An `scontrol update` for each reason among the bad hosts, quoted for a POSIX shell. Rollcall prints these
/// commands, and never runs them.
std::vector<std::string> drain_commands(const std::vector<HostStatus>& statuses, const std::string& run_id,
                                        std::string_view program = "fabric_test");

}  // namespace rollcall
