#include "judge/repeat_command.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <optional>
#include <set>

#include "core/command_words.hpp"
#include "core/condensed.hpp"
#include "core/diagnosis.hpp"
#include "core/errors.hpp"
#include "core/host_names.hpp"
#include "core/programs.hpp"
#include "core/rank_parts.hpp"
#include "core/replay_rows.hpp"
#include "core/text.hpp"

namespace rollcall {
namespace {

using CommandWords = std::vector<std::string>;

/// Leaves out the flags that belong to the first job: its launcher, its size and its files.
std::optional<CommandWords> flags_to_repeat(const Run& run) {
    CommandWords flags = words_of_shell_line(run.command);
    flags.erase(flags.begin());
    try {
        take_flags(flags,
                   {"--results", "--tag", "--csv", "-J", "--output-file", "--output_file", "--bad-hosts",
                    "--good-hosts", "--tune", "--baseline", "--launcher", "--rendezvous", "--expect-ranks", "--seed"});
    } catch (const UsageError&) {
        return std::nullopt;
    }
    return flags;
}

CommandWords nccl_variables_of(const RunRecord& record) {
    CommandWords words;
    for (const auto& [host, key, value] : record.facts) {
        const bool changes_calls = key.starts_with("NCCL_") && !key.starts_with("NCCL_DEBUG") &&
                                   !key.starts_with("NCCL_TESTS_COMM_") && key != "NCCL_VERSION";
        if (host.empty() && changes_calls && value.find("REDACTED") == std::string::npos)
            words.insert(words.end(), {"-x", fmt::format("{}={}", key, value)});
    }
    return words;
}

class RepeatCommandWriter {
public:
    RepeatCommandWriter(const RunRecord& record, const RunHosts& hosts, CommandWords flags,
                        const std::vector<Fault>& faults)
        : run_(record.run),
          hosts_(hosts),
          parts_(record.ranks, record.parts),
          variables_(nccl_variables_of(record)),
          flags_(std::move(flags)) {
        std::set<const RunHost*> suspects;
        for (const Fault& fault : faults) suspects.insert(hosts.find(fault.host));
        for (const Finding& finding : record.findings) suspects.insert(hosts.find(finding.host));
        // A root, a layout of communicators, a workload or a matrix of traffic may fit only the same number of ranks.
        const bool needs_all_ranks = run_.test == replay_test || flag_value(flags_, {"--layout"}) ||
                                     to_number<int>(flag_value(flags_, {"-r", "--root"}).value_or("")) > 0 ||
                                     std::ranges::any_of(variables_, [](const std::string& word) {
                                         return word.starts_with("NCCL_TESTS_ALLTOALLV_MATRIX_FILE=");
                                     });
        CommandWords nodes;
        for (const RunHost& host : hosts.all()) {
            if (needs_all_ranks) nodes.emplace_back(host.node);
            if (suspects.contains(&host)) continue;
            for (const std::string& kind : {kind_of(host), std::string()}) {
                CommandWords& partners = partners_by_kind_[kind];
                if (partners.size() < max_partner_hosts && std::ranges::count(partners, host.node) == 0)
                    partners.emplace_back(host.node);
            }
        }
        if (needs_all_ranks) all_nodes_ = slurm_host_list(nodes);
    }

    std::string command_for(const Fault& fault) const {
        const RunHost& host = *hosts_.find(fault.host);
        CommandWords words{"rollcall", "run", run_.test, "--hosts", nodes_for(fault, host)};
        std::ranges::move(choice_of_gpus(host), std::back_inserter(words));
        std::ranges::copy(variables_, std::back_inserter(words));
        CommandWords flags = flags_;
        if (fault.kind == Verdict::corrupt && run_.test != preflight_diagnostic.name)
            flags.insert(flags.end(), {"--seed", std::to_string(run_.seed)});
        if (!flags.empty()) words.emplace_back("--");
        std::ranges::move(flags, std::back_inserter(words));
        return shell_line(words);
    }

private:
    /// Empty for a host without ranks, which any host can partner.
    static std::string kind_of(const RunHost& host) {
        return host.ranks.empty() ? "" : fmt::format("{} x {}", host.ranks.size(), host.ranks.front()->model);
    }

    std::string nodes_for(const Fault& fault, const RunHost& host) const {
        if (!all_nodes_.empty()) return all_nodes_;
        CommandWords nodes{std::string(host.node)};
        auto partners = partners_by_kind_.find(kind_of(host));
        if (partners == partners_by_kind_.end()) partners = partners_by_kind_.find("");
        if (partners != partners_by_kind_.end() && fault.diagnosis.unit != gpu_errors_unit)
            std::ranges::copy(partners->second, std::back_inserter(nodes));
        return slurm_host_list(nodes);
    }

    /// The preflight must see every GPU of a host.
    CommandWords choice_of_gpus(const RunHost& host) const {
        if (host.ranks.empty() || run_.test == preflight_diagnostic.name) return {};
        std::set<int> numbers;
        for (const Rank* rank : host.ranks) {
            const Part* const gpu = parts_.gpu_of(*rank);
            if (gpu == nullptr) continue;
            if (const auto number = to_number<int>(gpu->name.substr(gpu->name.find(' ') + 1))) numbers.insert(*number);
        }
        if (numbers.size() == host.ranks.size() && *numbers.rbegin() >= std::ssize(numbers))
            return {"--gpus", fmt::to_string(fmt::join(numbers, ","))};
        return {"--ranks-per-node", std::to_string(host.ranks.size())};
    }

    const Run& run_;
    const RunHosts& hosts_;
    RankParts parts_;
    CommandWords variables_;
    CommandWords flags_;
    std::map<std::string, CommandWords> partners_by_kind_;
    std::string all_nodes_;  ///< empty unless the test needs them all
};

}  // namespace

void add_repeat_commands(const RunRecord& record, const RunHosts& hosts, std::vector<Fault>& faults) {
    if (faults.empty() || record.run.command.empty()) return;
    std::optional<CommandWords> flags = flags_to_repeat(record.run);
    if (!flags) return;
    const RepeatCommandWriter writer(record, hosts, std::move(*flags), faults);
    for (Fault& fault : faults) fault.repeat_command = writer.command_for(fault);
}

}  // namespace rollcall
