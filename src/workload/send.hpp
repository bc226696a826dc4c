#pragma once

#include <memory>
#include <string>

#include "collectives/collective.hpp"
#include "workload/workload.hpp"

// A workload's `send`, described as a collective so that it is made and verified as any other is.

namespace rollcall::workload {

/// A member that neither sends nor receives has an empty round and no output.
std::shared_ptr<const Collective> send_along(const Route& route);

/// Throws UsageError unless a group of this size has the sender, and another member that receives.
void check_route(const Route& route, int members);

/// The value of `to`: `next`, `previous` or a member's number.
std::string receiver_text(const Route& route);

/// The place that `position` means among `size`, where a negative one counts from the end. It may be out of range.
inline int counted_from_start(int position, int size) { return position < 0 ? position + size : position; }

}  // namespace rollcall::workload
