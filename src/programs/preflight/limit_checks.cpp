#include <fmt/format.h>

#include "core/bytes.hpp"
#include "programs/preflight/checks.hpp"
#include "programs/preflight/port_selection.hpp"

namespace rollcall::preflight {
namespace {

std::string amount(const Reading& bytes) { return bytes.value == unlimited ? "unlimited" : format_bytes(bytes.value); }

bool is_under(const Reading& reading, std::uint64_t least) { return static_cast<std::uint64_t>(reading.value) < least; }

/// From 2.28 NCCL sizes its threads' stacks itself.
bool nccl_uses_stack_limit(const HostState& host) {
    const std::string version = value_of(host.software, "nccl_version");
    return version.starts_with("2.") && std::strtol(version.c_str() + 2, nullptr, 10) < 28;
}

}  // namespace

CheckResults check_locked_memory(const HostState& host, const Peers& /*peers*/) {
    const Reading& limit = host.limits.locked_bytes;
    if (!limit.is_known()) return {{CheckStatus::unchecked, limit.problem}};
    if (!is_under(limit, GiB)) return {{CheckStatus::ok, limit.value == unlimited ? "unlimited" : "1 GiB or more"}};
    if (!host.system.rdma_problem.empty())
        return {{CheckStatus::unchecked, amount(limit) + ", and " + host.system.rdma_problem}};
    if (ports_in_use(host).empty())
        return {{CheckStatus::not_applicable, amount(limit) + ", and no RDMA port is in use"}};
    return {diagnosed(
        CheckStatus::failed,
        fmt::format(
            "locked memory is limited to {}, which is too little for RDMA. Set memlock to unlimited in "
            "/etc/security/limits.conf, or LimitMEMLOCK=infinity for slurmd, or --ulimit memlock=-1 for a container.",
            amount(limit)),
        setup_problem("too little locked memory for RDMA", "set memlock to unlimited"))};
}

CheckResults check_stack(const HostState& host, const Peers& /*peers*/) {
    const Reading& limit = host.limits.stack_bytes;
    if (!limit.is_known()) return {{CheckStatus::unchecked, limit.problem}};
    if (is_under(limit, 8 * MiB))
        return {
            {CheckStatus::note, amount(limit) + ", which may be too small for NCCL's threads. Set ulimit -s 8192."}};
    if (limit.value == unlimited && nccl_uses_stack_limit(host))
        return {
            {CheckStatus::note, "unlimited, so the threads of NCCL before 2.28 get only 2 MiB. Set ulimit -s 8192."}};
    return {{CheckStatus::ok, amount(limit)}};
}

CheckResults check_descriptors(const HostState& host, const Peers& /*peers*/) {
    const Reading& limit = host.limits.descriptors;
    if (!limit.is_known()) return {{CheckStatus::unchecked, limit.problem}};
    if (!is_under(limit, 4096)) return {{CheckStatus::ok, fmt::format("up to {}", limit.value)}};
    return {
        {CheckStatus::note,
         fmt::format(
             "at most {} open files, which may be too few for a large job. Raise nofile in /etc/security/limits.conf.",
             limit.value)}};
}

CheckResults check_shm(const HostState& host, const Peers& /*peers*/) {
    const Reading& free_bytes = host.limits.shm_free_bytes;
    if (!free_bytes.is_known()) return {{CheckStatus::unchecked, free_bytes.problem}};
    if (!is_under(free_bytes, GiB)) return {{CheckStatus::ok, "1 GiB or more is free"}};
    return {diagnosed(
        is_under(free_bytes, MiB) ? CheckStatus::failed : CheckStatus::note,
        fmt::format("/dev/shm has only {} free. Delete unused files there, or give the container --shm-size=1g.",
                    amount(free_bytes)),
        setup_problem("/dev/shm is full", "delete unused files there"))};
}

}  // namespace rollcall::preflight
