#include "login/check/gate/plan.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace rollcall::gate {
namespace {

bool is_left_out(std::string_view name) {
    // These show that the host should have GPUs, or where MPI's files and the tuning file are.
    constexpr std::string_view kept[] = {"SLURM_JOB_GPUS", "SLURM_STEP_GPUS",     "SLURM_GPUS_ON_NODE",  "PMIX_MCA_",
                                         "PMIX_PREFIX",    "PMIX_INSTALL_PREFIX", "ROLLCALL_TUNING_FILE"};
    constexpr std::string_view prefixes[] = {"SLURM",           "PMI",
                                             "OMPI_",           "PET_",
                                             "ROLLCALL_",       "NCCL_TESTS_",
                                             "NCCL_COMM_ID",    "NCCL_DEBUG",
                                             "NCCL_TOPO_DUMP_", "NCCL_GRAPH_DUMP_"};
    const auto begins_name = [&](std::string_view prefix) { return name.starts_with(prefix); };
    return std::ranges::any_of(prefixes, begins_name) && std::ranges::none_of(kept, begins_name);
}

}  // namespace

GateTimes plan_times(double limit_s) {
    const double reserve_s = std::min(2.0, limit_s / 4);
    // Under 5 s, a healthy call on a busy host could seem to stall. A slow start-up leaves little more than that.
    return {.stall_s = std::clamp(limit_s / 5, 5.0, 30.0),
            .stop_s = limit_s - reserve_s,
            .kill_s = limit_s - 0.65 * reserve_s,
            .answer_s = limit_s - 0.2 * reserve_s};
}

// It opens no GPU, so it disturbs no job, and only the load test pays for starting NCCL. All of it is start-up.
GateTest preflight_test() {
    return {"preflight_test", {"--launcher", "none", "--checks-only", "--start-timeout", "0", "--timeout", "0"}};
}

// A job or another gate that starts meanwhile must still find memory. GPUs differ more in a short run than in a long
// one.
GateTest load_test(const GateTimes& times) {
    return {"burn_test",
            {"--launcher", "none", "--duration", "2", "--max-memory", "12%", "--tolerance", "12", "--allow-slow-start",
             "--start-timeout", "0", "--timeout", fmt::format("{:.1f}", times.stall_s)}};
}

GateTest speed_test(const GateTimes& times) {
    GateTest test = load_test(times);
    test.flags.insert(test.flags.end(), {"--phases", "compute,memory"});
    return test;
}

Environment environment_for_tests(Environment inherited, std::string_view folder) {
    std::erase_if(inherited, [](const auto& variable) { return is_left_out(variable.first); });
    inherited["TMPDIR"] = folder;
    // The bundle's programs are scripts.
    const std::string path = value_of(inherited, "PATH");
    inherited["PATH"] = path + (path.empty() ? "" : ":") + "/usr/bin:/bin";
    // A test is one process, so Open MPI needs neither ssh nor the network, which takes time to open.
    inherited["OMPI_MCA_plm"] = "isolated";
    inherited["OMPI_MCA_pml"] = "ob1";
    inherited["OMPI_MCA_btl"] = "self";
    return inherited;
}

}  // namespace rollcall::gate
