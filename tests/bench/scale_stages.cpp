#include "scale_stages.hpp"

#include <fmt/format.h>

#include "compare/comparison.hpp"
#include "control/exchange.hpp"
#include "core/bytes.hpp"
#include "core/text.hpp"
#include "judge/limits.hpp"
#include "judge/roll_call.hpp"
#include "programs/preflight/preflight.hpp"
#include "programs/preflight/probe_assignment.hpp"
#include "ranks/relaunch.hpp"
#include "report/export/export.hpp"
#include "report/model/report.hpp"
#include "report/terminal/comparison.hpp"
#include "report/terminal/table.hpp"
#include "runner/rank_map.hpp"
#include "store/results_reader.hpp"
#include "store/run_writer.hpp"

namespace rollcall::bench {
namespace {

/// Process 0 of a job whose every process has sent `parts` already.
class ArrivedJob final : public ControlPlane {
public:
    template <class Part>
    explicit ArrivedJob(const std::vector<Part>& parts) {
        for (const Part& part : parts) parts_.push_back(encode(part));
    }

    int process() const override { return 0; }
    int processes() const override { return static_cast<int>(parts_.size()); }
    bool uses_mpi() const override { return true; }
    void barrier() override {}
    std::string broadcast(std::string bytes) override { return bytes; }
    std::vector<std::string> gather(const std::string& /*bytes*/) override { return parts_; }
    void poll() override {}
    void finalize() override {}

private:
    std::vector<std::string> parts_;
};

/// Throws unless the stage gave the expected result, so that a shorter code path is never measured by mistake.
std::size_t footer_bytes(std::vector<Finding> findings, Verdict expected) {
    if (verdict_of(findings) != expected)
        throw std::logic_error(fmt::format("a stage that should end {} did not", name_of(expected)));
    return format_from_verdict({.run = {.verdict = expected}, .findings = std::move(findings)}).size();
}

Work gathering(const MadeUpJob& job) {
    return [arrived = ArrivedJob(job.process_infos())]() mutable {
        gather(arrived, ProcessInfo{});
        return 0;
    };
}

Work dealing(const MadeUpJob& job) {
    return [process_infos = job.process_infos()] {
        ArrivedJob lead(std::vector<int>{});
        const RankMap rank_map = broadcast(lead, make_rank_map({}, process_infos, true));
        const RunRecord record{.ranks = rank_map.assignment.ranks, .facts = facts_of(process_infos)};
        broadcast(lead, record);
        return footer_bytes(rank_map.assignment.findings, Verdict::pass) + format_header(record).size();
    };
}

/// Every host has too few GPUs for its processes.
Work refusing(const MadeUpJob& job) {
    std::vector<ProcessInfo> process_infos = job.process_infos();
    for (ProcessInfo& info : process_infos) info.asked_gpus = 9;
    return [process_infos] {
        return footer_bytes(make_rank_map({}, process_infos, true).assignment.findings, Verdict::error);
    };
}

/// Two rows: gathered, made, logged, copied to the others and printed.
Work making_a_line(const MadeUpJob& job) {
    const RunRecord record = job.record();
    const std::vector<Group> groups = groups_of(record.ranks);
    const Plan plan = plan_sweep({}, collective_named("alltoallv"), {job.ranks, true, "", groups});
    const auto writer = std::make_shared<RunWriter>(job.folder / "rows.h5", RunRecord{.run = record.run});
    ArrivedJob arrived(std::vector(job.processes(), std::vector(job.ranks_per_process, Sample{20, 1})));
    return [=, run = record.run]() mutable {
        const Point point{plan.types_and_ops[0], -1, GiB};
        std::vector<Row> line;
        for (const bool in_place : {false, true}) {
            const Row row = make_row(plan, point, in_place, groups, gather_joined(arrived, std::vector<Sample>{}), {});
            writer->log({row}, {});
            line.push_back(broadcast(arrived, row));
        }
        return format_line(run, line).size() + format_traffic(plan.call(point, false), 20).size();
    };
}

/// Every host's group misses both limits.
Work judging_limits(const MadeUpJob& job) {
    RunRecord record = job.split_record();
    record.run.min_busbw = 1e6;
    record.run.max_latency_us = 1;
    return [record] {
        return footer_bytes(judge_limits(record.run, record.rows, true, false, record.ranks), Verdict::slow);
    };
}

Work judging_wrong_data(const MadeUpJob& job, int stride, MismatchContext context, bool inputs_changed) {
    std::vector<Mismatch> mismatches;
    for (int rank = 0; rank < job.ranks; rank += stride) {
        const WrongRange wrong_range{1, 0, 4, 0, static_cast<std::uint64_t>(rank) + 1};
        mismatches.push_back({.rank = rank,
                              .wrong = 1,
                              .failed_verifications = 1,
                              .output = wrong_range,
                              .input = inputs_changed ? wrong_range : WrongRange{},
                              .sender = context.reduces ? -1 : (rank + 1) % job.ranks});
    }
    context.repeat_command = shell_line(launcher_argv({.launcher = Launcher::srun}, job.process_infos()));
    return [=, record = job.record()] {
        return footer_bytes(judge_mismatches(record.rows[0], mismatches, record.ranks, context), Verdict::corrupt);
    };
}

/// Every other process is gone.
Work calling_the_roll(const MadeUpJob& job) {
    RollCall roll{.ranks = job.record().ranks};
    for (const ProcessInfo& info : job.process_infos())
        roll.answers.push_back({roll.answers.size() % 2 == 0 ? Presence::present : Presence::gone, info.host});
    return [roll] { return footer_bytes(judge_roll_call(roll), Verdict::hung); };
}

/// Every other host has fallen back to sockets.
Work judging_transports(const MadeUpJob& job) {
    std::vector<std::vector<RankTransport>> parts(job.processes());
    for (const Rank& rank : job.record().ranks) {
        const bool fell_back = rank.rank / 8 % 2 == 1;
        parts[rank.process].push_back({rank.host,
                                       true,
                                       fell_back ? "Socket" : "IB",
                                       fell_back ? "sockets" : "rdma",
                                       "on",
                                       "on",
                                       "",
                                       {"mlx5_0"},
                                       "",
                                       {"mlx5_0:1"}});
    }
    return [arrived = ArrivedJob(parts)]() mutable {
        const std::vector<RankTransport> all = gather_joined(arrived, std::vector<RankTransport>{});
        broadcast(arrived, transport_facts(all));
        return sockets_warning(all).size() + footer_bytes(judge_transport({true, true, true}, all), Verdict::error);
    };
}

Work checking_hosts(const MadeUpJob& job) {
    return [process_infos = job.process_infos(), ranks = job.record().ranks,
            arrived = ArrivedJob(job.readings())]() mutable {
        using namespace preflight;
        broadcast(arrived, assign_probes(process_infos, ranks));
        const PreflightResult outcome = judge_hosts(join_by_host(process_infos, gather(arrived, HostState{})), true);
        return format_header({.facts = outcome.facts}).size() + footer_bytes(outcome.findings, Verdict::error);
    };
}

Work storing(const MadeUpJob& job) {
    return [record = job.record(), file = job.folder / "stored.h5"] {
        std::filesystem::remove(file);
        RunWriter(file, {.run = record.run, .ranks = record.ranks, .facts = record.facts}).publish(record);
        return 0;
    };
}

Work showing(const MadeUpJob& job) {
    const RunRecord record = job.record();
    const auto file = job.folder / fmt::format("shown-{}.h5", job.ranks);
    store_runs(file, {record});
    return [file] { return format_run(ResultsReader(file).record(0, Timings::read)).size(); };
}

/// The input is a run in which every group missed its limit, and which then hung.
Work reporting(const MadeUpJob& job) {
    RunRecord record = job.split_record();
    record.run.min_busbw = 1e6;
    record.run.verdict = Verdict::hung;
    record.findings = judge_limits(record.run, record.rows, true, false, record.ranks);
    return [record] {
        const reports::Report report = reports::make_report({&record, 1});
        format_json(report);
        return format_html(report).size() + format_markdown(report).size();
    };
}

Work exporting(const MadeUpJob& job) {
    return [record = job.split_record()] {
        using namespace reports;
        std::size_t bytes = 0;
        for (const auto make : {csv_exporter, json_exporter, junit_exporter, prometheus_exporter}) {
            const auto exporter = make([&](std::string_view text) { bytes += text.size(); });
            exporter->add(record);
            exporter->finish();
        }
        return bytes;
    };
}

/// Every host's group has become slower.
Work comparing(const MadeUpJob& job) {
    RunRecord after = job.split_record(1);
    for (Row& row : after.rows) {
        for (GroupRow& group : row.groups) group.time_us *= 2;
    }
    return [before = job.split_record(), after] {
        return format_comparison(compare_runs(std::vector{timed_run_of(before)}, std::vector{timed_run_of(after)}))
            .size();
    };
}

}  // namespace

std::vector<Stage> scale_stages() {
    return {{"gather", gathering},
            {"deal", dealing},
            {"refuse", refusing},
            {"line", making_a_line},
            {"limits", judging_limits},
            {"all-wrong",
             [](const MadeUpJob& job) {
                 return judging_wrong_data(job, 1, {true, true}, false);
             }},
            {"half-wrong", [](const MadeUpJob& job) { return judging_wrong_data(job, 2, {}, true); }},
            {"roll-call", calling_the_roll},
            {"transport", judging_transports},
            {"preflight", checking_hosts},
            {"store", storing},
            {"show", showing},
            {"report", reporting},
            {"export", exporting},
            {"compare", comparing}};
}

}  // namespace rollcall::bench
