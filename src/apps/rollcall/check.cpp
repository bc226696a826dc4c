#include "login/check/check.hpp"

#include <algorithm>
#include <memory>

#include "core/duration.hpp"
#include "core/errors.hpp"
#include "host_arguments.hpp"
#include "launch_arguments.hpp"

namespace rollcall::check {
namespace {

std::vector<Argument> check_arguments(CheckOptions& options) {
    using Text = const std::string&;
    const auto set_path = [](auto& path) {
        return [&path](Text text) {
            if (text.empty()) throw UsageError("the name is empty.");
            path = text;
        };
    };
    std::vector<Argument> arguments{
        {"--time-limit", "TIME", "How long the whole check may take, such as 3m or 1h (default: 10m)",
         [&options](Text text) { options.time_limit_s = parse_duration_s(text); }},
        {"--results", "FILE|none", "Append the check to this file (default: $ROLLCALL_RESULTS or results.h5)",
         set_path(options.results)},
        {"--bad-hosts", "FILE", "Write the faulty hosts here, for sbatch --exclude", set_path(options.bad_hosts)},
        {"--good-hosts", "FILE", "Write the hosts that passed here, as a hostfile", set_path(options.good_hosts)},
        {"--topology", "FILE", "Slurm's topology.conf or topology.yaml: test within and across switches",
         set_path(options.topology)},
        {"--dry-run", "", "Print the plan and its commands, and contact no host",
         [&options](Text) { options.is_dry = true; }},
        // `main` starts the gate, so this only describes it.
        {"--gate", "",
         "Test only this host, for a prolog or a health check, and print one line. It takes only --time-limit "
         "(default: 25s) and --results (default: none)",
         [](Text) {}}};
    std::ranges::move(host_arguments(options.hosts), std::back_inserter(arguments));
    std::ranges::move(launch_arguments(options.launch), std::back_inserter(arguments));
    return arguments;
}

}  // namespace
}  // namespace rollcall::check

namespace rollcall {

Command check_command() {
    const auto options = std::make_shared<check::CheckOptions>();
    return {.name = "check",
            .summary = "Test a cluster's hosts, and say which ones to drain",
            .arguments = check::check_arguments(*options),
            .footer =
                "Examples:\n"
                "  rollcall check\n"
                "  salloc -N16 --gpus-per-node=8 rollcall check --bad-hosts bad.txt\n"
                "  rollcall check --hosts 'node[01-16]' --time-limit 30m\n"
                "\n"
                "Exit codes: 0 PASS, 1 SLOW, 2 bad arguments, 3 INCOMPLETE, 4 ERROR, 5 HUNG, 6 CORRUPT\n"
                "With --gate: 0 healthy, 1 faulty, 2 bad arguments, 3 cannot tell",
            .run = [options] { return check::check_cluster(*options); }};
}

}  // namespace rollcall
