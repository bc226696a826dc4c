#include <fmt/format.h>

#include <algorithm>

#include "core/programs.hpp"
#include "programs/sweep/program.hpp"
#include "programs/sweep/sweep.hpp"

namespace rollcall {

Program collective_program(const Collective& collective, const std::string& name) {
    Program program{
        .test = std::string(collective.name),
        .name = name,
        .summary = fmt::format("Times and verifies {}. {}", collective.name, collective.summary),
        .epilogue = "Variables:\n",
        .flags = {test_flags().begin(), test_flags().end()},
        .validate = validate_tuning,
        .make_test = [&collective](RunContext& context) { return std::make_unique<Sweep>(context, collective); }};
    const Flag tune = tune_flag();
    program.flags.insert(std::ranges::find(program.flags, tune.group, &Flag::group), tune);
    program.defaults.sweep.like_nccl_tests = is_named_like_nccl_tests(name);
    for (const Variable& variable : test_variables()) {
        if (!variable.only_for.empty() && variable.only_for != collective.name) continue;
        program.variables.push_back(variable);
        program.epilogue += fmt::format("  {:36}{}\n", variable.name, variable.help);
    }
    program.epilogue += fmt::format(
        "\nExamples:\n"
        "  {0} -d all -e 1M\n"
        "  mpirun -np 8 {0} -b 8 -e 8G -f 2 --tag rack=7\n"
        "  srun -N2 --gpus-per-node=8 {0} {1}--size 4G --min-busbw 300\n",
        name, is_named_like_nccl_tests(name) ? "-g 8 " : "");
    return program;
}

}  // namespace rollcall
