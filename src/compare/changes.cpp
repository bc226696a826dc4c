#include "compare/changes.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "core/condensed.hpp"
#include "core/fact_keys.hpp"
#include "core/node_names.hpp"
#include "core/replay_rows.hpp"
#include "core/text.hpp"

namespace rollcall {
namespace {

using Runs = std::span<const RunConditions* const>;

constexpr std::size_t max_listed = 3;

constexpr std::pair<std::string_view, std::string_view> plain_names[] = {
    {"transport.network", "the network"},
    {"transport.between_hosts", "the transport between hosts"},
    {"transport.gdr", "GPUDirect RDMA"},
    {"transport.nvls", "NVLS"},
    {"transport.plugin", "the network plugin"},
    {"transport.hcas", "the list of HCAs"},
    {"nccl_version", "NCCL"},
    {"nccl_path", "NCCL's path"},
    {"tuning_file", "the tuning file"},
    {"mpi_version", "MPI"},
    {"burn.matrix_library", "the matrix library"},
    {burn_duration_key, "--duration"},
    {burn_phases_key, "--phases"},
    {"cuda_driver", "the CUDA driver"},
    {"cuda_runtime", "the CUDA runtime"},
    {"rollcall_version", "Rollcall"},
    {"kernel", "the kernel"},
    {"launcher", "the launcher"},
    {"program", "the program"},
    {"processes", "the number of processes"},
    {"hosts", "the number of hosts"}};

/// True for ids, addresses and scratch paths, and for facts that are not settings.
bool differs_by_job(std::string_view key) {
    constexpr std::string_view starts[] = {Fact::note_key,
                                           baseline_key,
                                           "import",
                                           "binding.",
                                           "SLURM_",
                                           "OMPI_MCA_orte_",
                                           "OMPI_MCA_prte_",
                                           "OMPI_MCA_ess",
                                           "OMPI_MCA_pmix",
                                           "OMPI_MCA_initial_wdir",
                                           "OMPI_MCA_shmem_RUNTIME",
                                           "CUDA_MPS_PIPE",
                                           "CUDA_MPS_LOG",
                                           "CUDA_CACHE_PATH",
                                           "matrix.",
                                           "tuning_note",
                                           "tuning_problem",
                                           burn_started_key,
                                           listed_name_key,
                                           slow_group_key};
    constexpr std::string_view ends[] = {"JOBID",     "_RUN_ID",     "_COMM_ID",   "_HOSTID",   "_UUID",
                                         "_RAS_ADDR", "_DEBUG_FILE", "_DUMP_FILE", "_LOG_FILE", "TMPDIR"};
    return std::ranges::any_of(starts, [&](auto start) { return key.starts_with(start); }) ||
           std::ranges::any_of(ends, [&](auto end) { return key.ends_with(end); });
}

bool is_variable(std::string_view key) { return !key.empty() && key.front() >= 'A' && key.front() <= 'Z'; }

Change::Kind kind_of(std::string_view key) {
    using Kind = Change::Kind;
    if (key.starts_with("transport.")) return Kind::transport;
    if (key.starts_with(Fact::tag_prefix)) return Kind::tag;
    if (key == "burn.matrix_library") return Kind::version;
    if (key.starts_with('-') || key.starts_with("burn.") || key.starts_with(replay_facts::prefix) || key == "program")
        return Kind::method;
    if (key == "hosts" || key == "processes") return Kind::hosts;
    const bool is_version = key.ends_with("_version") || key.starts_with("cuda_") || key == "kernel";
    return is_version || key == "nccl_path" ? Kind::version : Kind::setting;
}

std::string plain_name(const std::string& key) {
    for (const auto& [known, name] : plain_names) {
        if (known == key) return std::string(name);
    }
    return key;
}

/// The flags that affect the measured time.
std::vector<std::pair<const char*, int>> timing_flags(const Run& run) {
    const Method& method = run.method;
    return {{"-n", run.iterations},      {"-w", run.warmups},          {"-a", run.average},
            {"-c", run.checks},          {"-t", method.threads},       {"-p", method.parallel_init},
            {"-m", method.aggregated},   {"-z", method.blocking},      {"-G", method.graph_launches},
            {"-R", method.registration}, {"-x", method.cta_policy},    {"-y", method.null_stream},
            {"-u", method.misalignment}, {"-I", method.per_iteration}, {"-N", method.cycles}};
}

/// One value that runs of a side had for a key.
struct ObservedValue {
    std::string text;
    std::size_t runs = 0;
};

/// The key is made of the values without their hosts, since a job on other hosts does not have other settings.
using ObservedValues = std::map<std::string, ObservedValue>;

ObservedValues observed_values(Runs runs, const std::string& key) {
    ObservedValues observed;
    for (const RunConditions* run : runs) {
        std::vector<std::string> values;
        std::vector<std::string> texts;
        if (const auto found = run->values.find(key); found != run->values.end()) {
            for (const auto& [value, hosts] : found->second) {
                const std::string shown = value.empty() ? "empty" : value;
                values.push_back(hosts.empty() ? value : value + " on some");
                texts.push_back(hosts.empty()
                                    ? shown
                                    : fmt::format("{} ({})", shown, list_of({hosts.begin(), hosts.end()}, max_listed)));
            }
        } else if (((is_variable(key) || key == "tuning_file") && run->knows_variables) ||
                   key.starts_with(Fact::tag_prefix)) {
            texts.emplace_back("unset");
        } else {
            continue;
        }
        ObservedValue& entry_of_value = observed[fmt::format("{}:{}", values.size(), fmt::join(values, "\n"))];
        entry_of_value = {list_of(texts, max_listed), entry_of_value.runs + 1};
    }
    return observed;
}

bool differ(const ObservedValues& one, const ObservedValues& other) {
    return !std::ranges::equal(one, other, {}, &ObservedValues::value_type::first, &ObservedValues::value_type::first);
}

/// Detects a site's own job ids, which `differs_by_job` cannot know.
bool never_repeats(const ObservedValues& observed) {
    return observed.size() >= 3 &&
           std::ranges::all_of(observed, [](const auto& each) { return each.second.runs == 1; });
}

std::string text_of(const ObservedValues& observed) {
    if (observed.size() == 1) return observed.begin()->second.text;
    std::vector<ObservedValue> sorted;
    for (const auto& each : observed) sorted.push_back(each.second);
    std::ranges::stable_sort(sorted, std::greater{}, &ObservedValue::runs);
    std::vector<std::string> texts;
    texts.reserve(sorted.size());
    for (const ObservedValue& each : sorted)
        texts.push_back(fmt::format("{} in {}", each.text, count_of(each.runs, "run")));
    return list_of(texts, max_listed);
}

std::set<std::string> hosts_in(Runs runs) {
    std::set<std::string> hosts;
    for (const RunConditions* run : runs) hosts.insert(run->hosts.begin(), run->hosts.end());
    return hosts;
}

void add_host_change(Runs base, Runs fresh, std::vector<Change>& changes) {
    const std::set<std::string> before = hosts_in(base);
    const std::set<std::string> after = hosts_in(fresh);
    if (before.empty() || after.empty() || before == after) return;
    const auto text = [](const std::set<std::string>& own, const std::set<std::string>& other) {
        std::vector<std::string> only;
        std::ranges::set_difference(own, other, std::back_inserter(only));
        if (only.size() == own.size()) return list_of(only, max_listed);
        const std::string shared = count_of(own.size() - only.size(), "host") + " in common";
        return only.empty() ? shared : fmt::format("{} with {}", shared, list_of(only, max_listed));
    };
    changes.push_back(
        {Change::Kind::hosts, "host_names", "the set of hosts", text(before, after), text(after, before)});
}

}  // namespace

RunConditions conditions_of(const RunRecord& record) {
    const Run& run = record.run;
    RunConditions own;
    // A condensed run has only some of its hosts and their settings, so the others would seem to have gone.
    const bool has_all_hosts = !is_condensed(record);
    for (const Fact& fact : record.facts) {
        if (differs_by_job(fact.key) || fact.key == condensed_key || (!has_all_hosts && !fact.host.empty())) continue;
        std::set<std::string>& hosts = own.values[fact.key][fact.value];
        if (!fact.host.empty()) hosts.insert(fact.host);
    }
    for (const Rank& rank : record.ranks) {
        if (has_all_hosts && !rank.host.empty()) own.hosts.insert(rank.host);
    }
    // Only a run of Rollcall's own records its launcher, and such a run also records its variables.
    own.knows_variables = has_all_hosts && own.values.contains("launcher");

    const auto add = [&](const char* key, const auto& value) { own.values[key][fmt::to_string(value)]; };
    if (run.hosts > 0) add("hosts", run.hosts);
    if (run.processes > 0) add("processes", run.processes);
    if (!run.program.empty()) add("program", run.program);
    if (own.knows_variables) add("rollcall_version", run.version);
    if (run.iterations == 0) return own;
    for (const auto& [flag, value] : timing_flags(run)) add(flag, value);
    add("--check-every", run.method.checks_every ? "on" : "off");
    add("--duration", run.method.duration_s);
    return own;
}

std::vector<Change> changes_between(Runs base, Runs fresh) {
    std::set<std::string> keys;
    for (const Runs side : {base, fresh}) {
        for (const RunConditions* run : side) {
            for (const auto& entry : run->values) keys.insert(entry.first);
        }
    }
    std::vector<Change> changes;
    for (const std::string& key : keys) {
        const ObservedValues before = observed_values(base, key);
        const ObservedValues after = observed_values(fresh, key);
        if (before.empty() || after.empty() || !differ(before, after)) continue;
        if (is_variable(key) && never_repeats(before) && (fresh.size() == 1 || never_repeats(after))) continue;
        changes.push_back({kind_of(key), key, plain_name(key), text_of(before), text_of(after)});
    }
    add_host_change(base, fresh, changes);
    std::ranges::stable_sort(changes, {}, &Change::kind);
    return changes;
}

}  // namespace rollcall
