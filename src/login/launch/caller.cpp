#include <unistd.h>

#include <algorithm>

#include "core/local_hostname.hpp"
#include "core/text.hpp"
#include "login/launch/command_builder.hpp"
#include "login/launch/slurm_job.hpp"
#include "login/launch/test_names.hpp"

namespace rollcall {
namespace {

/// Prefers the bundle's mpirun, then one on the PATH, and then the one that Rollcall was built with.
std::string find_mpirun(const std::filesystem::path& own_folder, const Environment& environment) {
    std::error_code ignored;
    if (std::filesystem::exists(own_folder / "orted", ignored) && own_folder != "/usr/bin")
        return own_folder / "mpirun";
    const auto has_one = [](const std::string& folder) { return access((folder + "/mpirun").c_str(), X_OK) == 0; };
    const bool is_on_path = std::ranges::any_of(split_text(value_of(environment, "PATH"), ':'), has_one);
    return !is_on_path && has_one(ROLLCALL_MPI_FOLDER) ? ROLLCALL_MPI_FOLDER "/mpirun" : "mpirun";
}

}  // namespace

Caller find_caller(const LaunchSettings& settings, const Survey& survey) {
    std::error_code ignored;
    const std::filesystem::path own_folder = find_program("rollcall").parent_path();
    const Environment environment = current_environment();
    const std::string own_job = survey.allocation ? survey.allocation->id() : "";
    return {.host = local_hostname(),
            .environment = environment,
            .directory = std::filesystem::current_path(ignored),
            .program_folder = settings.program_folder.empty() ? own_folder.string() : settings.program_folder,
            .mpirun = find_mpirun(own_folder, environment),
            .is_superuser = geteuid() == 0,
            .slurm_job = own_job,
            .slurm_gpus =
                query_job_gpus(own_job.empty() ? value_of(environment, "SLURM_JOB_ID") : own_job, settings.limit.end),
            .has_hydra = ROLLCALL_HAS_HYDRA};
}

}  // namespace rollcall
