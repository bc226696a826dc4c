#pragma once

#include "login/hosts/host_spec.hpp"

namespace rollcall {

struct Ec2Query {
    std::string key;
    std::string value;
    std::string region;  ///< empty for the CLI's own
};

/// The private addresses of the running instances that have exactly that tag, in numeric order; perhaps none. The
/// user's `aws` does the asking. Throws Failure.
std::vector<HostSpec> find_ec2_hosts(const Ec2Query& query);

/// The same, from the JSON that `aws ec2 describe-instances` printed.
std::vector<HostSpec> parse_ec2_hosts(const std::string& json, const Ec2Query& query);

}  // namespace rollcall
