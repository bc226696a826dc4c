#include "ranks/nccl_settings.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <fstream>

#include "core/text.hpp"
#include "tuning/rule.hpp"

namespace rollcall {
namespace {

// Each rank uses these to decide, without asking its peers, how to divide a call and how to connect.
constexpr std::string_view must_match[] = {
    // The algorithm and protocol of a call.
    "ALGO", "PROTO", "COLLNET_ENABLE", "NVLS_ENABLE", "PAT_ENABLE", "P2P_LL_THRESHOLD",
    // Its channels and threads.
    "MIN_NCHANNELS", "MAX_NCHANNELS", "MIN_NRINGS", "MAX_NRINGS", "MIN_CTAS", "MAX_CTAS", "MIN_P2P_NCHANNELS",
    "MAX_P2P_NCHANNELS", "NVLS_NCHANNELS", "NTHREADS", "LL128_NTHREADS", "THREAD_THRESHOLDS",
    // Its buffers and chunks.
    "BUFFSIZE", "LL_BUFFSIZE", "LL128_BUFFSIZE", "CHUNK_SIZE", "P2P_NET_CHUNKSIZE", "P2P_NVL_CHUNKSIZE",
    "P2P_PCI_CHUNKSIZE", "NVLS_CHUNKSIZE", "NVLSTREE_MAX_CHUNKSIZE",
    // Both ends of a connection.
    "NET", "IB_DISABLE", "OOB_NET_ENABLE", "RUNTIME_CONNECT", "SOCKET_MAGIC"};

constexpr std::string_view per_process[] = {"HOSTID",         "CONF_FILE",       "DEBUG_FILE",   "RAS_ADDR",
                                            "TOPO_DUMP_FILE", "GRAPH_DUMP_FILE", "PROXY_CPUSET", "MNNVL_CLIQUE_ID",
                                            "MNNVL_UUID",     "TESTS_DEVICE"};

constexpr std::string_view prefix = "NCCL_";

/// NCCL trims no spaces, and keeps the first value that it reads.
void add_file(const std::filesystem::path& file, Environment& settings) {
    std::error_code absent;
    if (!std::filesystem::is_regular_file(file, absent)) return;
    std::ifstream stream(file);
    for (std::string line; std::getline(stream, line);) {
        if (line.ends_with('\r')) line.pop_back();
        const std::size_t equals = line.find('=');
        if (equals != std::string::npos) settings.emplace(line.substr(0, equals), line.substr(equals + 1));
    }
}

}  // namespace

Environment all_nccl_settings(const Environment& environment, const std::filesystem::path& system_file) {
    Environment settings = environment;
    const std::string named = value_of(environment, "NCCL_CONF_FILE");
    add_file(named.empty() ? value_of(environment, "HOME") + "/.nccl.conf" : named, settings);
    add_file(system_file, settings);
    // NCCL puts every line of those files in the environment, where the tuner plugin finds its own.
    std::erase_if(settings, [](const auto& setting) {
        return !setting.first.starts_with(prefix) && setting.first != tuning_file_variable;
    });
    return settings;
}

Environment nccl_settings(const Environment& environment, const std::filesystem::path& system_file) {
    return shareable_variables(all_nccl_settings(environment, system_file));
}

std::string setting_against_rdma(const Environment& settings, bool is_efa) {
    const std::string network = value_of(settings, "NCCL_NET");
    if (to_lower(network).ends_with("socket")) return "NCCL_NET is " + network;
    return !is_efa && integer_of(settings, "NCCL_IB_DISABLE").value_or(0) != 0 ? "NCCL_IB_DISABLE is set" : "";
}

std::string setting_against_nvlink(const Environment& settings) {
    constexpr std::pair<const char*, const char*> against[] = {{"NCCL_MNNVL_ENABLE", "0"},
                                                               {"NCCL_CUMEM_ENABLE", "0"},
                                                               {"NCCL_P2P_DISABLE", "1"},
                                                               {"NCCL_P2P_LEVEL", "0"},
                                                               {"NCCL_P2P_LEVEL", "loc"}};
    for (const auto& [name, value] : against) {
        const std::string given = value_of(settings, name);
        if (to_lower(given) == value) return std::string(name) + '=' + given;
    }
    return "";
}

std::vector<EnvOverride> required_overrides(const Environment& settings, int cta_policy, bool has_several_groups) {
    std::vector<EnvOverride> changes;
    const auto require = [&](const char* name, const std::optional<std::string>& value, std::string_view reason) {
        const auto given = settings.find(name);
        if (given == settings.end() || given->second == value) return;
        changes.push_back({name, value, fmt::format("{}={} was ignored: {}.", name, given->second, reason)});
    };
    // In NCCL, these two variables override a communicator's configuration.
    require("NCCL_COMM_BLOCKING", "1", "calls are timed on blocking communicators");
    if (cta_policy >= 0) require("NCCL_CTA_POLICY", std::to_string(cta_policy), "-x sets a different policy");
    if (has_several_groups) require("NCCL_COMM_ID", std::nullopt, "each group needs its own address");
    return changes;
}

std::vector<EnvOverride> shared_gpu_overrides(const Environment& settings, int ranks_on_a_gpu) {
    if (ranks_on_a_gpu < 2) return {};
    std::vector<EnvOverride> changes;
    const auto set = [&](const char* name, const std::string& value) {
        const std::string given = value_of(settings, name);
        const bool is_ignored = !given.empty() && given != value;
        changes.push_back(
            {name, value,
             is_ignored ? fmt::format("{}={} was ignored: ranks of one process share a GPU.", name, given) : ""});
    };
    set("NCCL_MULTI_RANK_GPU_ENABLE", "1");
    set("NCCL_NVLS_ENABLE", "0");
    // The ranks' kernels wait for each other, so they hang unless the GPU runs them all at once.
    set("NCCL_LAUNCH_ORDER_IMPLICIT", "0");
    constexpr int blocks_on_any_gpu = 32;
    if (!settings.contains("NCCL_MAX_CTAS"))
        set("NCCL_MAX_CTAS", std::to_string(std::min(8, blocks_on_any_gpu / ranks_on_a_gpu)));
    return changes;
}

Difference difference_in(std::string_view nccl_setting) {
    if (!nccl_setting.starts_with(prefix)) return Difference::expected;
    const std::string_view name = nccl_setting.substr(prefix.size());
    if (std::ranges::count(must_match, name) > 0) return Difference::fatal;
    return std::ranges::count(per_process, name) > 0 ? Difference::expected : Difference::notable;
}

}  // namespace rollcall
