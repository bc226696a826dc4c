#include "programs/preflight/preflight.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/host_checks.hpp"
#include "core/host_names.hpp"
#include "core/text.hpp"
#include "programs/preflight/checks.hpp"

namespace rollcall::preflight {
namespace {

using HostNames = std::vector<std::string>;

template <Check* check>
CheckResults on_gpus(const HostState& host, const Peers& peers) {
    return host.gpus.empty() ? without_gpus(host) : check(host, peers);
}

struct NamedCheck {
    std::string_view name;  ///< stored in results files, so it must not change
    Check* check;
    /// The check judges a setting, which all hosts usually share, and not a host's own hardware.
    bool checks_a_setting = false;
};

constexpr NamedCheck all_checks[] = {{"gpus", on_gpus<check_gpus>},
                                     {"gpu_count", check_gpu_count},
                                     {"gpu_memory", on_gpus<check_gpu_memory>},
                                     {"peer_access", on_gpus<check_peer_access>},
                                     {"ecc", on_gpus<check_ecc>},
                                     {"row_remaps", on_gpus<check_row_remaps>},
                                     {"throttling", on_gpus<check_throttling>},
                                     {"nvlink", on_gpus<check_nvlink>},
                                     {"fabric_manager", check_fabric_manager},
                                     {"imex", on_gpus<check_imex>, true},
                                     {"pcie", check_pcie},
                                     {"acs", on_gpus<check_acs>},
                                     {"rdma_ports", check_rdma_ports},
                                     {"ib_hca", check_ib_hca, true},
                                     {"socket_ifname", check_socket_ifname, true},
                                     {"gpudirect", on_gpus<check_gpudirect>},
                                     {"locked_memory", check_locked_memory, true},
                                     {"stack", check_stack, true},
                                     {"descriptors", check_descriptors, true},
                                     {"shm", check_shm}};

std::string_view status_text(CheckStatus status) {
    constexpr std::string_view words[] = {"FAILED", "not checked", "note", "OK", "n/a"};
    return words[static_cast<int>(status)];
}

std::string describe_ports(const System& system) {
    std::map<std::string, int> counts;
    for (const RdmaPort& port : system.ports) {
        if (port.is_active())
            ++counts[fmt::format("{} Gb/s{}", port.rate_gbps, port.is_ib_or_roce() ? " " + port.link_layer : "")];
    }
    std::vector<std::string> parts;
    parts.reserve(counts.size());
    for (const auto& [kind, count] : counts) parts.push_back(fmt::format("{} x {}", count, kind));
    if (!parts.empty()) return list_of(parts);
    return system.rdma_problem.empty() ? "none" : "unknown";
}

Environment inventory_of(const HostState& host) {
    Environment inventory = host.software;
    inventory["gpus"] = host.gpus.empty() && host.system.expects_gpus ? "unknown" : describe_gpus(host);
    inventory["rdma"] = describe_ports(host.system);
    if (!host.system.driver.empty()) inventory["driver"] = host.system.driver;
    return inventory;
}

std::map<std::string, Peers> peers_by_gpus(const std::vector<HostState>& hosts) {
    std::size_t most_gpus = 0;
    for (const HostState& host : hosts) most_gpus = std::max(most_gpus, host.gpus.size());
    std::map<std::string, Peers> kinds;
    for (const HostState& host : hosts) {
        Peers& peers = kinds[describe_gpus(host)];
        ++peers.hosts;
        peers.job_hosts = hosts.size();
        peers.most_gpus = most_gpus;
        add_nvlink_metrics(host, peers);
        add_rdma_metrics(host, peers);
        add_network_metrics(host, peers);
        add_pcie_metrics(host, peers);
    }
    return kinds;
}

class HostJudge {
public:
    explicit HostJudge(const std::vector<HostState>& hosts) : hosts_(hosts), peers_(peers_by_gpus(hosts)) {}

    /// Software that differs between hosts fails none of them, because either version may be the intended one.
    void take_inventory() {
        std::map<std::string, std::map<std::string, HostNames>> hosts_with;
        for (const HostState& host : hosts_) {
            for (const auto& [key, value] : inventory_of(host)) hosts_with[key][value].push_back(host.name);
        }
        std::vector<std::string> differing;
        for (const auto& [key, values] : hosts_with) {
            for (const auto& [value, names] : values) add_fact(names, std::string(inventory_prefix) + key, value);
            if (values.size() > 1 && key != "gpus" && key != "rdma") differing.push_back(key);
        }
        // Every program notes a driver that differs between hosts with the same GPUs, and CUDA's version follows it.
        if (peers_.size() == 1 && !hosts_.front().gpus.empty() && std::erase(differing, "driver") > 0)
            std::erase(differing, "cuda_driver");
        if (hosts_.size() > 1) judge_software(differing);
    }

