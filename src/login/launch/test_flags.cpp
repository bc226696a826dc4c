#include "login/launch/test_flags.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include "core/secrets.hpp"
#include "core/text.hpp"
#include "login/agent/agent.hpp"

namespace rollcall {
namespace {

/// A workload without a name takes that of its file, so the file keeps its name unless the job's folder has a use for
/// it.
std::string workload_file_name(const std::string& path) {
    const std::string name = std::filesystem::path(path).filename();
    const bool is_taken = name.starts_with(agent_results_file) || name.starts_with(agent_output_prefix) ||
                          name.starts_with(agent_log_prefix) || name == "in-baseline";
    return (is_taken ? "in-" : "") + name;
}

}  // namespace

std::vector<TransferredFile> take_transferred_files(Argv& flags) {
    using Kind = TransferredFile::Kind;
    // A new flag that names a file needs only a line here.
    const std::pair<Kind, Argv> file_flags[] = {{Kind::input, {"--baseline"}},
                                                {Kind::csv, {"--csv"}},
                                                {Kind::numbered, {"--output-file", "--output_file", "-J"}},
                                                {Kind::input, {"--topology"}},
                                                {Kind::bad_hosts, {"--bad-hosts"}},
                                                {Kind::good_hosts, {"--good-hosts"}},
                                                {Kind::tuning, {"--tune"}}};
    std::vector<TransferredFile> files;
    for (const auto& [kind, names] : file_flags) {
        const Argv paths = take_flags(flags, names);
        if (paths.empty()) continue;
        const std::string name = fmt::format("{}{}{}", kind == Kind::input ? "in-" : agent_output_prefix,
                                             names[0].substr(2), kind == Kind::numbered ? ".json" : "");
        files.push_back({kind, names[0], name, paths.back()});
        // The test prints this path as a setting for jobs, which may start in any folder.
        if (kind == Kind::tuning && !paths.back().empty())
            files.back().path = std::filesystem::absolute(paths.back()).lexically_normal();
    }
    if (const Argv paths = take_flags(flags, {"--workload"}); !paths.empty())
        files.push_back({Kind::input, "--workload", workload_file_name(paths.back()), paths.back()});
    return files;
}

bool has_yaml_ending(std::string_view word) {
    std::string name = to_lower(word);
    if (name.ends_with(".gz")) name.resize(name.size() - 3);
    return name.ends_with(".yaml") || name.ends_with(".yml");
}

void name_workload_by_flag(Argv& flags) {
    if (flags.empty() || flag_value(flags, {"--workload"})) return;
    const auto is_file = [](const std::string& word) {
        return !word.starts_with('-') && word.find('=') == std::string::npos && has_yaml_ending(word);
    };
    if (!flags.front().starts_with('-')) {
        flags.insert(flags.begin(), "--workload");
    } else if (std::ranges::count_if(flags, is_file) == 1) {
        flags.insert(std::ranges::find_if(flags, is_file), "--workload");
    }
}

Argv redacted_tags(Argv argv) {
    const Argv safe = redacted_argv(argv);
    for (std::size_t i = 0; i < argv.size(); ++i) {
        if (argv[i].starts_with("--tag=") || (i > 0 && argv[i - 1] == "--tag")) argv[i] = safe[i];
    }
    return argv;
}

}  // namespace rollcall
