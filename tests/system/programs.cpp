#include "programs.hpp"

#include <fmt/format.h>
#include <sys/utsname.h>

#include <sstream>

#include "core/text.hpp"
#include "core/verdict.hpp"

namespace rollcall::testing {

const bool built_with_cuda = ROLLCALL_HAVE_CUDA;
const std::filesystem::path source_folder = ROLLCALL_SOURCE;

namespace {

std::istream& operator>>(std::istream& stream, PlacementColumns& placed) {
    stream >> placed.time_us >> placed.algbw >> placed.busbw >> placed.wrong;
    for (std::string& cell : placed.per_iteration) stream >> cell;
    return stream;
}

// Clears the caller's settings, and lets MPI run on one host, as any user, with more ranks than cores.
constexpr const char* test_environment =
    "unset ${!ROLLCALL_*} CUDA_VISIBLE_DEVICES RANK WORLD_SIZE ${!SLURM_*} ${!NCCL_*}; "
    "export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_rmaps_base_oversubscribe=1 "
    "PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe OMPI_MCA_mpi_yield_when_idle=1 "
    "OMPI_MCA_hwloc_base_binding_policy=none OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader OMPI_MCA_oob_tcp_if_include=lo "
    "OMPI_MCA_odls_base_sigkill_timeout=0";

}  // namespace

Report::Report(Outcome outcome) : Outcome(std::move(outcome)) {
    const bool has_iterations = out.find("i_p99") != std::string::npos;
    for (const std::string& text : after("")) {
        std::istringstream words(text);
        Line line;
        line.out.per_iteration = line.in.per_iteration = std::vector<std::string>(has_iterations ? 4 : 0);
        if (!(words >> line.bytes >> line.count >> line.type >> line.op >> line.root >> line.out >> line.in)) continue;
        std::getline(words >> std::ws, line.timestamp);
        lines.push_back(line);
    }
}

std::vector<std::string> Report::after(std::string_view prefix) const {
    std::vector<std::string> found;
    std::istringstream stream(out);
    for (std::string line; std::getline(stream, line);) {
        if (line.starts_with(prefix)) found.push_back(line.substr(prefix.size()));
    }
    return found;
}

::testing::AssertionResult ends_as(const Report& report, std::string_view verdict) {
    const bool matches = report.exit_code == exit_code(parse_verdict(verdict).value()) &&
                         report.after("# Verdict: ") == std::vector{std::string(verdict)} &&
                         report.err.find("fake_gpu:") == std::string::npos;
    return ::testing::AssertionResult(matches) << "wanted " << verdict << " from\n"
                                               << static_cast<const Outcome&>(report);
}

Report ProgramTest::run(const std::string& command, int limit_s) const {
    const std::string path = shell_line(
        {ROLLCALL_BUILD "/bin:" ROLLCALL_BUILD "/compat:" ROLLCALL_SOURCE "/tests/fake_gpu:" ROLLCALL_MPI_BIN});
    // One mpirun that ends can remove the shared top directory from under one that is starting.
    const Scratch session;
    Outcome outcome =
        run_command(fmt::format("{} TMPDIR={} PATH={}:$PATH FAKE_GPU_LIBS={}; {}", test_environment,
                                shell_line({session.path()}), path, shell_line({ROLLCALL_BUILD "/fake_gpu"}), command),
                    scratch.path(), limit_s);
    outcome.command = command;
    return Report(std::move(outcome));
}

Report ProgramTest::on_mpi(int processes, const std::string& command, const std::string& settings) const {
    return run(fmt::format("mpirun -np {} env {} {} --backend mpi", processes, settings, command));
}

Report ProgramTest::on_fake_gpus(int processes, const std::string& command, const std::string& settings) const {
    return run(fmt::format("{} with-fake-gpus mpirun -np {} {}", settings, processes, command));
}

std::string ProgramTest::mpi_fault(const std::string& fault) {
    return fmt::format("LD_PRELOAD={} MPI_SHIM_FAULT='{}'", shell_line({ROLLCALL_MPI_SHIM}), fault);
}

std::string ProgramTest::host() {
    utsname system{};
    uname(&system);
    return system.nodename;
}

void FakeGpuTest::SetUp() {
    if (!built_with_cuda) GTEST_SKIP() << "built without CUDA";
}

}  // namespace rollcall::testing
