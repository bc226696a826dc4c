#include "programs/burn/program.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "core/duration.hpp"
#include "core/fact_keys.hpp"
#include "core/programs.hpp"
#include "programs/burn/burn_run.hpp"
#include "programs/burn/options.hpp"

namespace rollcall {
namespace {

burn::BurnOptions& burn_options(TestOptions& options) { return options.own_as<burn::BurnOptions>(); }

constexpr Flag burn_flags[] = {
    {"Load", "--duration", "TIME", "How long the load runs, such as 90s, 30m or 8h [60s]",
     [](TestOptions& o, const std::string& text) { burn_options(o).duration_s = parse_duration_s(text); }},
    {"Load", "--phases", "PHASE,...",
     "Some of compute, memory, collectives and overlap. overlap\nalso runs its own work alone, to compare [all]",
     [](TestOptions& o, const std::string& text) {
         burn_options(o).phases = burn::parse_phases(text);
         burn_options(o).phases_were_named = !burn::means_all(text);
     }},
    {"Load", "--types", "TYPE,...",
     "Types of the matrix products: bf16 fp16 tf32 fp32 fp64\nint8 fp8 [all that the GPU has]",
     [](TestOptions& o, const std::string& text) { burn_options(o).types = burn::parse_types(text); }},
    {"Load", "--max-memory", "SIZE",
     "The most memory that each rank tests, such as 4G or 10%\n[nearly all of a GPU's, or a part of the host's]",
     [](TestOptions& o, const std::string& text) { burn::set_max_memory(text, burn_options(o)); }},
    {"Limits", "--min-tflops", "TYPE=N,...", "SLOW if a GPU's rate in that type is under this, as in\nbf16=600,fp64=50",
     [](TestOptions& o, const std::string& text) {
         burn::add_min_tflops(text, {kernels::product_type_names.begin(), kernels::product_type_names.end()},
                              burn_options(o).limits);
     }},
    {"Launching", "--allow-slow-start", "", "During start-up, apply --timeout only to work that is\nalready on a GPU",
     [](TestOptions& o, const std::string&) { burn_options(o).allows_slow_start = true; }},
};

void validate_burn(TestOptions& options) {
    burn::BurnOptions& own = burn_options(options);
    burn::require_consistent(own);
    own.limits.tolerance_percent = options.baseline.tolerance_percent;
    own.limits.has_baseline = options.baseline.file.has_value();
    const std::string percent = own.max_memory_percent > 0 ? fmt::format("{}%", own.max_memory_percent) : "";
    options.own_call_options = {
        {"--duration", fmt::to_string(own.duration_s)},
        {"--phases", fmt::to_string(fmt::join(burn::names_of(own.phases), ","))},
        {"--types", fmt::to_string(fmt::join(burn::names_of(own.types), ","))},
        {"--max-memory", own.max_memory_bytes ? std::to_string(*own.max_memory_bytes) : percent}};
}

void qualify_a_pass(const TestOptions& /*options*/, RunRecord& record, const std::vector<Finding>& /*last_findings*/) {
    if (verdict_of(record.findings) != Verdict::pass) return;
    record.facts.push_back(
        {"", closing_note_key,
         fmt::format("a pass shows that no error occurred in this run. It cannot prove that {} never "
                     "errs: some faults need other data, more heat or more time.",
                     record.run.backend == "mpi" ? "a host" : "a GPU")});
}

}  // namespace

Program burn_program() {
    Program program{.test = std::string(burn_diagnostic.name),
                    .name = "burn_test",
                    .summary = std::string(burn_diagnostic.summary),
                    .epilogue =
                        "Examples:\n"
                        "  burn_test\n"
                        "  burn_test --phases compute --types bf16 --duration 10m --min-tflops bf16=600\n"
                        "  srun -N16 --gpus-per-node=8 burn_test --duration 1h\n",
                    .flags = {std::begin(burn_flags), std::end(burn_flags)},
                    .defaults = {.own = burn::BurnOptions{}},
                    .validate = validate_burn,
                    .make_test = burn::make_burn_run,
                    .before_store = qualify_a_pass};
    const auto add_common_flag = [&](const char* name) -> Flag& { return program.flags.emplace_back(test_flag(name)); };
    add_common_flag("--seed").group = "Load";
    add_common_flag("--baseline").help =
        "SLOW if some work is slower than in this file's runs that\npassed, beyond their noise";
    add_common_flag("--tolerance").help =
        "How much slower a GPU may always be than its peers, or\nthan --baseline [8, and 5 for --baseline]";
    for (const char* name : {"--backend", "--ngpus", "--share-gpus", "--expect-ranks", "--launcher", "--rendezvous",
                             "--bind", "--timeout", "--start-timeout", "--results", "--tag"}) {
        add_common_flag(name);
    }
    return program;
}

}  // namespace rollcall
