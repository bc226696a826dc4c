#include "login/matrix/resume.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/text.hpp"

namespace rollcall::matrix {

MatrixPlan plan_of(const Matrix& matrix, const Cluster& cluster, const Environment& forwarded) {
    MatrixPlan plan{.name = matrix.name, .inherited = shareable_variables(forwarded)};
    std::erase_if(plan.inherited, [](const auto& variable) { return !affects_measurement(variable.first); });
    for (const HostSpec& host : cluster.hosts) plan.hosts.push_back(host.name);
    for (const Case& each : matrix.cases) plan.cases.push_back(each.planned);
    return plan;
}

std::string first_difference(const MatrixPlan& before, const MatrixPlan& now) {
    if (before.hosts != now.hosts) {
        const auto [was, is] = std::ranges::mismatch(before.hosts, now.hosts);
        if (was == before.hosts.end()) return fmt::format("{} was not among its hosts", *is);
        if (is == now.hosts.end()) return fmt::format("{} was among its hosts", *was);
        return fmt::format("it had the host {} where {} is now", *was, *is);
    }
    if (before.cases.size() != now.cases.size()) {
        return fmt::format("it had {}, not {}", count_of(before.cases.size(), "case"), now.cases.size());
    }
    if (const auto [was, is] = std::ranges::mismatch(before.cases, now.cases); was != before.cases.end()) {
        if (describe(*was) != describe(*is))
            return fmt::format("it had the case '{}' where '{}' is now", describe(*was), describe(*is));
        const std::size_t mark = is->digest.find(workload_digest_mark);
        if (mark != std::string::npos && !was->digest.ends_with(is->digest.substr(mark)))
            return fmt::format("the case '{}' had another workload", describe(*is));
        return fmt::format("the case '{}' had {}", describe(*is),
                           was->min_busbw != is->min_busbw ? "another limit" : "other GPUs, nodes or settings");
    }
    for (const auto& [name, value] : before.inherited) {
        const auto found = now.inherited.find(name);
        if (found == now.inherited.end() || found->second != value)
            return fmt::format("it was started with {}={}", name, value);
    }
    for (const auto& [name, value] : now.inherited) {
        if (!before.inherited.contains(name)) return fmt::format("{} was not set when it started", name);
    }
    return "";
}

}  // namespace rollcall::matrix
