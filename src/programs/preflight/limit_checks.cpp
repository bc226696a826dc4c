#include <fmt/format.h>

#include "core/bytes.hpp"
#include "programs/preflight/checks.hpp"

namespace rollcall::diagnose {
namespace {

std::string amount(const Reading& bytes) { return bytes.value == unlimited ? "unlimited" : format_bytes(bytes.value); }

bool is_under(const Reading& reading, std::uint64_t least) { return static_cast<std::uint64_t>(reading.value) < least; }

/// From 2.28 NCCL sizes its threads' stacks itself.
bool trusts_the_stack_limit(const HostState& host) {
    const std::string version = value_of(host.software, "nccl_version");
    return version.starts_with("2.") && std::strtol(version.c_str() + 2, nullptr, 10) < 28;
}

}  // namespace

Remarks check_locked_memory(const HostState& host, const Peers& /*peers*/) {
    const Reading& limit = host.limits.locked_bytes;
    if (!limit.is_known()) return {{Standing::unchecked, limit.problem}};
    if (!is_under(limit, GiB)) return {{Standing::okay, limit.value == unlimited ? "unlimited" : "1 GiB or more"}};
    if (!host.system.rdma_problem.empty())
        return {{Standing::unchecked, amount(limit) + ", and " + host.system.rdma_problem}};
    if (ports_in_use(host).empty()) return {{Standing::needless, amount(limit) + ", and no RDMA port is in use"}};
    return {{Standing::failed, fmt::format("locked memory is limited to {}, too little for RDMA. Set memlock to "
                                           "unlimited in /etc/security/limits.conf, "
                                           "LimitMEMLOCK=infinity for slurmd, or --ulimit memlock=-1 for a container.",
                                           amount(limit))}};
}

Remarks check_stack(const HostState& host, const Peers& /*peers*/) {
    const Reading& limit = host.limits.stack_bytes;
    if (!limit.is_known()) return {{Standing::unchecked, limit.problem}};
    if (is_under(limit, 8 * MiB))
        return {{Standing::note, amount(limit) + ", which NCCL can overrun. Set ulimit -s 8192."}};
    if (limit.value == unlimited && trusts_the_stack_limit(host))
        return {
            {Standing::note, "unlimited, which before NCCL 2.28 gives its threads only 2 MiB. Set ulimit -s 8192."}};
    return {{Standing::okay, amount(limit)}};
}

Remarks check_descriptors(const HostState& host, const Peers& /*peers*/) {
    const Reading& limit = host.limits.descriptors;
    if (!limit.is_known()) return {{Standing::unchecked, limit.problem}};
    if (!is_under(limit, 4096)) return {{Standing::okay, fmt::format("up to {}", limit.value)}};
    return {{Standing::note,
             fmt::format("at most {}, which a large job can use up. Raise nofile in /etc/security/limits.conf.",
                         limit.value)}};
}

Remarks check_shm(const HostState& host, const Peers& /*peers*/) {
    const Reading& room = host.limits.shm_free_bytes;
    if (!room.is_known()) return {{Standing::unchecked, room.problem}};
    if (!is_under(room, GiB)) return {{Standing::okay, "1 GiB or more is free"}};
    return {{is_under(room, MiB) ? Standing::failed : Standing::note,
             fmt::format("/dev/shm has only {} free. Clear it, or give the container --shm-size=1g.", amount(room))}};
}

}  // namespace rollcall::diagnose
