#include "login/hosts/cluster.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <set>
#include <sstream>

#include "core/errors.hpp"
#include "core/local_hostname.hpp"
#include "core/text.hpp"
#include "login/hosts/ec2.hpp"
#include "login/hosts/hostfile.hpp"
#include "system/console.hpp"

namespace rollcall {
namespace {

constexpr int default_master_port = 29500;

/// Calls `read`, and puts the name of the flag or variable before the message of any UsageError.
auto with_error_prefix(std::string_view name, const auto& read) {
    try {
        return read();
    } catch (const UsageError& error) {
        throw UsageError(fmt::format("{}: {}", name, error.what()));
    }
}

Cluster cluster_of(std::string source, std::vector<HostSpec> hosts, std::string_view when_empty) {
    if (hosts.empty()) throw UsageError(std::string(when_empty));
    return {std::move(source), std::move(hosts)};
}

Cluster from_list(std::string source, std::string_view name, const std::string& list) {
    return cluster_of(std::move(source), with_error_prefix(name, [&] { return parse_host_list(list); }),
                      fmt::format("{} names no host.", name));
}

Cluster from_file(std::string source, const std::string& path, CpuSlots cpu_slots = CpuSlots::kept) {
    return cluster_of(std::move(source), read_hostfile(path, Caret::drops_host, cpu_slots),
                      fmt::format("{} names no host. Put one on each line.", path));
}

Cluster from_ec2(const HostOptions& options, const Environment& environment) {
    Ec2Query query{value_of(environment, "CLUSTER_TAG_KEY"),
                   options.ec2_tag.value_or(value_of(environment, "CLUSTER_TAG_VALUE")), options.region};
    if (options.ec2_tag && options.ec2_tag->find('=') != std::string::npos) {
        std::tie(query.key, query.value) =
            with_error_prefix("--ec2-tag", [&] { return split_assignment(*options.ec2_tag); });
    }
    if (query.key.empty()) query.key = "TrainingCluster";
    if (query.value.empty()) throw UsageError("--ec2-tag has no value. Give KEY=VALUE, or VALUE.");
    return cluster_of(
        "ec2", find_ec2_hosts(query),
        fmt::format("no running EC2 instance {} has the tag {}={}. Check the tag, and --region.",
                    query.region.empty() ? "in aws's default region" : "in " + query.region, query.key, query.value));
}

/// In a heterogeneous job, SLURM_JOB_NODELIST holds only the first component.
std::string slurm_node_list(const Environment& environment) {
    std::string list;
    for (int group = 0; group < integer_of(environment, "SLURM_HET_SIZE").value_or(0); ++group) {
        const std::string part = value_of(environment, fmt::format("SLURM_JOB_NODELIST_HET_GROUP_{}", group));
        if (part.empty()) break;
        list += part + ",";
    }
    return list.empty() ? value_of(environment, "SLURM_JOB_NODELIST") : list;
}

/// LSB_MCPU_HOSTS is `HOST SLOTS HOST SLOTS ...`.
std::string with_slots_after_colons(const std::string& pairs) {
    std::istringstream words(pairs);
    std::string list;
    for (std::string host, slots; words >> host;) {
        if (!(words >> slots))
            throw UsageError(fmt::format(
                "LSB_MCPU_HOSTS: '{:.80}' has no count after it. Name the hosts with --hosts or --hostfile.", host));
        list += fmt::format("{}:{},", host, slots);
    }
    return list;
}

/// The variables are tried first, because the file may not be visible in a container.
std::optional<Cluster> from_lsf(const Environment& environment) {
    if (const std::string pairs = value_of(environment, "LSB_MCPU_HOSTS"); !pairs.empty()) {
        return from_list("lsf", "LSB_MCPU_HOSTS", with_slots_after_colons(pairs));
    }
    if (const std::string list = value_of(environment, "LSB_HOSTS"); !list.empty()) {
        return from_list("lsf", "LSB_HOSTS", list);
    }
    if (const std::string file = value_of(environment, "LSB_DJOB_HOSTFILE"); !file.empty()) {
        return with_error_prefix("LSB_DJOB_HOSTFILE", [&] { return from_file("lsf", file); });
    }
    if (value_of(environment, "LSB_JOBID").empty()) return std::nullopt;
    throw UsageError(
        "this is an LSF job, but none of LSB_MCPU_HOSTS, LSB_HOSTS and LSB_DJOB_HOSTFILE is set. Name its hosts with "
        "--hosts or --hostfile.");
}

/// A job with no parallel environment has only this host.
std::optional<Cluster> from_grid_engine(const Environment& environment) {
    if (const std::string file = value_of(environment, "PE_HOSTFILE"); !file.empty()) {
        return with_error_prefix("PE_HOSTFILE", [&] { return from_file("sge", file); });
    }
    const int hosts = integer_of(environment, "NHOSTS").value_or(1);
    if (hosts < 2 || value_of(environment, "SGE_ROOT").empty()) return std::nullopt;
    throw UsageError(fmt::format(
        "this Grid Engine job has {} hosts, but PE_HOSTFILE is not set. Name them with --hosts or --hostfile.", hosts));
}

Cluster without_slots(Cluster cluster) {
    for (HostSpec& host : cluster.hosts) host.slots = 0;
    return cluster;
}

/// A scheduler's file means the same whether `--hostfile` or its variable names it.
Cluster from_named_file(const std::string& path, bool keeps_cpu_slots, const Environment& environment) {
    if (keeps_cpu_slots) return from_file("hostfile", path);
    // LSF's file looks like a plain hostfile, so it is recognised by its path.
    for (const char* variable : {"LSB_DJOB_HOSTFILE", "PE_HOSTFILE"}) {
        std::error_code ignored;
        if (std::filesystem::equivalent(path, value_of(environment, variable), ignored))
            return without_slots(from_file("hostfile", path));
    }
    return from_file("hostfile", path, CpuSlots::dropped);
}

Cluster from_source(const HostOptions& options, const Environment& environment) {
    if (int{options.hosts.has_value()} + int{options.hostfile.has_value()} + int{options.ec2_tag.has_value()} > 1) {
        throw UsageError("--hosts, --hostfile and --ec2-tag each name all the hosts. Give only one.");
    }
    if (options.hosts) return from_list("hosts", "--hosts", *options.hosts);
    if (options.hostfile) return from_named_file(*options.hostfile, options.keeps_cpu_slots, environment);
    if (options.ec2_tag) return from_ec2(options, environment);
    if (const std::string list = slurm_node_list(environment); !list.empty()) {
        // A node that is listed in two components must not get two slots.
        return without_slots(from_list("slurm", "SLURM_JOB_NODELIST", list));
    }
    if (const std::string file = value_of(environment, "PBS_NODEFILE"); !file.empty()) {
        return with_error_prefix("PBS_NODEFILE", [&] { return from_file("pbs", file); });
    }
    for (const auto from_scheduler : {from_lsf, from_grid_engine}) {
        if (const auto cluster = from_scheduler(environment))
            return options.keeps_cpu_slots ? *cluster : without_slots(*cluster);
    }
    if (!value_of(environment, "CLUSTER_TAG_VALUE").empty()) return from_ec2(options, environment);
    return {"local", {{checked_host_name(local_hostname())}}};
}

void keep_range(std::vector<HostSpec>& hosts, const NodeRange& range) {
    const std::size_t end = range.end.value_or(hosts.size());
    if (range.begin >= hosts.size() || end > hosts.size()) {
        throw UsageError(fmt::format("--node-range goes past the last host. The list has {}, so use at most 0:{}.",
                                     count_of(hosts.size(), "host"), hosts.size()));
    }
    hosts.resize(end);
    hosts.erase(hosts.begin(), hosts.begin() + static_cast<std::ptrdiff_t>(range.begin));
}

std::vector<HostSpec> read_excluded(const std::string& text) {
    std::error_code ignored;
    const bool is_file = std::filesystem::exists(text, ignored) && !std::filesystem::is_directory(text, ignored);
    // A missing file of bad hosts must be an error, and not be read as a host's name.
    const bool looks_like_file = text.find('/') != std::string::npos || text.ends_with(".txt");
    return with_error_prefix("--exclude", [&] {
        return is_file || looks_like_file ? read_hostfile(text, Caret::keeps_host)
                                          : parse_host_list(text, Caret::keeps_host);
    });
}

// The range is applied first, so that excluding a host never moves another into it.
void apply_range_and_exclusions(Cluster& cluster, const HostOptions& options) {
    std::set<std::string> dropped;
    for (const std::string& text : options.excluded) {
        auto [matched, unmatched] = match_names(cluster.hosts, read_excluded(text));
        dropped.merge(matched);
        if (unmatched.empty()) continue;
        cluster.warnings.push_back(fmt::format("--exclude: no host is named {}.", list_of(unmatched)));
    }
    keep_range(cluster.hosts, options.range);
    std::erase_if(cluster.hosts, [&](const HostSpec& host) { return dropped.contains(host.name); });
    if (cluster.hosts.empty()) throw UsageError("--exclude leaves no host. Exclude fewer hosts, or name more.");
}

void apply_environment(Cluster& cluster, const Environment& environment) {
    const auto count = [&](std::string_view name, int max, int fallback) {
        const std::string text = value_of(environment, name);
        return text.empty() ? fallback : checked_count(name, trim(text), max);
    };
    cluster.master_port = count("MASTER_PORT", max_port, default_master_port);
    cluster.ssh_key = value_of(environment, "SSH_KEY_PATH");
    const int slots = count("GPUS_PER_NODE", max_slots, 0);
    std::string user = value_of(environment, "SSH_USER");
    if (!user.empty()) with_error_prefix("SSH_USER", [&] { return checked_user_name(user); });
    if (user.empty() && cluster.source == "ec2") user = "ec2-user";
    for (HostSpec& host : cluster.hosts) {
        if (host.slots == 0) host.slots = slots;
        if (host.user.empty()) host.user = user;
    }
}

}  // namespace

NodeRange parse_node_range(std::string_view text) {
    const std::size_t colon = text.find(':');
    const std::string_view first = text.substr(0, colon);
    const std::string_view last = colon == std::string_view::npos ? "none" : text.substr(colon + 1);
    const auto begin = first.empty() ? 0 : to_number<std::size_t>(first);
    const auto end = to_number<std::size_t>(last);
    if (begin && (last.empty() || (end && *end > *begin))) return {*begin, end};
    throw UsageError(fmt::format(
        "'{}' is not a range A:B with A below B. Hosts are numbered from 0, so 0:2 means the first two.", text));
}

Cluster discover_cluster(const HostOptions& options, const Environment& environment) {
    Cluster cluster = from_source(options, environment);
    if (!options.region.empty() && cluster.source != "ec2") throw UsageError("--region needs --ec2-tag.");
    apply_range_and_exclusions(cluster, options);
    apply_environment(cluster, environment);
    return cluster;
}

Cluster find_cluster(const HostOptions& options) {
    Cluster cluster = discover_cluster(options, current_environment());
    for (const std::string& warning : cluster.warnings) print_warning(warning);
    return cluster;
}

std::string format_cluster_json(const Cluster& cluster) {
    using Document = nlohmann::ordered_json;
    const auto if_known = []<class Value>(const Value& value) {
        return value == Value{} ? Document() : Document(value);
    };
    Document hosts = Document::array();
    for (const HostSpec& host : cluster.hosts) {
        hosts.push_back({{"name", host.name},
                         {"user", if_known(host.user)},
                         {"slots", if_known(host.slots)},
                         {"ssh_port", if_known(host.ssh_port)}});
    }
    const Document document{{"source", cluster.source},
                            {"master_addr", cluster.hosts.front().name},
                            {"master_port", cluster.master_port},
                            {"ssh_key", if_known(cluster.ssh_key)},
                            {"hosts", hosts}};
    return document.dump(2, ' ', false, Document::error_handler_t::replace) + '\n';
}

}  // namespace rollcall
