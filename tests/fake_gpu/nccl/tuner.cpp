#include "nccl/tuner.hpp"

#include "nccl/errors.hpp"
#include "nccl/names.hpp"
#include "nccl/plugin_api.hpp"

namespace fake_gpu {
namespace {

void require_tuner_success(int result) {
    if (result != 0) throw NcclFailure(static_cast<ncclResult_t>(result), "the tuner failed", Cause::environment);
}

}  // namespace

Tuner::Tuner(const CommunicatorFacts& facts, const Links& links) : library_(PluginKind::tuner, facts.device) {
    int result = 0;
    if (library_.version() >= 5) {
        plugin::NvlinkDomains domains{facts.nodes, links.smallest_node(), links.largest_node()};
        double constants[256] = {};  // more than any version has; the stand-in's estimates do not use them
        result = library_.as<plugin::TunerV5>().init(&context_, facts.id, facts.ranks, facts.nodes, log_for_plugin,
                                                     &domains, constants);
    } else if (is_loaded()) {
        result = library_.as<plugin::TunerV4>().init(facts.ranks, facts.nodes, log_for_plugin, &context_);
    }
    require_tuner_success(result);
}

Tuner::~Tuner() {
    if (is_loaded()) library_.as<plugin::TunerV4>().finalize(context_);  // at the same place in every version
}

int Tuner::ask(const Question& question, CostTable& table) const {
    if (library_.version() == 2) return ask_version_2(question, table);
    const auto [kind, bytes, pipelined, is_registered] = question;
    auto** const costs = reinterpret_cast<float**>(table.cells);
    const int algorithms = nccl_version() >= 22300 ? algorithm_count : algorithm_count - 1;
    int channels = 0;
    if (library_.version() == 3) {
        require_tuner_success(library_.as<plugin::TunerV3>().choose(context_, nccl_function(kind), bytes, pipelined,
                                                                    costs, algorithms, protocol_count, &channels));
    } else if (is_loaded()) {
        require_tuner_success(library_.as<plugin::TunerV4>().choose(context_, nccl_function(kind), bytes, pipelined,
                                                                    costs, algorithms, protocol_count,
                                                                    is_registered ? 1 : 0, &channels));
    }
    return channels;
}

int Tuner::ask_version_2(const Question& question, CostTable& table) const {
    const bool has_nvls = table.at(Algorithm::nvls, Protocol::simple) != CostTable::ruled_out ||
                          table.at(Algorithm::nvls_tree, Protocol::simple) != CostTable::ruled_out;
    int algorithm = -1;
    int protocol = -1;
    int channels = 0;
    require_tuner_success(library_.as<plugin::TunerV2>().choose(context_, nccl_function(question.kind), question.bytes,
                                                                0, has_nvls ? 1 : 0, question.pipelined, &algorithm,
                                                                &protocol, &channels));
    if (algorithm < 0 || algorithm >= algorithm_count || protocol < 0 || protocol >= protocol_count) return channels;
    // NCCL 2.21 runs the answer even if it had ruled that out.
    float& cell = table.cells[algorithm][protocol];
    if (cell != CostTable::ruled_out || nccl_version() < 22200) cell = 0;
    return channels;
}

void Tuner::ask_for_chunk_size(const Question& question, const Choice& choice) const {
    if (library_.version() < 6 || library_.as<plugin::TunerV6>().chunk_size == nullptr) return;
    std::size_t chunk_bytes = 512 << 10;
    require_tuner_success(library_.as<plugin::TunerV6>().chunk_size(
        context_, nccl_function(question.kind), question.bytes / choice.channels, static_cast<int>(choice.algorithm),
        static_cast<int>(choice.protocol), 1, &chunk_bytes));
}

}  // namespace fake_gpu
