#include "importer/table_header.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/text.hpp"
#include "core/utc_time.hpp"
#include "importer/log_time.hpp"
#include "importer/scanner.hpp"

namespace rollcall {
namespace {

/// Leaves `value` as it is unless `text` holds `key` and then a number.
template <class Number>
bool read_keyed(std::string_view text, std::string_view key, Number& value) {
    const std::size_t at = text.find(key);
    if (at == std::string_view::npos) return false;
    Scanner in(text.substr(at + key.size()));
    in.take_any(": \t");
    const auto number = to_number<Number>(in.take_any("-0123456789"));
    value = number.value_or(value);
    return number.has_value();
}

void read_rollcall_method(std::string_view text, LoggedRun& run) {
    constexpr std::string_view split = "groups split by ";
    const std::size_t at = text.find(split);
    if (at != std::string_view::npos) run.record.run.split = text.substr(at + split.size());
    run.add_fact({"", Fact::note_key, fmt::format("it ran with {}.", text)});
}

}  // namespace

void read_rollcall_line(std::string_view text, LoggedRun& run) {
    Scanner in(text);
    run.record.run.version = in.take_word();
    in.take_word();
    const std::string_view id = in.take_word();
    run.add_fact({"", import_key::run_id, std::string(id)});
    read_keyed(in.rest(), "seed", run.record.run.seed);
    if (!Scanner(id).take_shape("99999999-999999-")) return;
    run.record.run.started =
        format_utc(read_log_time(fmt::format("{}-{}-{}T{}:{}:{}Z", id.substr(0, 4), id.substr(4, 2), id.substr(6, 2),
                                             id.substr(9, 2), id.substr(11, 2), id.substr(13, 2))));
}

void read_version_line(std::string_view text, LoggedRun& run) {
    run.add_fact({"", "nccl_tests_version", std::string(Scanner(text).take_word())});
    int code = 0;
    if (read_keyed(text, "nccl-library=", code) && code > 0) run.add_fact({"", "nccl_version", nccl_version_of(code)});
}

void read_settings_line(std::string_view text, LoggedRun& logged) {
    Run& run = logged.record.run;
    std::uint8_t threads = 1;
    std::uint8_t gpus = 0;
    read_keyed(text, "", threads);
    read_keyed(text, "nGpus", gpus);
    run.method.threads = threads;
    logged.ranks_per_process = threads * gpus;
    read_keyed(text, "minBytes", run.min_bytes);
    read_keyed(text, "maxBytes", run.max_bytes);
    read_keyed(text, "step", text.find("(factor)") != std::string_view::npos ? run.step_factor : run.step_bytes);
    read_keyed(text, "warmup iters", run.warmups) || read_keyed(text, "warmupIters", run.warmups);
    read_keyed(text.substr(text.find("ters:") + 1), " iters", run.iterations);
    read_keyed(text, "agg iters", run.method.aggregated);
    read_keyed(text, "validation", run.checks);
    read_keyed(text, "graph", run.method.graph_launches);
    read_keyed(text, "unalign", run.method.misalignment);
    logged.has_settings = true;
}

std::optional<Rank> read_rank_line(std::string_view text) {
    const std::size_t on = text.find(" on ");
    const std::size_t device = text.find(" device ", on);
    const std::size_t pci = text.find('[', device);
    const std::size_t model = text.find(']', pci);
    Rank rank;
    if (model == std::string_view::npos || device < on + 4 || !read_keyed(text, "", rank.rank) || rank.rank < 0 ||
        rank.rank >= max_logged_ranks || !read_keyed(text.substr(device), "device", rank.device)) {
        return std::nullopt;
    }
    read_keyed(text.substr(0, on), "Group", rank.group);
    read_keyed(text.substr(0, on), "Pid", rank.pid);
    rank.host = trim(text.substr(on + 4, device - on - 4));
    if (rank.device >= 0) rank.pci = text.substr(pci + 1, model - pci - 1);
    rank.model = trim(text.substr(model + 1));
    return rank;
}

bool read_optional_line(std::string_view text, LoggedRun& run) {
    Scanner in(text);
    Method& method = run.record.run.method;
    if (in.take("Reducing maxBytes")) return read_keyed(text, " to", run.reduced_max_bytes);
    if (in.take("Blocking Enabled")) {
        method.blocking = text.ends_with("(no barrier)") ? Method::wait_only : Method::wait_and_barrier;
    } else if (in.take("Parallel Init Enabled")) {
        method.parallel_init = true;
    } else if (in.take("Back end: ")) {
        run.record.run.backend = in.take_until(",");
    } else if (in.take("With ")) {
        read_rollcall_method(in.rest(), run);
    } else if (in.take("Verified ")) {
        CallCount& calls = run.record.run.calls;
        return read_keyed(text, "Verified", calls.verified) && read_keyed(text, " of", calls.made);
    } else if (in.take("Note: ")) {
        run.add_fact({"", Fact::note_key, std::string(in.rest())});
    } else if (in.take("Tag: ")) {
        const std::string key(in.take_until("="));
        if (key.empty() || !in.take("=")) return false;
        run.add_fact({"", Fact::tag_prefix + key, std::string(in.rest())});
    } else {
        return false;
    }
    return true;
}

bool is_decoration(std::string_view text) {
    constexpr std::string_view starts[] = {
        "Using devices",         "out-of-place",        "(B)",        "Errors with asterisks",
        "Per-Iteration Report",  "Writing JSON output", "Stored in ", "Note: speed was not judged",
        "Note: to find the GPU", "Algorithm by size: "};
    return text.empty() || std::ranges::any_of(starts, [&](auto start) { return text.starts_with(start); });
}

}  // namespace rollcall
