#include "host_arguments.hpp"

namespace rollcall {

std::vector<Argument> host_arguments(HostOptions& options) {
    using Text = const std::string&;
    return {{"--hosts", "LIST", "The hosts, such as 'node[01-04],login', or a:8,b:8 with slots",
             [&options](Text text) { options.hosts = text; }},
            {"--hostfile", "FILE", "A hostfile of Open MPI, MPICH, PBS, LSF or Grid Engine, or a rankfile",
             [&options](Text text) { options.hostfile = text; }},
            {"--ec2-tag", "KEY=VALUE", "Use the running EC2 instances with this tag; needs the aws CLI",
             [&options](Text text) { options.ec2_tag = text; }},
            {"--region", "NAME", "The AWS region (default: that of the aws CLI)",
             [&options](Text text) { options.region = text; }},
            {"--node-range,--node_range", "A:B", "Use only hosts A to B-1 of the list, numbered from 0",
             [&options](Text text) { options.range = parse_node_range(text); }},
            {.names = "--exclude",
             .value = "HOSTS|FILE",
             .help = "Leave out these hosts; may be repeated",
             .take = [&options](Text text) { options.excluded.push_back(text); },
             .may_repeat = true}};
}

}  // namespace rollcall
