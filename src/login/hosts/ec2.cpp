#include "login/hosts/ec2.hpp"

#include <arpa/inet.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>
#include <nlohmann/json.hpp>

#include "core/errors.hpp"
#include "core/text.hpp"
#include "system/child.hpp"

namespace rollcall {
namespace {

using nlohmann::json;

constexpr std::chrono::seconds aws_timeout{120};

/// EC2 would take `*` and `?` for wildcards.
std::string escape_wildcards(std::string_view text) {
    std::string escaped;
    for (const char letter : text) {
        if (letter == '*' || letter == '?' || letter == '\\') escaped += '\\';
        escaped += letter;
    }
    return escaped;
}

// The filters are given as JSON, because the CLI's shorthand would split a value at a comma.
std::vector<std::string> aws_argv(const Ec2Query& query) {
    const json filters = json::array({{{"Name", "tag:" + query.key}, {"Values", {escape_wildcards(query.value)}}},
                                      {{"Name", "instance-state-name"}, {"Values", {"running"}}}});
    std::vector<std::string> words{"aws", "ec2", "describe-instances", "--output=json",
                                   "--filters=" + filters.dump(-1, ' ', true, json::error_handler_t::replace)};
    if (!query.region.empty()) words.push_back("--region=" + query.region);
    return words;
}

// These settings are variables, because version 1 of the CLI refuses the flags of version 2.
Environment aws_environment() {
    Environment environment = current_environment();
    environment["AWS_CLI_AUTO_PROMPT"] = "off";
    // Otherwise the JSON is in the locale's encoding. Version 2 reads the first, and version 1 the second.
    environment["AWS_CLI_OUTPUT_ENCODING"] = "utf-8";
    environment["PYTHONIOENCODING"] = "utf-8";
    return environment;
}

bool is_wanted(const json& instance, const Ec2Query& query) {
    const json tags = instance.value("Tags", json::array());
    return instance.at("State").at("Name") == "running" && std::any_of(tags.begin(), tags.end(), [&](const json& tag) {
               return tag.at("Key") == query.key && tag.at("Value") == query.value;
           });
}

/// A key that sorts addresses numerically, with IPv4 first.
using AddressBytes = std::array<unsigned char, 1 + sizeof(in6_addr)>;

std::optional<AddressBytes> bytes_of_address(const std::string& address) {
    AddressBytes bytes{};
    if (inet_pton(AF_INET, address.c_str(), &bytes[1]) == 1) return bytes;
    bytes[0] = 1;
    return inet_pton(AF_INET6, address.c_str(), &bytes[1]) == 1 ? std::optional(bytes) : std::nullopt;
}

struct Instance {
    std::string id;
    std::string address;
};

void add_instance(const json& described, std::map<AddressBytes, Instance>& instances) {
    const Instance instance{described.at("InstanceId"),
                            described.value("PrivateIpAddress", described.value("Ipv6Address", ""))};
    const auto bytes = bytes_of_address(instance.address);
    if (!bytes)
        throw Failure(fmt::format(
            "the instance {} has the tag, but no private address. Remove its tag, or use --hostfile.", instance.id));
    const Instance& first = instances.emplace(*bytes, instance).first->second;
    if (first.id == instance.id) return;
    throw Failure(fmt::format("the instances {} and {} both have the address {}. Use a tag that only one VPC has.",
                              first.id, instance.id, instance.address));
}

}  // namespace

std::vector<HostSpec> parse_ec2_hosts(const std::string& text, const Ec2Query& query) {
    std::map<AddressBytes, Instance> instances;
    try {
        const json document = json::parse(text);
        if (!document.value("NextToken", json()).is_null()) {
            throw Failure(
                "aws listed only a part of the instances. Turn pagination back on in its configuration, or use "
                "--hostfile.");
        }
        for (const json& reservation : document.at("Reservations")) {
            for (const json& instance : reservation.at("Instances")) {
                if (is_wanted(instance, query)) add_instance(instance, instances);
            }
        }
    } catch (const json::exception& error) {
        throw Failure(
            fmt::format("the output of aws is not a list of instances. Check `aws ec2 describe-instances` by hand. The "
                        "parser said: {:.200}",
                        error.what()));
    }
    std::vector<HostSpec> hosts;
    hosts.reserve(instances.size());
    for (const auto& entry : instances) hosts.push_back({entry.second.address});
    return hosts;
}

std::vector<HostSpec> find_ec2_hosts(const Ec2Query& query) {
    const auto outcome = run_child(aws_argv(query), aws_timeout, aws_environment());
    if (!outcome) {
        throw Failure("EC2 discovery needs the aws CLI, which is not on the PATH. Install it, or use --hostfile.");
    }
    if (!outcome->exit_code) {
        throw Failure(
            fmt::format("aws did not answer in {} s. Check that this host reaches EC2.", aws_timeout.count()));
    }
    if (outcome->exit_code == 0) return parse_ec2_hosts(outcome->out, query);
    throw Failure(fmt::format("aws ec2 describe-instances failed with exit code {}: {:.1000}", *outcome->exit_code,
                              trim(outcome->err)));
}

}  // namespace rollcall
