#pragma once

#include "control/control_plane.hpp"
#include "control/progress.hpp"
#include "runner/recorder.hpp"
#include "transport/transport_log.hpp"

namespace rollcall {

/// Keeps the record's transport facts up with NCCL's log, and judges them: against `--require-transport`, and for a
/// fallback to sockets. Every process takes the same steps.
class TransportMonitor {
public:
    /// NCCL connects at first use, so what its log lacks means little until every point has run.
    enum class Stage { connected, some_points_ran, every_point_ran };

    /// Before NCCL is first called.
    TransportMonitor(ControlPlane& control, Progress& progress, const Invocation& invocation, Recorder& recorder,
                     const std::vector<Rank>& ranks);

    /// Whether the user set NCCL_DEBUG to anything that prints.
    bool is_log_asked_for() const { return log_.is_asked_for(); }

    /// Returns false once `--require-transport` is not met.
    bool review(Stage stage);

    /// What the log has shown so far of each of this process's ranks.
    std::vector<NcclRank> logged() const;
    /// Whether NCCL is one that turns a window into an ordinary registration without a sign, and must have done so.
    bool rules_out_windows() const;

private:
    struct Update;

    std::vector<RankTransport> own_transport(Stage stage) const;
    RankTransport describe_rank(const Rank& rank, const NcclRank& logged, Stage stage) const;
    /// In the lead.
    void judge_sockets_once(const std::vector<RankTransport>& all, Update& update);

    ControlPlane& control_;
    Progress& progress_;
    const TestOptions& options_;
    Recorder& recorder_;
    std::vector<Rank> own_ranks_;
    std::set<int> groups_across_hosts_;
    TransportLog log_;
    std::vector<RankTransport> sent_;

    // In the lead only.
    std::vector<std::vector<RankTransport>> by_process_;
    std::vector<Fact> facts_;
    bool has_warned_ = false;
};

}  // namespace rollcall
