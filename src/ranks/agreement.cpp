#include "ranks/agreement.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <functional>
#include <set>

#include "core/diagnosis.hpp"
#include "core/programs.hpp"
#include "core/text.hpp"
#include "ranks/nccl_settings.hpp"
#include "ranks/tuning_state.hpp"

namespace rollcall {
namespace {

constexpr std::size_t max_subjects = 4;
constexpr std::size_t max_values = 3;
constexpr std::size_t max_hosts = 3;

using ValueOf = std::function<std::string(const ProcessInfo&)>;

/// The processes that have the same value.
struct ValueGroup {
    std::string value;
    std::vector<int> processes;
};

/// An option, setting or version in which the processes differ.
struct Disagreement {
    std::string subject;
    std::vector<ValueGroup> groups;  ///< the largest first
};

std::string shortened(const std::string& text) {
    constexpr std::size_t longest = 160;
    return one_line(text.size() > longest ? text.substr(0, longest) + "..." : text);
}

class Comparison {
public:
    explicit Comparison(const std::vector<ProcessInfo>& processes) : processes_(processes) {
        for (const ProcessInfo& info : processes) ++process_count_on_[info.host];
    }

    /// Groups the processes by `key`. Each group is printed with the `shown` value of its first process.
    void compare(const std::string& subject, const ValueOf& key, const ValueOf& shown) {
        std::vector<ValueGroup> groups;
        std::map<std::string, std::size_t> index_of;
        for (int process = 0; process < std::ssize(processes_); ++process) {
            const auto [entry, is_new] = index_of.try_emplace(key(processes_[process]), groups.size());
            if (is_new) groups.push_back({shown(processes_[process]), {}});
            groups[entry->second].processes.push_back(process);
        }
        if (groups.size() < 2) return;
        std::ranges::stable_sort(groups, std::greater{},
                                 [](const ValueGroup& group) { return group.processes.size(); });
        disagreements_.push_back({subject, std::move(groups)});
    }
    void compare(const std::string& subject, const ValueOf& value) { compare(subject, value, value); }

    bool differs() const { return !disagreements_.empty(); }

    std::vector<std::string> subjects() const {
        std::vector<std::string> subjects;
        for (const Disagreement& disagreement : disagreements_) {
            if (subjects.size() < max_subjects) subjects.push_back(disagreement.subject);
        }
        return subjects;
    }

    std::string text() const {
        std::vector<std::string> sentences;
        std::vector<std::string> others;
        for (const Disagreement& disagreement : disagreements_) {
            if (sentences.size() < max_subjects) {
                sentences.push_back(sentence(disagreement));
            } else {
                others.push_back(disagreement.subject);
            }
        }
        if (!others.empty()) sentences.push_back(fmt::format("They also differ in {}.", list_of(others)));
        return fmt::format("{}", fmt::join(sentences, " "));
    }

    void report(std::string_view what, std::string_view fix, std::vector<Finding>& findings) const {
        if (!differs()) return;
        const std::string host = outlier_host();
        findings.push_back(
            {.host = host,
             .text = fmt::format("{}the processes {}. {} {}", host.empty() ? "" : host + ": ", what, fix, text()),
             .diagnosis =
                 setup_problem("the processes' software or settings differ", "make them the same on every host")});
    }

private:
    std::string name_holders(const ValueGroup& group) const {
        std::map<std::string_view, std::vector<int>> by_host;
        for (const int process : group.processes) by_host[processes_[process].host].push_back(process);
        std::vector<std::string> names;
        for (const auto& [host, processes] : by_host) {
            const bool is_whole_host = processes.size() == process_count_on_.at(host);
            names.push_back(is_whole_host
                                ? std::string(host)
                                : fmt::format("{} ({} {})", host, processes.size() == 1 ? "process" : "processes",
                                              shortened(fold_ranges(processes))));
        }
        return list_of(names, max_hosts);
    }

    std::string sentence(const Disagreement& disagreement) const {
        std::vector<std::string> parts;
        for (const ValueGroup& group : disagreement.groups) {
            if (parts.size() == max_values) {
                parts.push_back(count_of(disagreement.groups.size() - max_values, "more value") + " elsewhere");
                break;
            }
            parts.push_back(
                fmt::format("{} on {}", group.value.empty() ? "unset" : shortened(group.value), name_holders(group)));
        }
        return fmt::format("{} is {}.", disagreement.subject, fmt::join(parts, "; "));
    }

    /// The only host whose values differ from those of the majority; empty if there is no such host.
    std::string outlier_host() const {
        std::set<std::string> hosts;
        for (const Disagreement& disagreement : disagreements_) {
            const bool has_majority = 2 * disagreement.groups.front().processes.size() > processes_.size();
            for (std::size_t group = has_majority ? 1 : 0; group < disagreement.groups.size(); ++group) {
                for (const int process : disagreement.groups[group].processes) hosts.insert(processes_[process].host);
            }
        }
        return hosts.size() == 1 ? *hosts.begin() : "";
    }

