#include "programs/fabric/fabric_hand.hpp"

#include <fmt/format.h>

#include "core/codec.hpp"
#include "programs/fabric/summing_up.hpp"

namespace rollcall {

FabricHand::FabricHand(RunContext& context, bool speaks_for_host) : context_(context) {
    const TestOptions& options = context.options;
    const bool shares_gpu = context.shares_a_gpu(context.own_ranks);
    std::vector<experiments::Terms> ranks;
    ranks.reserve(context.own_ranks.size());
    for (const Rank& rank : context.own_ranks) {
        ranks.push_back({rank, options.measure.warmups, options.measure.iterations, options.measure.seed,
                         options.timeout_s, options.binds, shares_gpu});
    }
    station_ = experiments::make_station(std::move(ranks), [this] { pulse(); });
    if (speaks_for_host) counters_before_ = read_port_counters();
}

std::string FabricHand::carry_out(const std::string& order) {
    auto [kind, duties, news, lost_processes] = decode<FabricOrder>(order);
    if (!duties.empty() && duties[0].peer_info.round > 0)
        phase_ = fmt::format("running round {} of the search", duties[0].peer_info.round);
    pulse();
    FabricAnswer answer{station_->perform(duties)};
    for (RunRecord& part : news) take_note(std::move(part));
    if (!lost_processes.empty()) context_.watchdog.exclude(lost_processes);
    if (kind == FabricOrder::Kind::close) {
        station_->close();
        if (counters_before_) answer.port_changes = changes_between(*counters_before_, read_port_counters());
    }
    is_told_to_leave_ = kind == FabricOrder::Kind::leave;
    answer.has_loose_ends = station_->has_loose_ends();
    return encode(answer);
}

void FabricHand::idle() {
    pulse();
    if (context_.rank_map.backend == BackendKind::mpi) context_.control.poll();
}

// The station has deadlines of its own, so the watchdog need only know that this thread still keeps them.
void FabricHand::pulse() { context_.progress.enter(phase_); }

void FabricHand::take_note(RunRecord news) {
    context_.recorder.edit([&](RunRecord& record) {
        experiments::replace_summing_up(record, summing_up_, news);
        record.run.calls = news.run.calls;
    });
    context_.recorder.add_round(std::exchange(news.experiments, {}));
    summing_up_ = std::move(news);
}

}  // namespace rollcall
