#include "support/made_up_check.hpp"

#include <fmt/chrono.h>
#include <fmt/format.h>

#include <algorithm>
#include <cstdint>
#include <ctime>
#include <string_view>

#include "core/blamed_parts.hpp"
#include "core/condensed.hpp"
#include "core/diagnosis.hpp"
#include "core/fabric_record.hpp"
#include "core/matrix_plan.hpp"

namespace rollcall::testing {
namespace {

constexpr int gpus_of_a_host = 8;
constexpr int nics_of_a_host = 14;
constexpr int slow_gpu = 5;
constexpr const char* gpu_model = "NVIDIA H100 80GB HBM3";
constexpr const char* stage_tests[] = {"preflight", "burn",          "fabric",  "allreduce",
                                       "allgather", "reducescatter", "alltoall"};

std::string gpu_serial(int host, int gpu) { return fmt::format("16516{:07}{}", host, gpu); }
std::string gpu_uuid(int host, int gpu) { return fmt::format("GPU-{:08x}-bf72-b29a-d73b-{:012x}", host, gpu); }
std::string slot_address(int slot) { return fmt::format("0000:{:02x}:00.0", 0x1b + 8 * slot); }

/// Within half a percent of 1.
double scatter(int night, int part) { return 0.995 + (night * 7919 + part * 613) % 1009 / 1e5; }

Run run_of_night(int night, int minute, const std::string& test, int hosts) {
    const std::time_t start = std::time_t{1'767'232'800} + std::time_t{86'400} * night + std::time_t{60} * minute;
    const auto text = [](std::time_t time) { return fmt::format("{:%Y-%m-%dT%H:%M:%S}Z", fmt::gmtime(time)); };
    return {.run_id = fmt::format("{:%Y%m%d-%H%M%S}-{:08x}", fmt::gmtime(start), night * 16 + minute),
            .test = test,
            .hosts = hosts,
            .started = text(start),
            .finished = text(start + 50),
            .verdict = Verdict::pass,
            .version = "1.0.0"};
}

void add_made_up_host(RunRecord& record, int host, int first_rank) {
    const std::string name = made_up_host_name(host);
    record.parts.push_back(
        {Part::host_kind, name, "", "DGXH100", fmt::format("166623{:07}", host), "", "1.6.7", "580.126.16"});
    for (int gpu = 0; gpu < gpus_of_a_host; ++gpu) {
        const int rank = first_rank + gpu;
        record.ranks.push_back({rank, name, gpu, gpu_uuid(host, gpu), slot_address(gpu), gpu_model, rank, 4000 + gpu});
        record.facts.push_back({name, fmt::format("binding.{}", rank), gpu < 4 ? "0-55,112-167" : "56-111,168-223"});
        record.parts.push_back({Part::gpu_kind, name, fmt::format("GPU {}", gpu), gpu_model, gpu_serial(host, gpu),
                                gpu_uuid(host, gpu), "96.00.A5.00.01", "", slot_address(gpu),
                                fmt::format("module {}", gpu + 1)});
    }
    for (int nic = 0; nic < nics_of_a_host; ++nic) {
        record.parts.push_back({Part::nic_kind, name, fmt::format("mlx5_{}", nic), "MT_0000000838", "",
                                fmt::format("0943:3865:{:04x}:{:04x}", host, nic), "28.39.1002", "",
                                slot_address(gpus_of_a_host + nic)});
    }
}

void add_made_up_load(RunRecord& record, int night, const std::set<std::string>& slow_hosts) {
    constexpr std::pair<const char*, std::string_view> works[] = {{"compute", "bf16"},
                                                                  {"compute", "fp16"},
                                                                  {"compute", "tf32"},
                                                                  {"compute", "fp32"},
                                                                  {"compute", "fp64"},
                                                                  {"compute", "int8"},
                                                                  {"compute", "fp8"},
                                                                  {"memory", "patterns"},
                                                                  {"memory", "from_host"},
                                                                  {"memory", "to_host"},
                                                                  {"collectives", "allreduce"},
                                                                  {"collectives", "allgather"},
                                                                  {"collectives", "reducescatter"},
                                                                  {"collectives", "alltoall"},
                                                                  {"overlap", "bf16"},
                                                                  {"overlap", "allreduce"},
                                                                  {"overlap", "allgather"},
                                                                  {"overlap", "reducescatter"},
                                                                  {"overlap", "alltoall"}};
    // A reading each second for the default 30 s of load, within burn_test's limit for a job.
    const int readings = std::clamp(400'000 / record.run.ranks, 6, 32);
    for (const Rank& rank : record.ranks) {
        const bool is_slow = rank.device == slow_gpu && slow_hosts.contains(rank.host);
        for (const auto& [phase, work] : works) {
            const bool is_product = work.size() <= 4;
            const double rate = (is_product ? (is_slow ? 560 : 700) : 350) * scatter(night, rank.rank);
            record.burn_rows.push_back({rank.rank, 0, phase, std::string(work), is_product ? "8192x8192x8192" : "",
                                        is_product ? 0U : 1U << 28U, is_product ? BurnRow::tflops : BurnRow::gbs, rate,
                                        0.99 * rate, 1.01 * rate, 20, 400, 0, 1.5, 0, 1755, 690, 71, 4});
        }
        for (int second = 0; second < readings; ++second)
            record.telemetry.push_back({rank.rank, 1.0 * second, "compute", 690, 700, 1755, 2619, 71, 68, 4, 0, 0});
        if (!is_slow) continue;
        record.findings.push_back(
            {.kind = Verdict::slow,
             .rank = rank.rank,
             .host = rank.host,
             .text =
                 fmt::format("GPU {} on {} is 20% slower than its peers in bf16 products: 560 TFLOP/s, against 700. "
                             "Check its cooling and its power limit. It was slow in every period of the run.",
                             slow_gpu, rank.host),
             .diagnosis = with_figure(part_fault("20% slower in bf16 products", "check its cooling"), 560,
                                      BurnRow::tflops, 700)});
        record.run.verdict = Verdict::slow;
    }
}

/// Each pair within a host, and then each rail with three partners.
void add_made_up_search(RunRecord& record, int night) {
    const int ranks = static_cast<int>(record.ranks.size());
    const auto add = [&](int round, const char* scope, const Rank& a, const Rank& b, double busbw) {
        const double rate = busbw * scatter(night, a.rank);
        record.experiments.push_back({round, scope, a.rank, a.host, a.device, b.rank, b.host, b.device, 1U << 25U, rate,
                                      rate, 0, ExperimentRow::measured});
    };
    for (int step = 1; step < gpus_of_a_host; ++step) {
        for (int a = 0; a < ranks; ++a) {
            if (a < (a ^ step)) add(step, ExperimentRow::within, record.ranks[a], record.ranks[a ^ step], 370);
        }
    }
    for (int step = 1; step <= 3; ++step) {
        for (int a = 0; a < ranks; ++a) {
            const int b = a ^ step * gpus_of_a_host;
            if (a < b && b < ranks) add(7 + step, ExperimentRow::rails, record.ranks[a], record.ranks[b], 48);
        }
    }
    std::vector<HostStatus> statuses;
    for (int rank = 0; rank < ranks; rank += gpus_of_a_host) {
        const std::string& host = record.ranks[rank].host;
        statuses.push_back({.host = host, .is_good = true});
        record.facts.push_back({host, "fabric.kind", fmt::format("{} with MT_0000000838", gpu_model)});
        record.facts.push_back({host, "fabric.port_counters", "port error counters did not rise"});
    }
    set_host_statuses(record, statuses);
}

void add_made_up_rows(RunRecord& record, int night, int sizes) {
    for (int nth = 0; nth < 2 * sizes; ++nth) {
        const std::uint64_t bytes = std::uint64_t{4096} << (nth / 2 * 4);
        const double time_us = (90 + static_cast<double>(bytes) / 180e3) * scatter(night, nth);
        const double algbw = static_cast<double>(bytes) / time_us / 1e3;
        record.rows.push_back({bytes, bytes / 4, "float", "sum", -1, nth % 2 == 1, time_us, time_us, time_us, algbw,
                               2 * algbw, 0, false, std::vector(record.ranks.size(), time_us)});
    }
}

/// Healthy hosts after the first `max_healthy` count, but get no rows.
RunRecord made_up_stage(const RunRecord& check, int night, int number, int max_healthy) {
    const std::string test = stage_tests[number];
    const std::set<int> slow = slow_hosts_in(night, check.run.hosts);
    RunRecord record{.run = run_of_night(night, 1 + number, test, 0)};
    std::set<std::string> slow_names;
    std::vector<std::string> set_aside;
    for (int host = 0, healthy = 0; host < check.run.hosts; ++host) {
        if (slow.contains(host)) slow_names.insert(made_up_host_name(host));
        if (slow.contains(host) && number > 1) {
            set_aside.push_back(made_up_host_name(host));
            continue;
        }
        if (slow.contains(host) || healthy++ < max_healthy)
            add_made_up_host(record, host, record.run.hosts * gpus_of_a_host);
        ++record.run.hosts;
    }
    record.run.backend = "nccl";
    record.run.ranks = record.run.processes = record.run.hosts * gpus_of_a_host;
    record.run.program = test + "_test";
    record.run.command = fmt::format("/opt/rollcall/bin/{}_test --timeout 50 --start-timeout 200", test);
    for (int nth = 0; nth < (number == 0 ? 50 : 25); ++nth)
        record.facts.push_back({"", fmt::format("check.item{}", nth), "OK: every link runs at its full width"});
    record.facts.push_back({"", "tag.matrix", "check"});

    if (test == "burn") {
        add_made_up_load(record, night, slow_names);
    } else if (test == fabric_test) {
        add_made_up_search(record, night);
    } else {
        add_made_up_rows(record, night, number == 0 ? 3 : 5);
    }
    for (const auto& facts : {coverage_facts({.uncovered = set_aside}),
                              matrix_link_facts({check.run.run_id, static_cast<std::size_t>(number)})})
        record.facts.insert(record.facts.end(), facts.begin(), facts.end());
    identify_blamed_parts(record);
    return record;
}

RunRecord made_up_check_record(int night, int hosts) {
    RunRecord record{.run = run_of_night(night, 0, std::string(matrix_test), hosts)};
    record.run.program = check_program;
    record.run.verdict = Verdict::slow;
    MatrixPlan plan{.name = "check"};
    for (std::size_t number = 1; number < std::size(stage_tests); ++number)
        plan.cases.push_back({.layout = "check", .test = stage_tests[number]});
    const std::set<int> slow = slow_hosts_in(night, hosts);
    for (int host = 0; host < hosts; ++host) {
        HostResult result{made_up_host_name(host), "", HostResult::good, "", scatter(night, host),
                          scatter(host, night)};
        for (int gpu = 0; gpu < gpus_of_a_host; ++gpu) result.gpus += (gpu == 0 ? "" : " ") + gpu_serial(host, gpu);
        if (slow.contains(host)) {
            result = {result.host, "", HostResult::bad, "GPU 5: 20% slower in bf16 products", 0.8, 0, result.gpus};
            record.findings.push_back({Verdict::slow, -1, result.host, result.host + " is faulty: " + result.reason});
        }
        plan.hosts.push_back(result.host);
        record.host_results.push_back(std::move(result));
    }
    record.facts = matrix_plan_facts(plan);
    record.facts.push_back({"", "tag.matrix", "check"});
    return record;
}

MadeUpCheck check_with_rows_of(int night, int hosts, int max_healthy) {
    MadeUpCheck made{made_up_check_record(night, hosts)};
    for (int number = 0; number < std::ssize(stage_tests); ++number)
        made.stages.push_back(made_up_stage(made.check, night, number, max_healthy));
    return made;
}

}  // namespace

std::set<int> slow_hosts_in(int night, int hosts) {
    std::set<int> slow{3};
    for (int nth = 1; nth < hosts / 256; ++nth) slow.insert((night * 389 + nth * 251) % hosts);
    return slow;
}

std::string made_up_host_name(int host) { return fmt::format("gpu-node{:05}", host + 1); }

MadeUpCheck made_up_check(int night, int hosts) { return check_with_rows_of(night, hosts, hosts); }

MadeUpCheck made_up_condensed_check(int night, int hosts) {
    MadeUpCheck made = check_with_rows_of(night, hosts, static_cast<int>(max_partner_hosts));
    for (RunRecord& stage : made.stages) {
        const std::string file = fmt::format("results.h5.runs/{}.h5", stage.run.run_id);
        stage = condensed(std::move(stage), file);
    }
    return made;
}

}  // namespace rollcall::testing
