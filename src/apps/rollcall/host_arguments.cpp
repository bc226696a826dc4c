#include "host_arguments.hpp"

namespace rollcall {

std::vector<Argument> host_arguments(HostOptions& options) {
    using Text = const std::string&;
    return {{"--hosts", "LIST", "Such as 'node[01-04],login', or a:8,b:8 with slots",
             [&options](Text text) { options.hosts = text; }},
            {"--hostfile", "FILE", "Of Open MPI (or its rankfile), MPICH, PBS, LSF or Grid Engine",
             [&options](Text text) { options.hostfile = text; }},
            {"--ec2-tag", "KEY=VALUE", "The running EC2 instances with this tag, through the aws CLI",
             [&options](Text text) { options.ec2_tag = text; }},
            {"--region", "NAME", "The AWS region (default: the CLI's own)",
             [&options](Text text) { options.region = text; }},
            {"--node-range,--node_range", "A:B", "Only the hosts from A up to, but not, B, counted from 0",
             [&options](Text text) { options.range = parse_node_range(text); }},
            {.names = "--exclude",
             .value = "HOSTS|FILE",
             .help = "Drop these hosts; may be repeated",
             .take = [&options](Text text) { options.excluded.push_back(text); },
             .may_repeat = true}};
}

}  // namespace rollcall
