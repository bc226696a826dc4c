#pragma once

#include <map>
#include <optional>

#include "judge/faults.hpp"
#include "login/check/host_kinds.hpp"

// Which hosts a check sets aside, which stage runs next, and what it concludes of each host. Nothing here contacts a
// host or reads a clock.

namespace rollcall::check {

/// One launch: a stage, on those hosts of one kind that have not been set aside.
struct Turn {
    std::size_t kind = 0;
    std::size_t stage = 0;
    std::vector<HostSpec> hosts;
    bool is_repeat = false;
    /// Above 0 if the last of `hosts` is a partner of another kind. This many GPUs of each host then take part.
    std::size_t gpus_with_partner = 0;
    /// Those of `hosts` that were set aside without proof. The turn is then a search that can only add faults.
    std::vector<std::string> suspects;
};

/// Why a host that is not faulty is not cleared either.
struct Doubt {
    Verdict kind = Verdict::incomplete;
    std::string reason;  ///< a few words
    std::string text;    ///< in full, with what to do
};

struct TurnResult {
    std::vector<std::string> faulty;
    std::vector<std::string> untested;  ///< the other hosts that it set aside
    bool is_open = false;               ///< the stage was cut, or may be repeated
};

class Triage {
public:
    /// `tests` names the stages. The hosts that failed the survey are set aside at once.
    Triage(const Cluster& cluster, const Survey& survey, std::vector<HostKind> kinds, std::vector<std::string> tests);

    /// Empty when no stage is left for any host.
    std::optional<Turn> next() const;
    TurnResult take(const Turn& turn, const JobOutcome& outcome);

    /// Gives the reason why the stages that are left do not run: `cause` is `the time limit` or `signal 15`.
    void stop(const std::string& cause, const std::string& advice);

    /// One for each host of the cluster, in its order.
    std::vector<HostResult> host_results() const;
    /// The gravest first. Their hosts are named as in the cluster.
    const std::vector<Fault>& faults() const { return faults_; }
    /// What keeps hosts from being cleared, and any graver finding than that and the faults.
    std::vector<Finding> open_findings() const;

private:
    struct Host {
        HostSpec spec;
        std::string hostname;
        bool is_faulty = false;
        std::optional<Doubt> doubt;
        bool awaits_search = false;  ///< it hung, and was set aside before the fabric search could examine it

        bool is_set_aside() const { return is_faulty || doubt; }
    };
    struct StageState {
        bool is_due = true;
        bool has_run = false;
        bool was_cut = false;
        std::optional<Doubt> unexplained;    ///< its run cleared nobody, and proved no host to be the cause
        std::map<std::string, Doubt> named;  ///< the hosts that the findings of such a run name
    };

    std::vector<HostSpec> hosts_left(std::size_t kind) const;
    std::optional<Turn> search_of_suspects() const;
    void keep_gravest(const RunRecord& record, const std::string& test, bool is_open);
    void add_partner(Turn& turn) const;
    Host* find(const std::string& name);
    std::vector<HostSpec> keep_results(const Turn& turn, const RunRecord& record);
    Verdict set_aside_named_hosts(const Turn& turn, const JobOutcome& outcome, TurnResult& result);
    Verdict set_aside_suspects(std::size_t kind, TurnResult& result);
    void reopen_stages(std::size_t kind, Verdict found);
    void set_aside(Host& host, const Doubt& doubt, TurnResult& result);
    const Finding* gravest_unexplained(const RunRecord& record);
    std::map<std::string, Doubt> doubts_of_named_hosts(const RunRecord& record, const std::string& test);
    std::vector<Doubt> doubts_about(std::size_t kind) const;
    std::map<std::string, std::vector<Doubt>> doubts_by_host() const;

    std::vector<HostKind> kinds_;
    std::vector<std::string> tests_;
    std::vector<Host> hosts_;
    std::map<std::string, std::size_t> index_of_;   ///< by the cluster's name, and by the host's own
    std::vector<std::vector<StageState>> stages_;   ///< for each kind
    std::vector<std::vector<HostResult>> results_;  ///< of each run
    std::vector<Fault> faults_;
    Finding gravest_{.kind = Verdict::pass};  ///< of all runs that count
    std::string stop_cause_;
    std::string stop_advice_;
};

}  // namespace rollcall::check
