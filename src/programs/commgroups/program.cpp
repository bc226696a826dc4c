#include "programs/commgroups/program.hpp"
#include "core/bytes.hpp"
#include "core/errors.hpp"
#include "core/programs.hpp"
#include "programs/commgroups/commgroups_run.hpp"
#include "runner/values.hpp"

namespace rollcall {
namespace {

CommgroupsOptions& commgroups_options(TestOptions& options) { return options.own_as<CommgroupsOptions>(); }

constexpr Flag commgroups_flags[] = {
    {"Communicators", "--layout", "NAME=SIZE,...", "The dimensions, innermost first; one size may be auto\n[dp=auto]",
     [](TestOptions& o, const std::string& text) { commgroups_options(o).layout.dimensions = parse_dimensions(text); }},
    {"Communicators", "--group", "NAME=DIM+DIM", "Also a group that spans these dimensions; may be repeated",
     [](TestOptions& o, const std::string& text) {
         commgroups_options(o).layout.groups.push_back(parse_combined_group(text));
     }},
    {"Communicators", "--create", "split|ids", "Split the world communicator, or on GPUs use new unique\nids [split]",
     [](TestOptions& o, const std::string& text) {
         commgroups_options(o).uses_fresh_ids = one_of<bool>(text, {"split", "ids"});
     }},
    {"Communicators", "--connect", "eager|lazy",
     "On GPUs, connect at creation, or at the first call\n[as NCCL chooses]",
     [](TestOptions& o, const std::string& text) {
         commgroups_options(o).connects_lazily = one_of<bool>(text, {"eager", "lazy"});
     }},
    {"Communicators", "--expect-communicators", "N",
     "ERROR unless each rank created this many, including the\nworld communicator",
     [](TestOptions& o, const std::string& text) {
         commgroups_options(o).expect_communicators = whole_number(text, 1);
     }},
    {"Calls", "--size", "SIZE", "Size of the allreduce in each group [8M]",
     [](TestOptions& o, const std::string& text) {
         commgroups_options(o).bytes = parse_bytes(text);
         if (commgroups_options(o).bytes < sizeof(float))
             throw UsageError("the size is smaller than one float. Give 4 bytes or more.");
     }},
    {"Calls", "-n,--iters", "N", "Timed calls in each group, alone and again all at once [20]",
     [](TestOptions& o, const std::string& text) { o.measure.iterations = whole_number(text, 1); }},
};

void validate_commgroups(TestOptions& options) {
    const CommgroupsOptions& own = commgroups_options(options);
    validate_layout(own.layout);
    Environment& agreed = options.own_call_options;
    agreed = {{"--layout", format_dimensions(own.layout.dimensions)},
              {"--group", format_combined_groups(own.layout.groups)},
              {"--create", own.uses_fresh_ids ? "ids" : "split"},
              {"--size", std::to_string(own.bytes)}};
    if (own.connects_lazily) agreed["--connect"] = *own.connects_lazily ? "lazy" : "eager";
    if (own.expect_communicators) agreed["--expect-communicators"] = std::to_string(*own.expect_communicators);
}

}  // namespace

Program commgroups_program() {
    Program program{
        .test = std::string(commgroups_diagnostic.name),
        .name = "commgroups_test",
        .summary = std::string(commgroups_diagnostic.summary),
        .epilogue =
            "Examples:\n"
            "  commgroups_test --layout tp=2,pp=2,sharding=2,dp=1 --expect-communicators 4\n"
            "  mpirun -np 16 commgroups_test --layout tp=8,dp=auto --create ids --connect eager\n"
            "  srun -N16 --gpus-per-node=8 commgroups_test --layout tp=8,pp=4,dp=auto --group model=tp+pp\n",
        .flags = {std::begin(commgroups_flags), std::end(commgroups_flags)},
        .defaults = {.measure = {.average = Average::max}, .own = CommgroupsOptions{.bytes = 8 * MiB}},
        .validate = validate_commgroups,
        .make_test = make_commgroups_run};
    program.flags.push_back(test_flag("--seed"));
    program.flags.back().group = "Calls";
    for (const char* name : {"--backend", "--ngpus", "--share-gpus", "--expect-ranks", "--launcher", "--rendezvous",
                             "--bind", "--timeout", "--start-timeout", "--results", "--tag"}) {
        program.flags.push_back(test_flag(name));
    }
    return program;
}

}  // namespace rollcall
