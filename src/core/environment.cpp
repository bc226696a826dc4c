#include "core/environment.hpp"

#include <unistd.h>

#include <algorithm>

#include "core/text.hpp"

namespace rollcall {
namespace {

bool is_allowed(std::string_view name) {
    constexpr std::string_view prefixes[] = {"NCCL_", "UCX_", "FI_", "OMPI_MCA_", "CUDA_"};
    constexpr std::string_view job_ids[] = {"SLURM_JOB_ID",        "SLURM_STEP_ID", "SLURM_ARRAY_JOB_ID",
                                            "SLURM_ARRAY_TASK_ID", "PBS_JOBID",     "LSB_JOBID",
                                            "TORCHELASTIC_RUN_ID"};
    return std::ranges::any_of(prefixes, [&](auto prefix) { return name.starts_with(prefix); }) ||
           std::ranges::count(job_ids, name) > 0;
}

bool looks_secret(std::string_view name, std::string_view value) {
    // precondition_transports is the job's fabric key. env_list may hold any variable's value.
    constexpr std::string_view in_names[] = {"key",  "token", "secret", "passw",    "passphrase",
                                             "cred", "auth",  "cookie", "env_list", "precondition_transports"};
    constexpr std::string_view in_values[] = {"key=", "token=", "secret=", "password=", "bearer ", "-----begin"};
    const auto holds = [](const std::string& text, const auto& words) {
        return std::ranges::any_of(words, [&](auto word) { return text.find(word) != std::string::npos; });
    };
    const bool is_url_with_login = value.find('@', value.find("://")) != std::string_view::npos;
    return holds(to_lower(name), in_names) || holds(to_lower(value), in_values) || is_url_with_login;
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

Environment shareable(const Environment& environment) {
    Environment kept = environment;
    std::erase_if(
        kept, [](const auto& entry) { return !is_allowed(entry.first) || looks_secret(entry.first, entry.second); });
    return kept;
}

}  // namespace rollcall
