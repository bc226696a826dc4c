#include "login/launch/joining.hpp"

#include <fmt/format.h>

#include <csignal>

#include "core/errors.hpp"
#include "core/text.hpp"
#include "core/verdict.hpp"
#include "ranks/rendezvous.hpp"

namespace rollcall {
namespace {

int ranks_on_each_node(const JoinRequest& request, const Environment& environment) {
    const int chosen = static_cast<int>(request.gpus.size());
    if (request.ranks_per_node && chosen > 0 && chosen != *request.ranks_per_node) {
        throw UsageError(
            fmt::format("--gpus names {}, but --ranks_per_node is {}. Each rank uses one GPU, so make them agree.",
                        count_of(chosen, "GPU"), *request.ranks_per_node));
    }
    if (request.ranks_per_node) return *request.ranks_per_node;
    if (chosen > 0) return chosen;
    if (const std::string text = value_of(environment, "GPUS_PER_NODE"); !text.empty()) {
        return checked_count("GPUS_PER_NODE", trim(text), max_slots);
    }
    throw UsageError("--ranks_per_node is missing. Give the number of GPUs to test on each node.");
}

std::string range_flag(const NodeRange& range) {
    return fmt::format("--node-range {}:{}", range.begin, range.end ? std::to_string(*range.end) : "");
}

/// `--nranks` may count the ranks of all nodes, or of the range. Where both fit, they mean the same.
std::size_t end_of_range(const JoinRequest& request, int ranks_per_node) {
    if (!request.ranks) throw UsageError("--nranks is missing. Give the number of GPUs on all nodes together.");
    if (*request.ranks % ranks_per_node != 0) {
        throw UsageError(
            fmt::format("--nranks {} is not a multiple of the {} on each node. Correct it or --ranks_per_node.",
                        *request.ranks, count_of(ranks_per_node, "rank")));
    }
    const std::size_t nodes = *request.ranks / ranks_per_node;
    const std::size_t begin = request.range.begin;
    const std::size_t end = request.range.end.value_or(nodes);
    if (begin < end && (end <= nodes || end - begin == nodes)) return end;
    throw UsageError(fmt::format("{} goes past the {} that --nranks {} gives with {} on each. Correct one of them.",
                                 range_flag(request.range), count_of(nodes, "node"), *request.ranks, ranks_per_node));
}

std::string rendezvous_address(const JoinRequest& request, const Environment& environment, int nodes) {
    std::string address =
        request.rendezvous.empty() ? value_of(environment, "ROLLCALL_RENDEZVOUS") : request.rendezvous;
    if (!address.empty()) parse_rendezvous(address);
    if (nodes == 1) return "";
    if (!address.empty()) return address;
    throw UsageError(
        fmt::format("{} nodes need a rendezvous address. Give --rendezvous HOST:PORT or ROLLCALL_RENDEZVOUS, where "
                    "HOST is node {}.",
                    nodes, request.range.begin));
}

}  // namespace

JoinedNode place_node(const JoinRequest& request, const Environment& environment) {
    JoinedNode place{.ranks_per_node = ranks_on_each_node(request, environment), .gpus = request.gpus};
    const std::size_t begin = request.range.begin;
    const std::size_t end = end_of_range(request, place.ranks_per_node);
    place.nodes = static_cast<int>(end - begin);
    place.rendezvous = rendezvous_address(request, environment, place.nodes);

    if (!request.node && (end > 1 || *request.ranks > place.ranks_per_node)) {
        throw UsageError("--node_id is missing. Give each node its own number, counted from 0.");
    }
    const std::size_t node = request.node ? *request.node : begin;
    if (node >= end && !request.range.end) {
        throw UsageError(
            fmt::format("--node_id is {}, but --nranks {} gives only {}, numbered from 0. Correct one of them.", node,
                        *request.ranks, count_of(end, "node")));
    }
    if (node < begin || node >= end) {
        place.skip_reason = fmt::format("node {} is outside {}.", node, range_flag(request.range));
    } else {
        place.node = static_cast<int>(node - begin);
    }
    return place;
}

AgentConfig joined_agent_config(const JoinedNode& node, const KnownTest& test, Argv command, Forwarding variables) {
    // A test that refuses its flags connects by MASTER_ADDR and MASTER_PORT instead, so that the error is printed once.
    const Rendezvous point = parse_rendezvous(node.rendezvous);
    // Processes also identify their job by this variable, and each node may have inherited a different value.
    variables.unset.emplace_back("TORCHELASTIC_RUN_ID");
    AgentConfig config{.variables = std::move(variables),
                       .launch_variables = {{"WORLD_SIZE", std::to_string(node.ranks())},
                                            {"ROLLCALL_LAUNCHER", "env"},
                                            {"ROLLCALL_RENDEZVOUS", node.rendezvous},
                                            {"MASTER_ADDR", point.host},
                                            {"MASTER_PORT", std::to_string(point.ports.front())}},
                       .gpus = node.gpus,
                       .processes = node.ranks_per_node,
                       .first_process = node.node * node.ranks_per_node};
    // A process that is alone on its host would take every GPU that it sees, and a diagnostic may have no -g.
    if (node.ranks_per_node == 1 && test.is_collective) command.insert(command.begin() + 1, "--ngpus=1");
    if (node.ranks_per_node == 1 && !test.is_collective && config.gpus.empty()) config.gpus = {0};
    command.insert(command.begin() + 1, fmt::format("--expect-ranks={}", node.ranks()));
    config.command = std::move(command);
    return config;
}

Argv models_in_use(const JoinedNode& node, const Argv& shown) {
    Argv models;
    for (int rank = 0; rank < node.ranks_per_node; ++rank) {
        const int gpu = node.gpus.empty() ? rank : node.gpus[rank];
        models.push_back(gpu < std::ssize(shown) ? shown[gpu] : "");
    }
    return models;
}

int joined_exit_code(int first_code) {
    const int signal = first_code - 128;
    if (first_code <= exit_code(Verdict::corrupt) || signal == SIGINT || signal == SIGTERM || signal == SIGHUP)
        return first_code;
    // The other nodes report HUNG for a process that was killed.
    return exit_code(signal > 0 ? Verdict::hung : Verdict::error);
}

}  // namespace rollcall
