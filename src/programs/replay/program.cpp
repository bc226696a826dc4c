#include "programs/replay/program.hpp"

#include <fmt/format.h>

#include "core/duration.hpp"
#include "core/errors.hpp"
#include "core/programs.hpp"
#include "programs/replay/options.hpp"
#include "programs/replay/replay_run.hpp"
#include "runner/values.hpp"

namespace rollcall {
namespace {

replay::ReplayOptions& replay_options(TestOptions& options) { return options.own_as<replay::ReplayOptions>(); }

void set_workload(TestOptions& options, const std::string& text) {
    std::string& file = replay_options(options).file;
    if (!file.empty()) throw UsageError(fmt::format("two workloads are named, {} and {}. Give only one.", file, text));
    file = file_name(text).string();
}

constexpr Flag replay_flags[] = {
    {"Workload", "FILE", "", "The workload, in YAML. Only process 0 reads it", set_workload},
    {"Workload", "--workload", "FILE", "The same as FILE", set_workload},
    {"Workload", "--layout", "NAME=SIZE,...",
     "Other sizes of the workload's dimensions, innermost first;\none may be auto",
     [](TestOptions& o, const std::string& text) { replay_options(o).changes.dimensions = parse_dimensions(text); }},
    {"Workload", "--shrink", "N", "Divide the size of every call by this [1]",
     [](TestOptions& o, const std::string& text) { replay_options(o).changes.shrink = whole_number(text, 1); }},
    {"Workload", "--create", "split|ids", "Split the world communicator, or on GPUs use new unique\nids [split]",
     [](TestOptions& o, const std::string& text) {
         replay_options(o).uses_fresh_ids = one_of<bool>(text, {"split", "ids"});
     }},
    {"Workload", "--load", "", "Run burn_test's matrix products on every GPU meanwhile",
     [](TestOptions& o, const std::string&) { replay_options(o).has_load = true; }},
    {"Timing", "-n,--iters", "N", "Timed steps [10]",
     [](TestOptions& o, const std::string& text) { replay_options(o).steps = whole_number(text, 1); }},
    {"Timing", "-w,--warmup_iters,--warmup-iters", "N",
     "Untimed steps before them. The first makes the\nconnections, so there must be one [1]",
     [](TestOptions& o, const std::string& text) { o.measure.warmups = whole_number(text, 1); }},
    {"Timing", "--duration", "TIME", "Repeat the step for this long, such as 90s, 30m or 8h",
     [](TestOptions& o, const std::string& text) { replay_options(o).duration_s = parse_duration_s(text); }},
};

void validate_replay(TestOptions& options) {
    const replay::ReplayOptions& own = replay_options(options);
    if (own.file.empty()) {
        throw UsageError(
            "no workload is named. Give its file, as in `replay_test job.yaml`. `rollcall logs --workload-out` writes "
            "one from a job's records.");
    }
    if (own.steps && own.duration_s > 0)
        throw UsageError("--duration and -n both say how long to run. Leave one of them out.");
    options.measure.iterations = own.steps.value_or(replay::ReplayOptions::default_steps);
    options.own_call_options = {{"--layout", format_dimensions(own.changes.dimensions)},
                                {"--shrink", std::to_string(own.changes.shrink)},
                                {"--create", own.uses_fresh_ids ? "ids" : "split"},
                                {"--load", own.has_load ? "on" : "off"},
                                {"--duration", fmt::to_string(own.duration_s)}};
}

}  // namespace

Program replay_program() {
    Program program{.test = std::string(replay_diagnostic.name),
                    .name = "replay_test",
                    .summary = std::string(replay_diagnostic.summary),
                    .epilogue =
                        "Examples:\n"
                        "  mpirun -np 4 replay_test job.yaml\n"
                        "  srun -N16 --gpus-per-node=8 replay_test job.yaml --layout tp=8,pp=4,dp=auto\n"
                        "  srun -N16 --gpus-per-node=8 replay_test job.yaml --duration 1h --load --baseline good.h5\n",
                    .flags = {std::begin(replay_flags), std::end(replay_flags)},
                    .defaults = {.own = replay::ReplayOptions{}},
                    .validate = validate_replay,
                    .make_test = replay::make_replay_run};
    const auto add_common_flag = [&](const char* name) -> Flag& { return program.flags.emplace_back(test_flag(name)); };
    add_common_flag("--seed").group = "Workload";
    add_common_flag("--baseline").help =
        "SLOW if the step or a kind of call is slower than in this\nfile's runs that passed, beyond their noise";
    add_common_flag("--tolerance").help =
        "How much slower a group may always be than the others,\nor the run than --baseline";
    for (const char* name : {"--backend", "--ngpus", "--share-gpus", "--expect-ranks", "--launcher", "--rendezvous",
                             "--bind", "--timeout", "--start-timeout", "--require-transport", "--results", "--tag"}) {
        add_common_flag(name);
    }
    return program;
}

}  // namespace rollcall