    const std::vector<ProcessInfo>& processes_;
    std::map<std::string_view, std::size_t> process_count_on_;
    std::vector<Disagreement> disagreements_;
};

std::set<std::string> names_in(const std::vector<ProcessInfo>& processes, Environment ProcessInfo::*member) {
    std::set<std::string> names;
    for (const ProcessInfo& info : processes) {
        for (const auto& [name, value] : info.*member) names.insert(name);
    }
    return names;
}

void compare_programs(const std::vector<ProcessInfo>& processes, Agreement& agreement) {
    Comparison programs(processes);
    programs.compare("The test", &ProcessInfo::test);
    programs.compare("Rollcall's version", &ProcessInfo::version);
    programs.report("run different programs", "Start the same build of one test everywhere.", agreement.findings);
}

void compare_options(const std::vector<ProcessInfo>& processes, BackendKind backend, Agreement& agreement) {
    Comparison options(processes);
    for (const std::string& flag : names_in(processes, &ProcessInfo::call_options)) {
        options.compare(flag, [&](const ProcessInfo& info) {
            const std::string value = value_of(info.call_options, flag);
            const bool is_automatic = flag == "--backend" && value == name_of(BackendKind::automatic);
            return is_automatic ? std::string(name_of(backend)) : value;
        });
    }
    options.report("have different options", "Give every process the same flags.", agreement.findings);
}

void compare_libraries(const std::vector<ProcessInfo>& processes, Agreement& agreement) {
    const auto version = [](const ProcessInfo& info) { return value_of(info.settings, "nccl_version"); };
    // A process that could not load NCCL gets a separate finding.
    if (std::ranges::any_of(processes, [&](const ProcessInfo& info) { return version(info).empty(); })) return;
    Comparison libraries(processes);
    libraries.compare("NCCL", version, [&](const ProcessInfo& info) {
        return fmt::format("{} ({})", version(info), value_of(info.settings, "nccl_path"));
    });
    libraries.report("load different versions of NCCL",
                     "Install one version everywhere, or forward its path with mpirun -x LD_LIBRARY_PATH.",
                     agreement.findings);
}

void compare_settings(const std::vector<ProcessInfo>& processes, Agreement& agreement) {
    Comparison fatal(processes);
    Comparison notable(processes);
    for (const std::string& name : names_in(processes, &ProcessInfo::settings)) {
        const auto value = [&](const ProcessInfo& info) { return value_of(info.settings, name); };
        const auto in_any_case = [&](const ProcessInfo& info) { return to_lower(value(info)); };
        const Difference difference = difference_in(name);
        if (difference == Difference::fatal) fatal.compare(name, in_any_case, value);
        if (difference == Difference::notable) notable.compare(name, value);
    }
    fatal.report(
        "differ in NCCL settings that must match",
        fmt::format(
            "Set the same values everywhere, for example with mpirun -x {}, and check /etc/nccl.conf and ~/.nccl.conf.",
            fmt::join(fatal.subjects(), " -x ")),
        agreement.findings);
    if (notable.differs()) {
        agreement.notes.push_back(fmt::format(
            "the processes differ in NCCL settings. If that is not intended, forward the settings with mpirun -x. {}",
            notable.text()));
    }
}

void compare_tuning(const std::vector<ProcessInfo>& processes, Agreement& agreement) {
    Comparison files(processes);
    files.compare("Its digest", [](const ProcessInfo& info) { return value_of(info.settings, tuning_digest_key); });
    const std::vector<Finding> problems = tuning_findings(processes, tuning_problem_key);
    if (problems.empty()) {
        files.report("differ in their tuning file, so their calls could hang",
                     "Give every host the same file, and forward NCCL_TUNER_PLUGIN and ROLLCALL_TUNING_FILE.",
                     agreement.findings);
    }
    // Where no process uses a file, nothing can hang. The preflight then fails it among its other checks.
    for (const Finding& problem : problems) {
        if (files.differs()) {
            agreement.findings.push_back(problem);
        } else if (processes.front().test != preflight_diagnostic.name) {
            agreement.notes.push_back(problem.text);
        }
    }
    for (const Finding& note : tuning_findings(processes, tuning_note_key)) agreement.notes.push_back(note.text);
}

}  // namespace

Agreement check_agreement(const std::vector<ProcessInfo>& processes, BackendKind backend) {
    Agreement agreement;
    compare_programs(processes, agreement);
    // The options of different programs cannot be compared.
    if (agreement.findings.empty()) compare_options(processes, backend, agreement);
    if (backend == BackendKind::nccl) {
        compare_libraries(processes, agreement);
        compare_settings(processes, agreement);
        compare_tuning(processes, agreement);
    }
    return agreement;
}

}  // namespace rollcall
