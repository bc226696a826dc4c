#include "runner/transport_monitor.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "control/exchange.hpp"
#include "core/text.hpp"

namespace rollcall {
namespace {

std::vector<Rank> ranks_of_process(std::vector<Rank> ranks, int process) {
    std::erase_if(ranks, [&](const Rank& rank) { return rank.process != process; });
    return ranks;
}

}  // namespace

/// The changes that one review makes to the record. They are broadcast, because every process keeps a copy of the
/// record.
struct TransportMonitor::Update {
    std::vector<Fact> facts;  ///< empty if they have not changed
    std::string note;
    std::vector<Finding> untested;  ///< the run continues after these
    std::vector<Finding> unmet;     ///< from `--require-transport`; these end the run

    static void fields(auto& self, auto&& visit) {
        visit("facts", self.facts);
        visit("note", self.note);
        visit("untested", self.untested);
        visit("unmet", self.unmet);
    }
};

TransportMonitor::TransportMonitor(ControlPlane& control, Progress& progress, const Invocation& invocation,
                                   Recorder& recorder, const std::vector<Rank>& ranks)
    : control_(control),
      progress_(progress),
      options_(invocation.options),
      recorder_(recorder),
      own_ranks_(ranks_of_process(ranks, control.process())),
      log_(invocation.environment, own_ranks_.front().host, recorder.output()) {
    // NCCL's count of nodes cannot be used, because processes that share a GPU appear to NCCL as separate hosts.
    for (const Rank& rank : ranks) {
        if (rank.host != own_ranks_.front().host) groups_across_hosts_.insert(rank.group);
    }
}

bool TransportMonitor::review(Stage stage) {
    progress_.enter("reading NCCL's log");
    const std::vector<RankTransport> own = own_transport(stage);
    const bool has_changed = std::exchange(sent_, own) != own;
    auto changes = gather(control_, has_changed ? own : std::vector<RankTransport>{});

    Update update;
    if (control_.is_process_0()) {
        by_process_.resize(changes.size());
        std::vector<RankTransport> all;
        for (std::size_t process = 0; process < changes.size(); ++process) {
            if (!changes[process].empty()) by_process_[process] = std::move(changes[process]);
            std::ranges::copy(by_process_[process], std::back_inserter(all));
        }
        if (auto facts = transport_facts(all); facts != facts_) update.facts = facts_ = std::move(facts);
        judge_sockets_once(all, update);
        if (stage != Stage::connected) update.unmet = judge_transport(options_.required_transport, all);
        if (stage != Stage::every_point_ran)
            std::erase_if(update.unmet, [](const Finding& finding) { return finding.kind != Verdict::error; });
    }

    update = broadcast(control_, update);
    recorder_.edit([&](RunRecord& record) {
        if (update.facts.empty()) return;
        std::erase_if(record.facts, [](const Fact& fact) { return fact.key.starts_with(transport_fact_prefix); });
        std::ranges::copy(update.facts, std::back_inserter(record.facts));
    });
    recorder_.add({update.note}, update.untested);
    recorder_.add({}, update.unmet);
    return update.unmet.empty();
}

std::vector<NcclRank> TransportMonitor::logged() const { return log_.logged(own_ranks_); }

bool TransportMonitor::rules_out_windows() const {
    const bool are_off = integer_of(log_.settings(), "NCCL_WIN_ENABLE") == 0;
    return std::ranges::any_of(logged(), [&](const NcclRank& rank) {
        return rank.version.starts_with("2.27.") && (are_off || rank.nodes > 1);
    });
}

std::vector<RankTransport> TransportMonitor::own_transport(Stage stage) const {
    std::vector<RankTransport> own;
    own.reserve(own_ranks_.size());
    for (const NcclRank& each : logged()) own.push_back(describe_rank(own_ranks_[own.size()], each, stage));
    return own;
}

RankTransport TransportMonitor::describe_rank(const Rank& rank, const NcclRank& logged, Stage stage) const {
    RankTransport own = log_.transport_of(logged, groups_across_hosts_.contains(rank.group));

    // The kernels for symmetric windows use multicast without logging it.
    const bool would_show_use =
        stage == Stage::every_point_ran && options_.sweep.method.registration != Method::symmetric_windows;
    if (logged.nvls == Nvls::used) own.nvls = "on";
    if (logged.nvls == Nvls::off) own.nvls = "off";
    if (logged.nvls == Nvls::available && would_show_use) own.nvls = "unused";
    return own;
}

void TransportMonitor::judge_sockets_once(const std::vector<RankTransport>& all, Update& update) {
    const std::string warning = has_warned_ ? "" : sockets_warning(all);
    if (warning.empty()) return;
    has_warned_ = true;
    // Warn now, because the verdict may be hours away.
    recorder_.warn(warning);

    // A requirement that is not met has a finding of its own.
    if (options_.required_transport.rdma || options_.required_transport.gdr) return;
    // Ranks that share GPUs test correctness only.
    if (!options_.assignment.share_gpus) update.untested = judge_untested_fabric(all);
    if (update.untested.empty()) update.note = warning;
}

}  // namespace rollcall
