#include <algorithm>
#include <memory>
#include "host_arguments.hpp"
#include "launch_arguments.hpp"
#include "login/matrix/acceptance.hpp"

namespace rollcall::matrix {
namespace {

std::vector<Argument> matrix_arguments(MatrixOptions& options) {
    using Text = const std::string&;
    const auto set_path = [](std::string& path) {
        return [&path](Text text) {
            if (text.empty()) throw UsageError("the name is empty.");
            path = text;
        };
    };
    const auto set = [](bool& flag, bool value) { return [&flag, value](Text) { flag = value; }; };
    std::vector<Argument> arguments{
        {"--config", "FILE", "The matrix, in YAML (default: $CONFIG_FILE)", set_path(options.config)},
        {"FILE", "", "The same as --config",
         [&options, set = set_path(options.config)](Text text) {
             if (!options.config.empty()) throw UsageError("--config names a matrix too. Give only one.");
             set(text);
         }},
        {"--out-dir", "FOLDER", "The folder for results, logs and reports (default: $OUT_DIR or reports)",
         set_path(options.out_dir)},
        {"--format", "md|json|html", "The report's format, or a list of formats (default: $FORMAT or md)",
         [&options](Text text) { add_formats(options.formats, text); }, false, true},
        {"--no-preflight", "", "Do not check the hosts first", set(options.policy.has_preflight, false)},
        {"--preflight-only", "", "Check the hosts, and run no case", set(options.is_preflight_only, true)},
        {"--skip-bad-hosts", "", "Continue without the hosts that fail their checks; the verdict is then never PASS",
         set(options.policy.skips_bad_hosts, true)},
        {"--dry-run", "", "Print the commands, and contact no host", set(options.is_dry, true)},
        {"--resume", "", "Run the unfinished cases of the latest matrix of this name in --out-dir",
         set(options.resumes, true)}};
    std::ranges::move(host_arguments(options.hosts), std::back_inserter(arguments));
    std::ranges::move(launch_arguments(options.launch), std::back_inserter(arguments));
    return arguments;
}

}  // namespace
}  // namespace rollcall::matrix

namespace rollcall {

Command matrix_command() {
    const auto options = std::make_shared<matrix::MatrixOptions>();
    return {.name = "matrix",
            .summary = "Run an acceptance test: check the hosts, run the cases of a YAML file, and write a report",
            .arguments = matrix::matrix_arguments(*options),
            .footer =
                "Examples:\n"
                "  rollcall matrix --config jobs/matrices/smoke.yaml\n"
                "  rollcall matrix --config jobs/matrices/h100-2node.yaml --hosts 'node[01-02]' --format html\n"
                "  rollcall matrix --config jobs/matrices/h100-2node.yaml --hosts 'node[01-02]' --resume",
            .run = [options] { return matrix::accept_cluster(*options); }};
}

}  // namespace rollcall