    void run(const NamedCheck& named) {
        const auto& [name, check, checks_a_setting] = named;
        std::map<CheckResult, HostNames> hosts_with;
        for (const HostState& host : hosts_) {
            for (const CheckResult& result : check(host, peers_.at(describe_gpus(host))))
                hosts_with[result].push_back(host.name);
        }
        for (const auto& [result, names] : hosts_with) {
            const CheckStatus status = result.status;
            const std::string text =
                result.parts.empty() ? result.text : fmt::format("{}: {}", result.parts, result.text);
            add_fact(names, fmt::format("{}{}", check_prefix, name), fmt::format("{}: {}", status_text(status), text));
            if (status == CheckStatus::failed) add_findings(names, result, checks_a_setting);
            if (status == CheckStatus::unchecked) unchecked_[{text, names}].emplace_back(name);
        }
    }

    void report_unchecked() {
        for (const auto& [gap, checks] : unchecked_) {
            const auto& [reason, names] = gap;
            outcome_.findings.push_back(
                {Verdict::incomplete,
                 -1,
                 names.size() == 1 ? names[0] : "",
                 fmt::format("{}: {} could not be checked ({}). Make that information available to the test, or leave "
                             "out --strict.",
                             name_hosts(names), list_of(checks, std::size(all_checks)), reason),
                 "",
                 {},
                 setup_problem("a check could not run", "see the finding, or leave out --strict")});
        }
    }

    const PreflightResult& outcome() const { return outcome_; }

private:
    void judge_software(const std::vector<std::string>& differing) {
        const std::string key = std::string(check_prefix) + "software";
        HostNames unread;
        for (const HostState& host : hosts_) {
            if (!host.gpus.empty() && host.system.driver.empty()) unread.push_back(host.name);
        }
        if (!unread.empty()) {
            const std::string reason = "/sys/module does not show the driver";
            add_fact(unread, key, fmt::format("{}: {}", status_text(CheckStatus::unchecked), reason));
            unchecked_[{reason, unread}].emplace_back("software");
        }
        if (!differing.empty()) {
            outcome_.facts.push_back(
                {"", key,
                 fmt::format(
                     "note: the hosts differ in {}. Unless that is intended, install the same versions on every host.",
                     list_of(differing))});
        } else if (unread.empty()) {
            outcome_.facts.push_back(
                {"", key, "OK: all hosts have the same kernel, libraries and plugins, as far as they could be read"});
        }
    }

    void add_fact(const HostNames& names, const std::string& key, const std::string& value) {
        for (const std::string& name : names.size() == hosts_.size() ? HostNames{""} : names)
            outcome_.facts.push_back({name, key, value});
    }

    void add_findings(const HostNames& names, const CheckResult& result, bool checks_a_setting) {
        const auto text_for = [&](std::string_view hosts) {
            return fmt::format("{}{}{}: {}", result.parts, result.parts.empty() ? "" : " on ", hosts, result.text);
        };
        const bool is_everywhere = checks_a_setting && names.size() == hosts_.size();
        if (names.size() > 1 && (is_everywhere || result.is_undecided)) {
            outcome_.findings.push_back(
                {.text = text_for(is_everywhere ? "every host" : name_hosts(names)), .diagnosis = result.diagnosis});
            return;
        }
        for (const std::string& name : names) {
            Finding& finding = outcome_.findings.emplace_back(
                Finding{.host = name, .text = text_for(name), .diagnosis = result.diagnosis});
            for (const std::string& part : result.blamed) finding.blame(name, part);
        }
    }

    const std::vector<HostState>& hosts_;
    std::map<std::string, Peers> peers_;
    /// The checks that could not run, by reason and hosts.
    std::map<std::pair<std::string, HostNames>, std::vector<std::string>> unchecked_;
    PreflightResult outcome_;
};

}  // namespace

PreflightResult judge_hosts(const std::vector<HostState>& hosts, bool is_strict) {
    HostJudge judge(hosts);
    judge.take_inventory();
    for (const NamedCheck& check : all_checks) judge.run(check);
    if (is_strict) judge.report_unchecked();
    return judge.outcome();
}

}  // namespace rollcall::preflight
