#pragma once

#include <filesystem>
#include <vector>

#include "core/environment.hpp"

namespace rollcall {

/// The NCCL_* settings as NCCL will see them. The environment wins over NCCL_CONF_FILE (else ~/.nccl.conf), and that
/// over `system_file`.
Environment all_nccl_settings(const Environment& environment,
                              const std::filesystem::path& system_file = "/etc/nccl.conf");

/// The same, less any that look secret.
Environment nccl_settings(const Environment& environment, const std::filesystem::path& system_file = "/etc/nccl.conf");

/// A change to a setting that would make NCCL do other than the run asks.
struct EnvOverride {
    std::string name;
    std::optional<std::string> value;  ///< nothing to unset it
    std::string note;
};

/// `cta_policy` is negative when the run names none.
std::vector<EnvOverride> required_overrides(const Environment& settings, int cta_policy, bool has_several_groups);

/// What it means when the processes of a job differ in a setting.
enum class Difference { expected, notable, fatal };

Difference difference_in(std::string_view nccl_setting);

}  // namespace rollcall
