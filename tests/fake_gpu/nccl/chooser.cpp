#include "nccl/chooser.hpp"

#include <algorithm>
#include <cfloat>
#include <tuple>

#include "common/settings.hpp"
#include "nccl/debug_log.hpp"
#include "nccl/errors.hpp"

namespace fake_gpu {
namespace {

std::size_t least_channel_traffic() { return nccl_version() >= 22900 ? 32 << 10 : 16 << 10; }

std::size_t divide_up(std::size_t number, std::size_t by) { return (number + by - 1) / by; }

void for_each_cell(const auto& visit) {
    for (int algorithm = 0; algorithm < algorithm_count; ++algorithm) {
        for (int protocol = 0; protocol < protocol_count; ++protocol)
            visit(static_cast<Algorithm>(algorithm), static_cast<Protocol>(protocol));
    }
}

std::size_t traffic_of(const Signature& call, int ranks) {
    return tuned_bytes(call, ranks) * (call.kind == Kind::allreduce ? 2 : 1) *
           (call.choice.protocol == Protocol::ll ? 4 : 1);
}

/// NCCL deals a call out in cells of the least traffic, so a small call uses fewer channels than it was given.
int channels_used(std::size_t traffic, std::size_t traffic_per_channel) {
    return static_cast<int>(divide_up(divide_up(traffic, least_channel_traffic()),
                                      divide_up(traffic_per_channel, least_channel_traffic())));
}

}  // namespace

bool has_algorithm(const Signature& call, int ranks) {
    return nccl_function(call.kind) < tuned_function_count && call.count > 0 && ranks > 1;
}

Chooser::Chooser(const CommunicatorFacts& facts, const Links& links, const CostModel& model)
    : facts_(facts),
      model_(model),
      channels_(links.least(&Endpoint::channels)),
      tuner_(facts, links),
      enabled_(links, facts.device) {}

void Chooser::choose(std::span<QueuedCall> group) const {
    std::vector<Call*> calls;
    for (QueuedCall& queued : group) {
        if (has_algorithm(queued.call.signature, facts_.ranks) && !queued.call.origin.is_symmetric)
            calls.push_back(&queued.call);
    }
    const auto family = [](const Call* call) {
        return std::tuple(call->signature.kind, call->signature.op, call->signature.type);
    };
    std::ranges::stable_sort(calls, {},
                             [&](const Call* call) { return std::pair(family(call), call->signature.count); });
    // Calls of one family whose sizes are within a factor of 4 get one choice, for the sum of their sizes.
    for (auto first = calls.begin(); first != calls.end();) {
        const auto end = std::find_if(first, calls.end(), [&](const Call* call) {
            return family(call) != family(*first) || call->signature.count >= 4 * (*first)->signature.count;
        });
        choose_together({first, end}, static_cast<int>(divide_up(calls.size(), channels_)));
        first = end;
    }
    share_channels(calls);
}

void Chooser::choose_together(Calls calls, int pipelined) const {
    Signature sum = calls.front()->signature;
    for (const Call* call : calls.subspan(1)) sum.count += call->signature.count;
    CostTable table{};
    for_each_cell([&](Algorithm algorithm, Protocol protocol) {
        table.at(algorithm, protocol) = enabled_.allows(sum, algorithm, protocol)
                                            ? static_cast<float>(model_.estimate_us(sum, algorithm, protocol))
                                            : CostTable::ruled_out;
    });
    const Origin& origin = calls.front()->origin;
    const Tuner::Question question{
        sum.kind, tuned_bytes(sum, facts_.ranks), pipelined,
        origin.is_registered || (origin.is_captured && setting("NCCL_GRAPH_REGISTER") != "0")};
    const int asked_channels = tuner_.ask(question, table);
    require(asked_channels >= 0, ncclInternalError, "the tuner asks for {} channels", asked_channels);
    sum.choice = cheapest(sum, table);
    sum.choice.channels = asked_channels != 0 ? asked_channels : own_channels(sum);
    tuner_.ask_for_chunk_size(question, sum.choice);
    for (Call* call : calls) {
        call->signature.choice = sum.choice;
        call->most_channels = sum.choice.channels;
    }
    if (facts_.rank != 0 || nccl_version() >= 22400) return;
    log_info("TUNING", facts_.device,
             fmt::format("{}{} Bytes -> Algo {} proto {} time {:f}",
                         nccl_version() >= 22300 ? fmt::format("{}: ", nccl_name(sum.kind)) : "", question.bytes,
                         static_cast<int>(sum.choice.algorithm), static_cast<int>(sum.choice.protocol),
                         table.at(sum.choice.algorithm, sum.choice.protocol)));
}

Choice Chooser::cheapest(const Signature& call, CostTable& table) const {
    std::optional<Choice> best;
    float least = FLT_MAX;
    const auto consider = [&](Algorithm algorithm, Protocol protocol, float cost) {
        if (cost < 0 || cost >= least) return;
        least = cost;
        best = Choice{algorithm, protocol};
    };
    for_each_cell(
        [&](Algorithm algorithm, Protocol protocol) { consider(algorithm, protocol, table.at(algorithm, protocol)); });
    if (!best && nccl_version() < 22400) {  // these fall back on Ring
        for (const Protocol protocol : {Protocol::ll, Protocol::ll128, Protocol::simple}) {
            if (enabled_.allows_protocol(call, protocol))
                consider(Algorithm::ring, protocol,
                         static_cast<float>(model_.estimate_us(call, Algorithm::ring, protocol)));
        }
    }
    if (best) return *best;

    std::string settings;
    for (const char* variable : {"NCCL_ALGO", "NCCL_PROTO"}) {
        if (const auto value = setting(variable)) settings += fmt::format(" {} was set to {}.", variable, *value);
    }
    throw NcclFailure(settings.empty() || nccl_version() < 22400 ? ncclInternalError : ncclInvalidUsage,
                      fmt::format("{} algorithm/protocol available for function {} with datatype {}.{}",
                                  nccl_version() >= 23000 ? "No" : "Error : no", nccl_name(call.kind),
                                  nccl_name(type_in_nccl(call)), settings),
                      Cause::environment);
}

int Chooser::own_channels(const Signature& call) const {
    if (call.choice.algorithm == Algorithm::nvls || call.choice.algorithm == Algorithm::nvls_tree) return channels_;
    // NCCL's threads for each protocol, times their thresholds.
    constexpr std::size_t least_bytes[] = {512UL * 8, 640UL * 8, 512UL * 64};
    const bool is_ring_ll = call.choice.algorithm == Algorithm::ring && call.choice.protocol == Protocol::ll;
    const std::size_t each = least_bytes[static_cast<int>(call.choice.protocol)] * (is_ring_ll ? facts_.ranks : 1);
    return static_cast<int>(std::clamp<std::size_t>(tuned_bytes(call, facts_.ranks) / each, 1, channels_));
}

void Chooser::share_channels(Calls calls) const {
    std::size_t traffic = 0;
    std::size_t channels = 0;
    for (const Call* call : calls) {
        traffic += std::max(least_channel_traffic(), traffic_of(call->signature, facts_.ranks));
        channels = std::min<std::size_t>(channels + call->most_channels, channels_);
    }
    int first_channel = 0;
    for (Call* call : calls) {
        int& used = call->signature.choice.channels;
        used = channels_used(traffic_of(call->signature, facts_.ranks),
                             divide_up(traffic, std::max<std::size_t>(channels, 1)));
        if (model_.is_on()) call->modelled_us = true_us(call->signature);
        first_channel = std::min(first_channel, static_cast<int>(channels) - used);
        log(*call, first_channel);
        first_channel += used;
    }
}

double Chooser::true_us(const Signature& call) const {
    double default_us = DBL_MAX;
    for_each_cell([&](Algorithm algorithm, Protocol protocol) {
        if (enabled_.by_default(call, algorithm, protocol))
            default_us = std::min(default_us, model_.estimate_us(call, algorithm, protocol));
    });
    const std::size_t traffic = traffic_of(call, facts_.ranks);
    return model_.true_us(call, channels_used(traffic, divide_up(traffic, own_channels(call))), default_us);
}

void Chooser::log(const Call& call, int first_channel) const {
    const Signature& signature = call.signature;
    const auto [algorithm, protocol, channels] = signature.choice;
    trace("ncclChoice rank={} call={} bytes={} algo={} proto={} channels={} tuned={:d} captured={:d}", facts_.rank,
          name_of(signature.kind), tuned_bytes(signature, facts_.ranks), name_of(algorithm), name_of(protocol),
          channels, tuner_.is_loaded(), call.origin.is_captured);
    if (facts_.rank != 0 || nccl_version() < 22400) return;
    // Unlike the tuner's size, this one is of one rank's share of an allgather or a reducescatter.
    log_info("TUNING", facts_.device,
             fmt::format("{}: {} Bytes -> Algo {} proto {} channel{{Lo..Hi}}={{{}..{}}}", nccl_name(signature.kind),
                         signature.chunk_bytes(), nccl_name(algorithm), nccl_name(protocol), first_channel,
                         first_channel + channels - 1));
}

}  // namespace fake_gpu
