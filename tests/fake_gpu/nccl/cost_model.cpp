#include "nccl/cost_model.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "common/fault_text.hpp"

namespace fake_gpu {
namespace {

struct ProtocolCost {
    double start_us;
    double step_us;
    double share_of_bandwidth;
};

constexpr ProtocolCost protocol_costs[] = {{5, 0.6, 0.4}, {8, 1.2, 0.88}, {14, 2, 1}};

}  // namespace

bool has_cost_model() {
    return number_setting("FAKE_NCCL_MODEL", 0) != 0 || setting("FAKE_NCCL_GAIN") ||
           number_setting("FAKE_NCCL_NOISE_PERCENT", 0) != 0 || number_setting("FAKE_NCCL_DRIFT_PERCENT", 0) != 0;
}

std::size_t tuned_bytes(const Signature& call, int ranks) {
    return call.chunk_bytes() * (call.kind == Kind::allgather || call.kind == Kind::reducescatter ? ranks : 1);
}

CostModel::CostModel(const Links& links)
    : links_(links),
      is_on_(has_cost_model()),
      noise_percent_(static_cast<double>(number_setting("FAKE_NCCL_NOISE_PERCENT", 0))),
      drift_percent_(static_cast<double>(number_setting("FAKE_NCCL_DRIFT_PERCENT", 0))),
      random_(number_setting("FAKE_NCCL_SEED", 0)) {
    for (FaultText& text : FaultText::all_of("FAKE_NCCL_GAIN")) {
        gains_.push_back({text.kind<Algorithm>(algorithm_names), text.choice<Protocol>("proto", protocol_names),
                          text.number("channels", 1), text.choice<Kind>("call", kind_names),
                          text.number("from").value_or(0), text.number("to").value_or(UINT64_MAX),
                          static_cast<double>(text.number("percent").value_or(15))});
        text.refuse_other_keys();
    }
}

double CostModel::estimate_us(const Signature& call, Algorithm algorithm, Protocol protocol) const {
    if (algorithm == Algorithm::nvls || algorithm == Algorithm::nvls_tree) {
        double least_us = HUGE_VAL;
        double ring_us = HUGE_VAL;
        for (const Protocol each : {Protocol::ll, Protocol::ll128, Protocol::simple}) {
            if (each != Protocol::ll128) ring_us = std::min(ring_us, estimate_us(call, Algorithm::ring, each));
            least_us = std::min(
                {least_us, estimate_us(call, Algorithm::ring, each), estimate_us(call, Algorithm::tree, each)});
        }
        const bool wins =
            links_.least(&Endpoint::nvls) == Nvls::on && call.kind == Kind::allreduce && call.count >= least_nvls_count;
        return wins ? 0.9 * least_us : 1.2 * ring_us;
    }
    const double ranks = links_.ranks();
    const bool is_ring = algorithm == Algorithm::ring;
    const double ring_steps = (ranks - 1) * (call.kind == Kind::allreduce ? 2 : 1);
    const double steps = is_ring ? ring_steps : std::ceil(std::log2(ranks));
    double transfer_ns = links_.collective_ns(call);
    if (transfer_ns == 0) transfer_ns = static_cast<double>(tuned_bytes(call, links_.ranks())) / model_gb_per_s;
    const ProtocolCost& cost = protocol_costs[static_cast<int>(protocol)];
    return cost.start_us + steps * cost.step_us + transfer_ns / 1000 / cost.share_of_bandwidth / (is_ring ? 1 : 0.8);
}

double CostModel::true_us(const Signature& call, int own_channels, double default_us) const {
    const Choice& choice = call.choice;
    const double doublings = std::log2(static_cast<double>(choice.channels) / own_channels);
    const double for_channels = 1 + (doublings < 0 ? -0.25 : 0.03) * doublings;
    const std::size_t bytes = tuned_bytes(call, links_.ranks());
    for (const Gain& gain : gains_) {
        if (gain.algorithm == choice.algorithm && gain.protocol.value_or(choice.protocol) == choice.protocol &&
            (!gain.channels || std::cmp_equal(*gain.channels, choice.channels)) &&
            gain.kind.value_or(call.kind) == call.kind && gain.from_bytes <= bytes && bytes <= gain.to_bytes)
            return default_us / (1 + gain.percent / 100) * (gain.channels ? 1 : for_channels);
    }
    return estimate_us(call, choice.algorithm, choice.protocol) * for_channels;
}

Duration CostModel::next_duration(std::span<const Call> calls) {
    if (!is_on_) return links_.duration_of(calls);
    const Duration exact = calls.front().signature.choice.is_made()
                               ? Duration(calls.front().modelled_us)
                               : Duration(protocol_costs[0].start_us) + links_.duration_of(calls);
    const double noise = std::max(0.1, 1 + noise_percent_ / 100 * std::normal_distribution<>()(random_));
    return exact * noise * (1 + drift_percent_ / 100 * static_cast<double>(steps_++) / 1000);
}

}  // namespace fake_gpu
