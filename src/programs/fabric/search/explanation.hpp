#pragma once

#include <span>

#include "core/records.hpp"
#include "programs/fabric/search/fault.hpp"

namespace rollcall::search {

/// What the indices in a Fault refer to.
struct SearchContext {
    const Fabric& fabric;
    std::span<const Trial> trials;
    const std::vector<std::vector<Rank>>& ranks;  ///< by host and rail
};

Verdict verdict_for(Symptom symptom);

/// For a host's status: `slow`, `hung`.
std::string_view name_of(Symptom symptom);

/// `where` follows the symptom, as in `in allreduce`. `rate` is 0 unless the fault is about speed.
rollcall::Diagnosis diagnose_symptom(Symptom symptom, std::string_view where, double rate, double expected);

std::string describe_lost_host(const std::string& host);

/// The finding for a fault. Its `host` is set only if the fault is certainly in that host.
Finding explain(const Fault& fault, const SearchContext& context);

}  // namespace rollcall::search
