#pragma once

#include "core/matrix_plan.hpp"
#include "login/matrix/case_workload.hpp"
#include "login/matrix/config.hpp"

namespace rollcall::matrix {

constexpr std::size_t max_cases = 1'000;
/// In a case's digest, the digest of its workload comes after this.
constexpr char workload_digest_mark = '+';

/// One launch.
struct Case {
    PlannedCase planned;
    std::string description;  ///< for the user: `allreduce 1 GiB on 2 hosts with 8 GPUs each`
    std::string program;
    RankLayout rank_layout;
    std::vector<std::string> flags;  ///< all but those that depend on the hosts
    Environment variables;
    CaseWorkload workload;
    std::string tuning_file;              ///< an absolute path, if the case tunes
    std::uint64_t least_tuned_bytes = 0;  ///< such a case runs the sizes from this to `planned.bytes`

    bool tunes() const { return !tuning_file.empty(); }
};

struct Matrix {
    std::string name;
    Case preflight;
    std::vector<Case> cases;  ///< by layout, test, size and variant; never empty
};

/// Whether a change in this variable changes what is measured. The others describe the launch, or say where logs go,
/// and differ from one allocation to the next.
bool affects_measurement(std::string_view name);

/// `$NAME` in a value or a flag is the value that the matrix has set so far, or else what `inherited` has. The path of
/// a workload or a tuning file is relative to `folder`. Throws YamlError.
Matrix expand(const MatrixConfig& config, const Environment& inherited, const std::filesystem::path& folder = {});

/// `path` is used in messages, and gives the matrix a name if the file does not. Both throw UsageError.
Matrix read_matrix(std::istream& bytes, const std::string& path, const Environment& inherited);
Matrix read_matrix(const std::string& path, const Environment& inherited);

}  // namespace rollcall::matrix
