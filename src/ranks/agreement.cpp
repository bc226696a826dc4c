#include "ranks/agreement.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <functional>
#include <set>

#include "core/text.hpp"
#include "ranks/nccl_settings.hpp"

namespace rollcall {
namespace {

constexpr std::size_t most_subjects = 4;
constexpr std::size_t most_values = 3;
constexpr std::size_t most_hosts = 3;

using Reading = std::function<std::string(const ProcessInfo&)>;

/// The tasks that have one value.
struct Camp {
    std::string value;
    std::vector<int> processes;
};

/// One thing on which the tasks differ.
struct Split {
    std::string subject;
    std::vector<Camp> camps;  ///< the largest first
};

std::string shortened(const std::string& text) {
    constexpr std::size_t longest = 160;
    return one_line(text.size() > longest ? text.substr(0, longest) + "..." : text);
}

class Comparison {
public:
    explicit Comparison(const std::vector<ProcessInfo>& processes) : tasks_(processes) {
        for (const ProcessInfo& info : processes) ++tasks_on_[info.host];
    }

    /// Tasks are in one camp when `key` reads the same. The camp's value is what `shown` reads in its first.
    void compare(const std::string& subject, const Reading& key, const Reading& shown) {
        std::vector<Camp> camps;
        std::map<std::string, std::size_t> index_of;
        for (int info = 0; info < std::ssize(tasks_); ++info) {
            const auto [entry, is_new] = index_of.try_emplace(key(tasks_[info]), camps.size());
            if (is_new) camps.push_back({shown(tasks_[info]), {}});
            camps[entry->second].processes.push_back(info);
        }
        if (camps.size() < 2) return;
        std::ranges::stable_sort(camps, std::greater{}, [](const Camp& camp) { return camp.processes.size(); });
        splits_.push_back({subject, std::move(camps)});
    }
    void compare(const std::string& subject, const Reading& value) { compare(subject, value, value); }

    bool differs() const { return !splits_.empty(); }

    std::vector<std::string> subjects() const {
        std::vector<std::string> subjects;
        for (const Split& split : splits_) {
            if (subjects.size() < most_subjects) subjects.push_back(split.subject);
        }
        return subjects;
    }

    std::string text() const {
        std::vector<std::string> sentences;
        std::vector<std::string> others;
        for (const Split& split : splits_) {
            if (sentences.size() < most_subjects) {
                sentences.push_back(sentence(split));
            } else {
                others.push_back(split.subject);
            }
        }
        if (!others.empty()) sentences.push_back(fmt::format("They also differ in {}.", list_of(others)));
        return fmt::format("{}", fmt::join(sentences, " "));
    }

    void report(std::string_view what, std::string_view fix, std::vector<Finding>& findings) const {
        if (!differs()) return;
        findings.push_back({Verdict::error, -1, odd_host(), fmt::format("the processes {}: {} {}", what, text(), fix)});
    }

private:
    std::string holders(const Camp& camp) const {
        std::map<std::string_view, std::vector<int>> by_host;
        for (const int info : camp.processes) by_host[tasks_[info].host].push_back(info);
        std::vector<std::string> names;
        for (const auto& [host, processes] : by_host) {
            const bool is_whole_host = processes.size() == tasks_on_.at(host);
            names.push_back(is_whole_host
                                ? std::string(host)
                                : fmt::format("{} ({} {})", host, processes.size() == 1 ? "process" : "processes",
                                              shortened(fold_ranges(processes))));
        }
        return list_of(names, most_hosts);
    }

    std::string sentence(const Split& split) const {
        std::vector<std::string> parts;
        for (const Camp& camp : split.camps) {
            if (parts.size() == most_values) {
                parts.push_back(count_of(split.camps.size() - most_values, "more value") + " elsewhere");
                break;
            }
            parts.push_back(
                fmt::format("{} on {}", camp.value.empty() ? "unset" : shortened(camp.value), holders(camp)));
        }
        return fmt::format("{} is {}.", split.subject, fmt::join(parts, "; "));
    }

    /// The one host that departs from a majority; empty when there is no such host.
    std::string odd_host() const {
        std::set<std::string> hosts;
        for (const Split& split : splits_) {
            const bool has_majority = 2 * split.camps.front().processes.size() > tasks_.size();
            for (std::size_t camp = has_majority ? 1 : 0; camp < split.camps.size(); ++camp) {
                for (const int info : split.camps[camp].processes) hosts.insert(tasks_[info].host);
            }
        }
        return hosts.size() == 1 ? *hosts.begin() : "";
    }

    const std::vector<ProcessInfo>& tasks_;
    std::map<std::string_view, std::size_t> tasks_on_;
    std::vector<Split> splits_;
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
    programs.compare("the test", &ProcessInfo::test);
    programs.compare("Rollcall's version", &ProcessInfo::version);
    programs.report("run different programs", "Start the same build of one test everywhere.", agreement.findings);
}

void compare_options(const std::vector<ProcessInfo>& processes, BackendKind backend, Agreement& agreement) {
    Comparison options(processes);
    for (const std::string& flag : names_in(processes, &ProcessInfo::call_options)) {
        options.compare(flag, [&](const ProcessInfo& info) {
            const std::string value = value_of(info.call_options, flag);
            const bool follows_the_job = flag == "--backend" && value == name_of(BackendKind::automatic);
            return follows_the_job ? std::string(name_of(backend)) : value;
        });
    }
    options.report("have different options", "Give every process the same.", agreement.findings);
}

void compare_libraries(const std::vector<ProcessInfo>& processes, Agreement& agreement) {
    const auto version = [](const ProcessInfo& info) { return value_of(info.settings, "nccl_version"); };
    // A process that could not load it has a finding of its own.
    if (std::ranges::any_of(processes, [&](const ProcessInfo& info) { return version(info).empty(); })) return;
    Comparison libraries(processes);
    libraries.compare("NCCL", version, [&](const ProcessInfo& info) {
        return fmt::format("{} ({})", version(info), value_of(info.settings, "nccl_path"));
    });
    libraries.report("load different libraries",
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
        fmt::format("Set the same everywhere, as with mpirun -x {}, and check /etc/nccl.conf and ~/.nccl.conf.",
                    fmt::join(fatal.subjects(), " -x ")),
        agreement.findings);
    if (notable.differs()) {
        agreement.notes.push_back(fmt::format(
            "the processes differ in NCCL settings: {} If that is not meant, mpirun forwards a setting with -x.",
            notable.text()));
    }
}

}  // namespace

Agreement check_agreement(const std::vector<ProcessInfo>& processes, BackendKind backend) {
    Agreement agreement;
    compare_programs(processes, agreement);
    // Another program's options mean something else.
    if (agreement.findings.empty()) compare_options(processes, backend, agreement);
    if (backend == BackendKind::nccl) {
        compare_libraries(processes, agreement);
        compare_settings(processes, agreement);
    }
    return agreement;
}

}  // namespace rollcall
