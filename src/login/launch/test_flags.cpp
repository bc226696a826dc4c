#include "login/launch/test_flags.hpp"

#include <fmt/format.h>

#include "core/secrets.hpp"
#include "login/agent/agent.hpp"

namespace rollcall {

std::vector<TransferredFile> take_transferred_files(Argv& flags) {
    using Kind = TransferredFile::Kind;
    // A new flag that names a file needs only a line here.
    const std::pair<Kind, Argv> file_flags[] = {{Kind::input, {"--baseline"}},
                                                {Kind::csv, {"--csv"}},
                                                {Kind::numbered, {"--output-file", "--output_file", "-J"}},
                                                {Kind::input, {"--topology"}},
                                                {Kind::bad_hosts, {"--bad-hosts"}},
                                                {Kind::good_hosts, {"--good-hosts"}}};
    std::vector<TransferredFile> files;
    for (const auto& [kind, names] : file_flags) {
        const Argv paths = take_flags(flags, names);
        if (paths.empty()) continue;
        const std::string name = fmt::format("{}{}{}", kind == Kind::input ? "in-" : agent_output_prefix,
                                             names[0].substr(2), kind == Kind::numbered ? ".json" : "");
        files.push_back({kind, names[0], name, paths.back()});
    }
    return files;
}

Argv redacted_tags(Argv argv) {
    const Argv safe = redacted_argv(argv);
    for (std::size_t i = 0; i < argv.size(); ++i) {
        if (argv[i].starts_with("--tag=") || (i > 0 && argv[i - 1] == "--tag")) argv[i] = safe[i];
    }
    return argv;
}

}  // namespace rollcall
