#include "compare/result.hpp"

#include <fmt/format.h>

#include "core/bytes.hpp"
#include "core/replay_rows.hpp"
#include "core/text.hpp"

namespace rollcall {

std::string describe(const Setup& setup) {
    return fmt::format("{} on {} ({}, {}{}{}{}{}{})", setup.test, count_of(setup.ranks, "rank"),
                       setup.backend.empty() ? "no back end" : setup.backend,
                       setup.model.empty() ? "model unknown" : setup.model,
                       setup.split.empty() ? "" : ", split by " + setup.split,
                       setup.workload.empty() ? "" : ", workload " + setup.workload,
                       setup.parts == 1 ? "" : fmt::format(" in {} parts", setup.parts),
                       setup.load.empty() ? "" : fmt::format(", beside {} products", setup.load),
                       setup.arrangement.empty() ? "" : ", " + setup.arrangement);
}

std::string describe_sweep(const CaseKey& which) {
    if (which.is_replayed()) return which.is_replayed_call() ? "each kind of call" : "the whole step";
    if (which.work_kind) {
        constexpr std::string_view nouns[] = {"products",          "patterns", "copies",
                                              "collectives alone", "products", "collectives"};
        return fmt::format("{} phase, {}{}", phase_of(*which.work_kind), nouns[static_cast<int>(*which.work_kind)],
                           which.of_slowest_gpu ? " of the slowest GPU" : "");
    }
    return fmt::format("{}{}{}{}", which.dtype, which.op == "none" ? "" : " " + which.op,
                       which.root < 0 ? "" : fmt::format(", root {}", which.root),
                       which.group < 0 ? "" : fmt::format(", group {}", which.group));
}

std::string describe_call(const CaseKey& which) {
    if (!which.is_replayed_call()) return which.call;
    return fmt::format("{} in {} ({}{})", which.call, which.group_name, which.dtype,
                       which.op.empty() || which.op == "none" ? "" : " " + which.op);
}

std::string describe_work_size(const CaseKey& which) {
    return which.bytes > 0 ? format_bytes(which.bytes) : which.shape;
}

std::string describe(const CaseKey& which) {
    if (which.is_replayed()) {
        return name_kind({.call = which.call,
                          .group = which.group_name,
                          .bytes = which.bytes,
                          .dtype = which.dtype,
                          .op = which.op});
    }
    if (which.work_kind) {
        const std::string size = describe_work_size(which);
        return fmt::format("{}{} ({} phase{}{})", name_work(*which.work_kind, which.dtype),
                           size.empty() ? "" : " of " + size, phase_of(*which.work_kind),
                           which.model.empty() ? "" : ", " + which.model, which.of_slowest_gpu ? ", slowest GPU" : "");
    }
    return fmt::format("{} ({}, {})", format_bytes(which.bytes), describe_sweep(which),
                       which.in_place ? "in place" : "out of place");
}

std::string list_sizes(const std::set<std::uint64_t>& sizes) {
    std::vector<std::string> names;
    names.reserve(sizes.size());
    for (const std::uint64_t bytes : sizes) names.push_back(format_bytes(bytes));
    return names.size() <= 4 ? list_of(names)
                             : fmt::format("{} sizes from {} to {}", names.size(), names.front(), names.back());
}

bool share_a_sweep(const CaseKey& one, const CaseKey& other) {
    if (one.is_replayed() || other.is_replayed())
        return one.is_replayed() == other.is_replayed() && one.is_replayed_call() == other.is_replayed_call();
    if (one.work_kind || other.work_kind)
        return one.work_kind == other.work_kind && one.of_slowest_gpu == other.of_slowest_gpu;
    return one.dtype == other.dtype && one.op == other.op && one.root == other.root && one.group == other.group;
}

std::string format_time_us(double time_us) {
    return fmt::format("{:.{}f}", time_us, time_us < 10 ? 3 : time_us < 100 ? 2 : time_us < 1000 ? 1 : 0);
}

}  // namespace rollcall
