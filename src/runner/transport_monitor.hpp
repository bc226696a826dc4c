#pragma once

#include "control/control_plane.hpp"
#include "control/progress.hpp"
#include "runner/recorder.hpp"
#include "transport/transport_log.hpp"

namespace rollcall {

/// Updates the record's transport facts from NCCL's log. It judges them against `--require-transport`, and detects a
/// fallback to sockets. Every process must call the same functions in the same order.
class TransportMonitor {
public:
    /// NCCL connects at first use, so a transport may be missing from its log until every point has run.
    enum class Stage { connected, some_points_ran, every_point_ran };

    /// Create it before NCCL is first called.
    TransportMonitor(ControlPlane& control, Progress& progress, const Invocation& invocation, Recorder& recorder,
                     const std::vector<Rank>& ranks);

    /// Whether the user set NCCL_DEBUG to anything that prints.
    bool is_log_asked_for() const { return log_.is_asked_for(); }

    /// Reads the logs again and updates the record. Returns false once `--require-transport` is not met.
    bool review(Stage stage);

    /// What the log says so far about each of this process's ranks.
    std::vector<NcclRank> logged() const;
    /// Whether symmetric windows cannot have been used. NCCL 2.27 then falls back to local registration without an
    /// error.
    bool rules_out_windows() const;

private:
    struct Update;

    std::vector<RankTransport> own_transport(Stage stage) const;
    RankTransport describe_rank(const Rank& rank, const NcclRank& logged, Stage stage) const;
    /// Called in process 0 only.
    void judge_sockets_once(const std::vector<RankTransport>& all, Update& update);

    ControlPlane& control_;
    Progress& progress_;
    const TestOptions& options_;
    Recorder& recorder_;
    std::vector<Rank> own_ranks_;
    std::set<int> groups_across_hosts_;
    TransportLog log_;
    std::vector<RankTransport> sent_;

    // These are used in process 0 only.
    std::vector<std::vector<RankTransport>> by_process_;
    std::vector<Fact> facts_;
    bool has_warned_ = false;
};

}  // namespace rollcall
