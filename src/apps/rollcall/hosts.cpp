#include <memory>

#include "host_arguments.hpp"
#include "login/hosts/hostfile.hpp"

namespace rollcall {

Command hosts_command() {
    struct Options {
        HostOptions hosts{.keeps_cpu_slots = true};
        bool as_json = false;
    };
    const auto options = std::make_shared<Options>();
    std::vector<Argument> arguments = host_arguments(options->hosts);
    arguments.push_back(json_or_argument("hostfile", options->as_json));
    return {.name = "hosts",
            .summary = "Find a job's hosts, and print them as an Open MPI hostfile or JSON",
            .arguments = std::move(arguments),
            .footer =
                "If no flag names the hosts, they are taken from the Slurm, PBS, LSF or Grid Engine job.\n"
                "Outside a job, they are the EC2 instances tagged with $CLUSTER_TAG_VALUE, if that is set,\n"
                "or else this host. The first host is the master.\n"
                "\n"
                "Variables: CLUSTER_TAG_KEY [TrainingCluster], CLUSTER_TAG_VALUE, GPUS_PER_NODE,\n"
                "MASTER_PORT [29500], SSH_KEY_PATH, SSH_USER [ec2-user on EC2]\n"
                "\n"
                "Examples:\n"
                "  rollcall hosts --hosts 'node[01-16]' --exclude bad-hosts.txt > hostfile\n"
                "  rollcall hosts --ec2-tag TrainingCluster=llm --node-range 0:4 --format json",
            .run = [options] {
                const Cluster cluster = find_cluster(options->hosts);
                print(options->as_json ? format_cluster_json(cluster) : format_hostfile(cluster.hosts));
                return 0;
            }};
}

}  // namespace rollcall
