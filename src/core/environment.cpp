#include "core/environment.hpp"

#include <unistd.h>

#include <algorithm>

#include "core/secrets.hpp"
#include "core/text.hpp"
#include "core/vendor.hpp"

namespace rollcall {
namespace {

bool is_allowed(std::string_view name) {
    const std::string_view prefixes[] = {"NCCL_", "UCX_", "FI_", "OMPI_MCA_", gpu_vendor.variable_prefix};
    constexpr std::string_view job_ids[] = {"SLURM_JOB_ID",        "SLURM_STEP_ID",      "SLURM_ARRAY_JOB_ID",
                                            "SLURM_ARRAY_TASK_ID", "PBS_JOBID",          "LSB_JOBID",
                                            "TORCHELASTIC_RUN_ID", "SLURM_RESTART_COUNT"};
    return std::ranges::any_of(prefixes, [&](auto prefix) { return name.starts_with(prefix); }) ||
           std::ranges::count(job_ids, name) > 0 || name == "ROLLCALL_TUNING_FILE";
}

}  // namespace

Environment current_environment() {
    Environment environment;
    for (char** entry = environ; *entry != nullptr; ++entry) {
        const std::string_view text = *entry;
        const auto equals = text.find('=');
        if (equals != std::string_view::npos) environment.emplace(text.substr(0, equals), text.substr(equals + 1));
    }
    return environment;
}

std::string value_of(const Environment& environment, std::string_view name) {
    const auto found = environment.find(name);
    return found == environment.end() ? "" : found->second;
}

std::optional<int> integer_of(const Environment& environment, std::string_view name) {
    return to_number<int>(value_of(environment, name));
}

Environment shareable_variables(const Environment& environment) {
    Environment kept = environment;
    std::erase_if(kept, [](const auto& entry) {
        return !is_allowed(entry.first) || redacted_value(entry.first, entry.second) != entry.second;
    });
    return kept;
}

}  // namespace rollcall
