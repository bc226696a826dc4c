#include "login/launch/test_names.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "collectives/collective.hpp"
#include "core/errors.hpp"
#include "core/programs.hpp"
#include "core/spelling.hpp"
#include "core/text.hpp"

namespace rollcall {

std::vector<KnownTest> known_tests() {
    std::vector<KnownTest> tests;
    for (const Collective* collective : all_collectives()) {
        tests.push_back({std::string(collective->name), std::string(collective->summary)});
    }
    for (const auto& [name, summary] : all_diagnostics)
        tests.push_back({std::string(name), std::string(summary), false});
    return tests;
}

KnownTest test_named(std::string_view spelling) {
    const std::string name =
        canonical_test_name(spelling.ends_with("_perf_mpi") ? spelling.substr(0, spelling.rfind('_')) : spelling);
    std::vector<std::string> names;
    for (const KnownTest& test : known_tests()) {
        if (name == test.name || name == test.name + "test") return test;
        names.push_back(test.name);
    }
    if (to_lower(spelling).starts_with("comm_ops")) {
        throw UsageError(
            "Rollcall has no comm_ops_perf. `rollcall run commgroups` times the creation of a job's communicators, but "
            "nothing times shrinking or growing one.");
    }
    if (to_lower(spelling).starts_with("device_api"))
        throw UsageError("Rollcall has no tests of NCCL's device API. Use the programs of nccl-tests for it.");
    throw UsageError(
        fmt::format("there is no test named '{:.80}'. The nearest is {}; `rollcall list --all` lists all tests.",
                    spelling, nearest_spelling(name, names)));
}

std::filesystem::path program_beside(const std::filesystem::path& tool, std::string_view program) {
    const std::filesystem::path folder = tool.parent_path();
    // The bundle's programs start only through their scripts in bin/, which tell Open MPI where it now is.
    return (folder.filename() == "libexec" ? folder.parent_path() / "bin" : folder) / program;
}

std::filesystem::path find_program(std::string_view program) {
    std::error_code error;
    const std::filesystem::path tool = std::filesystem::read_symlink("/proc/self/exe", error);
    if (error) throw Failure(fmt::format("cannot tell where rollcall is ({}). Mount /proc.", error.message()));
    std::filesystem::path path = program_beside(tool, program);
    if (access(path.c_str(), X_OK) == 0) return path;
    throw Failure(fmt::format("cannot run {} ({}). Keep rollcall beside the programs that were built with it.",
                              path.string(), std::generic_category().message(errno)));
}

}  // namespace rollcall
