#include "programs/sweep/tune/conditions.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <any>
#include <utility>

#include "core/errors.hpp"
#include "core/text.hpp"
#include "runner/values.hpp"

namespace rollcall {
namespace {

/// NCCL checks whether the hardware is safe for LL128 only if NCCL_PROTO says nothing about it. A list turns on what it
/// names, and a list that begins with `^` turns on all the rest.
bool forces_ll128(const std::string& protocols) {
    return std::ranges::any_of(split_text(to_lower(protocols), ';'), [](const std::string& entry) {
        const std::string list = entry.substr(entry.find(':') + 1);  // the whole entry, if it names no collective
        if (!trim(list).starts_with('^')) return list.find("ll128") != std::string::npos;
        return std::ranges::count(split_text(list.substr(1), ','), "ll128") == 0;
    });
}

bool is_same_path(const std::filesystem::path& one, const std::optional<std::filesystem::path>& other) {
    std::error_code error;
    const auto resolve = [&](const auto& path) { return weakly_canonical(absolute(path), error); };
    return other && resolve(one) == resolve(*other) && !error;
}

}  // namespace

Flag tune_flag() {
    return {"On GPUs only", "--tune", "FILE",
            "Also measure NCCL's other algorithms, protocols and channel\ncounts, and add the faster ones to this "
            "tuning file",
            [](TestOptions& options, const std::string& text) { options.own = TuneOptions{file_name(text)}; }};
}

void validate_tuning(TestOptions& options) {
    auto* const tune = std::any_cast<TuneOptions>(&options.own);
    if (tune == nullptr) return;
    const SweepOptions& sweep = options.sweep;
    const auto refuse = [](bool clashes, std::string_view why) {
        if (clashes) throw UsageError(fmt::format("--tune {}.", why));
    };
    refuse(!options.measure.verifies(), "verifies every call, but -c 0 turns verification off. Leave -c 0 out");
    refuse(!sweep.type || !sweep.op || sweep.root == SweepOptions::every_root,
           "needs one data type, op and root, because a tuning file cannot tell them apart. Give -d, -o and -r the "
           "values that your jobs use, and not all");
    refuse(sweep.method.is_soak() || sweep.method.cycles == Method::endless,
           "decides by itself how long to measure. Leave out --duration and -N 0");
    refuse(sweep.method.aggregated > 1,
           "measures single calls, but NCCL chooses once for all the calls of -m. Leave -m out");
    refuse(sweep.method.registration == Method::symmetric_windows,
           "cannot change the kernels that NCCL uses for symmetric windows. Leave -R 2 out");
    refuse(sweep.method.cta_policy > 0,
           "cannot be combined with a CTA policy, which also chooses for NCCL. Leave -x out");
    refuse(options.split.kind != SplitRule::Kind::none || options.group_hosts > 0,
           "measures one communicator. Leave out --split, --group-hosts and NCCL_TESTS_SPLIT, and run it on the ranks "
           "of one group");
    refuse(is_same_path(tune->file, options.results) || is_same_path(tune->file, options.csv) ||
               is_same_path(tune->file, options.json),
           "names the file of another output. Give it a different file");

    tune->tolerance_percent = options.baseline.tolerance_percent.value_or(tune->tolerance_percent);
    if (!options.baseline.file) options.baseline.tolerance_percent.reset();
    options.own_call_options["--tune"] = "given";
}

std::string why_nccl_is_untunable(const std::string& version, const Environment& settings) {
    const std::vector<std::string> parts = split_text(version + ".", '.');
    if (std::pair(to_number<int>(parts[0]).value_or(0), to_number<int>(parts[1]).value_or(0)) < std::pair(2, 22)) {
        return fmt::format(
            "--tune needs NCCL 2.22 or newer, which tells a tuner what it allows. This is NCCL {}. Install a newer "
            "one.",
            version);
    }
    const auto refusal = [&](const char* name, std::string_view effect) {
        return fmt::format(
            "{}={} {}, so --tune cannot be used with it. Remove it from the environment and from nccl.conf.", name,
            value_of(settings, name), effect);
    };
    if (forces_ll128(value_of(settings, "NCCL_PROTO")))
        return refusal("NCCL_PROTO", "turns LL128 on even on hardware where that can corrupt data");
    if (integer_of(settings, "NCCL_LL128_C2C").value_or(0) != 0)
        return refusal("NCCL_LL128_C2C", "can turn LL128 on where NCCL would not by itself");
    if (const int pat = integer_of(settings, "NCCL_PAT_ENABLE").value_or(0); pat != 0 && pat != 2)
        return refusal("NCCL_PAT_ENABLE", "turns PAT on even where NCCL does not support it");
    if (const std::string policy = to_lower(value_of(settings, "NCCL_CTA_POLICY"));
        !policy.empty() && policy != "0" && policy != "default")
        return refusal("NCCL_CTA_POLICY", "also chooses for NCCL");
    return "";
}

}  // namespace rollcall
