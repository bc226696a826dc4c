#include "programs/fabric/fabric_lead.hpp"

#include "core/codec.hpp"
#include "measure/retiming.hpp"
#include "system/suspension.hpp"

namespace rollcall {

FabricLead::FabricLead(RunContext& context, FabricHand& hand, experiments::Cluster cluster,
                       const FabricOptions& options)
    : context_(context),
      hand_(hand),
      options_(options),
      background_{cluster.ranks, options.search, context.rank_map.excluded.broken_hosts},
      search_(std::move(cluster.fabric), options.search),
      referee_(cluster.ranks, [this](const auto& duties) { return delegate(duties); }),
      dispatcher_(context.watchdog, context.control.processes(), context.options.timeout_s),
      hosts_(hosts_of(context.processes)),
      // Such a host may still be inside a call to its driver.
      can_leave_(context.rank_map.excluded.findings.empty()) {
    for (const Finding& finding : context.rank_map.assignment.findings)
        background_.doubtful_hosts.push_back(finding.host);
    context.watchdog.loop().run([&] { heirs_ = standbys_in(context.watchdog.channel().addresses()); });
    if (heirs_.empty()) heirs_ = {0};
}

void FabricLead::run() {
    publish({}, false);
    const experiments::Sizing sizing = open();
    const bool can_search = sizing.findings.empty();
    for (locate::Round round; can_search && !(round = search_.plan()).experiments.empty();) {
        experiments::RoundResult result = run_round(round, sizing);
        search_.observe(std::move(result.observations));
        publish(std::move(result.rows), false);
    }
    close(can_search);
}

// A round in which the job was suspended is run again, unless it has found a fault, which must not be lost.
experiments::RoundResult FabricLead::run_round(const locate::Round& round, const experiments::Sizing& sizing) {
    const auto is_measured = [](const locate::Observation& seen) { return seen.outcome == locate::Outcome::measured; };
    for (int attempt = 1;; ++attempt) {
        was_resumed();
        experiments::RoundResult result = referee_.run(round, sizing.bytes, sizing.slots);
        calls_ += result.calls;
        if (!was_resumed() || !std::ranges::all_of(result.observations, is_measured)) return result;
        if (attempt == most_timing_attempts) {
            context_.recorder.add({}, {suspended_too_often("a round of the search")});
            return result;
        }
        referee_.repeat_round();
    }
}

experiments::Sizing FabricLead::open() {
    const std::int64_t transfers = std::int64_t{context_.options.measure.warmups} + context_.options.measure.iterations;
    experiments::Sizing sizing =
        experiments::choose_size(options_.bytes, context_.ranks(), referee_.start(), transfers);
    context_.recorder.edit([&](RunRecord& record) { record.run.min_bytes = record.run.max_bytes = sizing.bytes; });
    context_.recorder.add(sizing.notes, sizing.findings);
    context_.recorder.begin();
    return sizing;
}

void FabricLead::close(bool has_searched) {
    const auto answers = dispatch(orders_to(FabricOrder::Kind::close));
    for (std::size_t process = 0; process < answers.size(); ++process) {
        const FabricAnswer answer = answers[process].value_or(FabricAnswer{});
        if (!answer.port_changes.empty())
            background_.port_changes[context_.processes[process].host] = answer.port_changes;
    }
    // A host may be lost even while the last news goes round.
    std::size_t losses = 0;
    do {
        losses = lost_hosts_.size();
        publish({}, has_searched);
    } while (lost_hosts_.size() > losses);
    if (can_leave_) {
        dispatch(orders_to(FabricOrder::Kind::leave));
        if (can_leave_) return;
        // The others take no more orders.
        hand_.carry_out(encode(FabricOrder{.news = {news_so_far(has_searched)}}));
    }
    context_.progress.enter("storing the results", Recorder::extra_store_timeout_s);
    context_.watchdog.end_job(context_.recorder.finish());
}

RunRecord FabricLead::news_so_far(bool is_over) const {
    RunRecord news = sum_up_search(search_, background_, is_over);
    news.run.calls = calls_;
    return news;
}

void FabricLead::publish(std::vector<ExperimentRow> round, bool is_over) {
    RunRecord news = news_so_far(is_over);
    news.experiments = std::move(round);
    Orders orders = orders_to(FabricOrder::Kind::take_note);
    std::vector<int> lost;
    for (int process = 0; process < std::ssize(orders); ++process) {
        if (dispatcher_.is_lost(process)) lost.push_back(process);
    }
    for (const int standby : heirs_) {
        orders[standby].news = {news};
        orders[standby].lost_processes = lost;
    }
    dispatch(orders);
}

std::vector<std::optional<experiments::Account>> FabricLead::delegate(const std::vector<experiments::Duty>& duties) {
    if (duties.empty()) return {};
    const auto process_of = [&](const experiments::Duty& duty) { return context_.ranks()[duty.rank].process; };
    Orders orders = orders_to(FabricOrder::Kind::work);
    for (const experiments::Duty& duty : duties) orders[process_of(duty)].duties.push_back(duty);
    const auto answers = dispatch(orders, duties[0].step == experiments::Step::transfer);

    std::vector<std::optional<experiments::Account>> accounts(duties.size());
    std::vector<std::size_t> taken(answers.size());
    for (std::size_t i = 0; i < duties.size(); ++i) {
        const int process = process_of(duties[i]);
        if (const auto& answer = answers[process]) accounts[i] = answer->accounts.at(taken[process]++);
        if (accounts[i]) keep_transport(duties[i], *accounts[i]);
    }
    return accounts;
}

void FabricLead::keep_transport(const experiments::Duty& duty, const experiments::Account& account) {
    if (account.transport.empty() || context_.ranks()[duty.rank].host == context_.ranks()[duty.peer].host) return;
    RankTransport transport = account.transport.front();
    // A connection that failed early shows no network, and must not replace one that did.
    if (transport.network.empty()) return;
    // Ranks that share GPUs test correctness only.
    transport.asks_for_sockets = transport.asks_for_sockets || context_.options.assignment.share_gpus;
    background_.transports[duty.rank] = std::move(transport);
}

FabricLead::Orders FabricLead::orders_to(FabricOrder::Kind kind) const { return {context_.processes.size(), {kind}}; }

std::vector<std::optional<FabricAnswer>> FabricLead::dispatch(const Orders& orders, bool starts_together) {
    Dispatcher::Errand errand{.starts_together = starts_together,
                              .carry_out = [&](const std::string& order) { return hand_.carry_out(order); },
                              .idle = [&] { hand_.idle(); }};
    for (const FabricOrder& order : orders) errand.orders.push_back(encode(order));
    const std::vector<std::optional<std::string>> replies = dispatcher_.run(std::move(errand));

    std::vector<std::optional<FabricAnswer>> answers(replies.size());
    for (const Host& host : hosts_) {
        if (!std::ranges::all_of(host.processes, [&](int process) { return replies[process].has_value(); })) {
            lose(host);
            continue;
        }
        for (const int process : host.processes) {
            if (answers[process].emplace(decode<FabricAnswer>(replies[process].value_or(""))).has_loose_ends)
                can_leave_ = false;
        }
    }
    return answers;
}

// Those of its processes that still answer get no more work, but stay to the end as heirs.
void FabricLead::lose(const Host& host) {
    if (!lost_hosts_.insert(host.name).second) return;
    can_leave_ = false;
    const std::vector<locate::Host>& searched = search_.fabric().hosts;
    const auto place = std::ranges::find(searched, host.name, &locate::Host::name);
    if (place != searched.end()) search_.lose(static_cast<int>(place - searched.begin()));
}

}  // namespace rollcall
