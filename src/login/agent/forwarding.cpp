#include "login/agent/forwarding.hpp"

#include <fmt/format.h>
#include <fnmatch.h>

#include <algorithm>
#include <cctype>
#include <utility>

#include "core/errors.hpp"
#include "core/vendor.hpp"
#include "login/agent/env_profile.hpp"
#include "ranks/launcher.hpp"
#include "system/lines.hpp"

namespace rollcall {

bool is_forwarded(std::string_view name) {
    const std::string_view prefixes[] = {"NCCL_",     "OFI_NCCL_", "FI_",    "UCX_",
                                         "SHARP_",    "MLX5_",     "RDMAV_", gpu_vendor.variable_prefix,
                                         "OMPI_MCA_", "PMIX_MCA_"};
    constexpr std::string_view names[] = {"LD_LIBRARY_PATH", "ROLLCALL_BACKEND", "ROLLCALL_TUNING_FILE"};
    // Hosts that share a NCCL_HOSTID look like one to NCCL. The bundle's launcher sets the component path.
    const std::string_view host_specific[] = {gpu_vendor.visible_devices, "NCCL_HOSTID", "NCCL_COMM_ID",
                                              "PMIX_MCA_mca_base_component_path"};
    const auto is_letter = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
    if (std::ranges::count(host_specific, name) > 0 || !std::ranges::all_of(name, is_letter)) return false;
    if (is_nccl_tests_launch_variable(name) || !variables_that_mislead_mpi({{std::string(name), ""}}).empty())
        return false;
    return std::ranges::count(names, name) > 0 ||
           std::ranges::any_of(prefixes, [&](std::string_view prefix) { return name.starts_with(prefix); });
}

std::string checked_variable_glob(std::string_view glob) {
    bool is_in_brackets = false;
    const auto fits = [&](unsigned char c) {
        if (c == '[' || c == ']') return std::exchange(is_in_brackets, c == '[') == (c == ']');
        return std::isalnum(c) != 0 || c == '_' || (is_in_brackets ? c == '-' || c == '!' : c == '*' || c == '?');
    };
    if (!glob.empty() && std::ranges::all_of(glob, fits) && !is_in_brackets) return std::string(glob);
    throw UsageError(
        fmt::format("'{:.80}' is not a variable's name or a pattern such as 'NCCL_IB_*'. Give one at a time.", glob));
}

bool is_unset(const Forwarding& forwarding, const std::string& name) {
    return std::ranges::any_of(forwarding.unset,
                               [&](const std::string& glob) { return fnmatch(glob.c_str(), name.c_str(), 0) == 0; });
}

Forwarding plan_forwarding(const ForwardingOptions& options, const Environment& here) {
    Forwarding forwarding;
    for (const std::string& glob : options.unset) forwarding.unset.push_back(checked_variable_glob(glob));
    for (const auto& [name, value] : here) {
        if (is_forwarded(name) && !is_unset(forwarding, name)) forwarding.set[name] = value;
    }
    for (const std::string& path : options.profiles)
        read_env_profile(*open_log(path), log_name(path), here, forwarding);
    return forwarding;
}

Environment apply_forwarding(const Forwarding& forwarding, Environment inherited) {
    std::erase_if(inherited, [&](const auto& entry) { return is_unset(forwarding, entry.first); });
    for (const auto& [name, value] : forwarding.set) inherited[name] = value;
    return inherited;
}

}  // namespace rollcall
