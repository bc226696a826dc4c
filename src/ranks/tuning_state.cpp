#include "ranks/tuning_state.hpp"

#include <dlfcn.h>
#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "core/diagnosis.hpp"
#include "core/text.hpp"
#include "tuning/rule.hpp"

namespace rollcall {
namespace {

/// The file that NCCL would load for this setting, if that is Rollcall's plugin. It stays loaded.
std::string rollcall_tuner_for(const std::string& setting) {
    if (to_lower(setting) == "none") return "";
    void* library = dlopen(setting.empty() ? "libnccl-tuner.so" : setting.c_str(), RTLD_NOW | RTLD_LOCAL);
    if (library == nullptr)
        library = dlopen(fmt::format("libnccl-tuner-{}.so", setting).c_str(), RTLD_NOW | RTLD_LOCAL);
    // A tuner begins with its name.
    const void* const tuner = library == nullptr ? nullptr : dlsym(library, "ncclTunerPlugin_v4");
    const char* const name = tuner == nullptr ? nullptr : *static_cast<const char* const*>(tuner);
    Dl_info found{};
    return name != nullptr && std::string_view(name) == "rollcall" && dladdr(tuner, &found) != 0 ? found.dli_fname : "";
}

/// Rollcall's programs also search their own library folder, which a training job does not.
bool is_found_by_any_program(const std::filesystem::path& plugin, const Environment& environment) {
    std::error_code absent;
    const auto holds_it = [&](const std::filesystem::path& folder) {
        return std::filesystem::exists(folder / plugin.filename(), absent);
    };
    if (std::ranges::any_of(split_text(value_of(environment, "LD_LIBRARY_PATH"), ':'), holds_it)) return true;
    const std::string folder = std::filesystem::weakly_canonical(plugin, absent).parent_path();
    if (folder == "/usr/lib" || folder == "/usr/lib64" || (folder.starts_with("/usr/lib/") && folder.ends_with("-gnu")))
        return true;
    std::ostringstream cache;
    cache << std::ifstream("/etc/ld.so.cache", std::ios::binary).rdbuf();
    return cache.str().find(plugin.filename().string()) != std::string::npos;
}

}  // namespace

Environment inspect_tuning(const Environment& settings, const Environment& environment) {
    const std::string setting = value_of(settings, "NCCL_TUNER_PLUGIN");
    const std::string path = value_of(settings, tuning_file_variable);
    const bool is_named = to_lower(setting) == "rollcall" || setting.find("tuner-rollcall") != std::string::npos;
    if (!is_named && path.empty()) return {};

    const std::string plugin = rollcall_tuner_for(setting);
    if (plugin.empty() && !is_named) {
        return {{tuning_note_key,
                 "ROLLCALL_TUNING_FILE is set, but NCCL_TUNER_PLUGIN does not name Rollcall's plugin, "
                 "so the file is not used."}};
    }
    if (plugin.empty()) {
        return {
            {tuning_problem_key, fmt::format("the tuner plugin '{}' cannot be loaded. Set NCCL_TUNER_PLUGIN to the "
                                             "full path of libnccl-tuner-rollcall.so, and install it on every host.",
                                             one_line(setting))}};
    }
    if (path.empty()) {
        return {{tuning_problem_key,
                 "the tuner plugin has no tuning file. Set ROLLCALL_TUNING_FILE on every host, for "
                 "example with mpirun -x ROLLCALL_TUNING_FILE."}};
    }
    const TuningText file(path.c_str());
    if (file.problem()) {
        return {{tuning_problem_key, fmt::format("the tuning file '{}' is not used: {}. Give every host the same valid "
                                                 "file, and set ROLLCALL_TUNING_FILE to its full path.",
                                                 one_line(path), file.problem().text.data())}};
    }
    Environment state = {
        {tuning_digest_key, fmt::format("{:016x} ({})", file.digest(), count_of(file.rule_count(), "line"))}};
    if (setting.find('/') == std::string::npos && !is_found_by_any_program(plugin, environment)) {
        state[tuning_note_key] = fmt::format(
            "Rollcall finds the tuner plugin, but other programs will not. Set NCCL_TUNER_PLUGIN={} for them.",
            std::filesystem::path(plugin).lexically_normal().string());
    }
    return state;
}

std::vector<Finding> tuning_findings(const std::vector<ProcessInfo>& processes, const char* key) {
    std::vector<std::string> texts;
    texts.reserve(processes.size());
    for (const ProcessInfo& info : processes) texts.push_back(value_of(info.settings, key));
    std::vector<Finding> findings = findings_by_problem(processes, texts);
    for (Finding& finding : findings)
        finding.diagnosis =
            setup_problem("the tuning file is not used", "give every host the plugin and the same file");
    return findings;
}

}  // namespace rollcall
