#include "nccl_log/nccl_summary_json.hpp"

namespace rollcall {
namespace {

using SummaryJson = nlohmann::ordered_json;

SummaryJson if_shown(std::string_view text) { return text.empty() ? SummaryJson() : SummaryJson(text); }
SummaryJson if_shown(int number) { return number < 0 ? SummaryJson() : SummaryJson(number); }

SummaryJson communicators_json(const NcclRank& rank) {
    if (!rank.shows_communicators) return nullptr;
    SummaryJson by_ranks = SummaryJson::object();
    for (const auto& [ranks, count] : rank.communicators) by_ranks[std::to_string(ranks)] = count;
    return {
        {"created", rank.communicator_count()}, {"unfinished", rank.unfinished_communicators}, {"by_ranks", by_ranks}};
}

SummaryJson hcas_json(const NcclRank& rank) {
    if (rank.hcas.empty()) return nullptr;
    return rank.hcas.contains("none") ? SummaryJson::array() : SummaryJson(rank.hcas);
}

SummaryJson nccl_rank_json(const NcclRank& rank) {
    return {{"host", rank.host},
            {"rank", if_shown(rank.rank)},
            {"pid", rank.pid},
            {"device", if_shown(rank.device)},
            {"version", if_shown(rank.version)},
            {"network", if_shown(rank.network)},
            {"between_hosts", if_shown(rank.between_hosts())},
            {"why_no_rdma", if_shown(rank.why_no_rdma)},
            {"gdr", if_shown(rank.gdr)},
            {"nvls", if_shown(name_of(rank.nvls))},
            {"plugin", if_shown(rank.plugin)},
            {"hcas", hcas_json(rank)},
            {"communicators", communicators_json(rank)}};
}

SummaryJson nccl_error_json(const NcclError& error) {
    SummaryJson writers = SummaryJson::array();
    for (const NcclWriter& writer : error.writers)
        writers.push_back({{"host", if_shown(writer.host)},
                           {"rank", if_shown(writer.rank)},
                           {"pid", if_shown(writer.pid > 0 ? writer.pid : -1)}});
    const NcclCause cause = error.cause != nullptr ? *error.cause : NcclCause{};
    return {{"kind", if_shown(cause.name)},
            {"text", error.text},
            {"count", error.count},
            {"peer", if_shown(error.peer)},
            {"peer_host", if_shown(error.peer_host)},
            {"likely_cause", if_shown(cause.advice)},
            {"source", if_shown(cause.source)},
            {"follows_another", cause.role == CauseRole::consequence},
            {"ranks", writers}};
}

SummaryJson logged_choice_json(const LoggedChoice& choice) {
    const auto channels = [](int count) { return if_shown(count > 0 ? count : -1); };
    return {{"collective", if_shown(choice.collective)},
            {"min_bytes", choice.min_bytes},
            {"max_bytes", choice.max_bytes},
            {"algo", choice.algo},
            {"proto", if_shown(choice.proto)},
            {"min_channels", channels(choice.min_channels)},
            {"max_channels", channels(choice.max_channels)},
            {"lines", choice.lines}};
}

}  // namespace

nlohmann::ordered_json nccl_json(const NcclLogSummary& summary, const std::vector<Finding>* findings) {
    SummaryJson document{{"ranks", SummaryJson::array()},
                         {"errors", SummaryJson::array()},
                         {"harmless_warnings", SummaryJson::array()},
                         {"unlisted_errors", summary.unlisted_errors},
                         {"versions_without_host", summary.versions_without_host},
                         {"overlong_lines", summary.overlong_lines},
                         {"algorithms", SummaryJson::array()},
                         {"unlisted_algorithm_lines", summary.unlisted_choices}};
    for (const LoggedChoice& each : summary.choices) document["algorithms"].push_back(logged_choice_json(each));
    for (const NcclRank& rank : summary.ranks) document["ranks"].push_back(nccl_rank_json(rank));
    for (const NcclError& error : summary.errors) document["errors"].push_back(nccl_error_json(error));
    for (const NcclError& each : summary.harmless) document["harmless_warnings"].push_back(nccl_error_json(each));
    if (findings != nullptr) {
        document["verdict"] = name_of(verdict_of(*findings));
        SummaryJson& list = document["findings"] = SummaryJson::array();
        for (const auto& [kind, rank, host, text, blamed, parts, diagnosis] : *findings)
            list.push_back(
                {{"kind", name_of(kind)}, {"rank", if_shown(rank)}, {"host", if_shown(host)}, {"text", text}});
    }
    return document;
}

std::string format_nccl_json(const NcclLogSummary& summary, const std::vector<Finding>* findings) {
    return nccl_json(summary, findings).dump(2, ' ', false, SummaryJson::error_handler_t::replace) + '\n';
}

}  // namespace rollcall
