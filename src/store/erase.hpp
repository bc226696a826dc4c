#pragma once

#include <string>

#include "store/handle.hpp"

namespace rollcall::store {

/// Takes a run out of every table, and corrects the offsets that point past it. Throws Failure.
void erase_run(hid_t file, const std::string& run_id);

}  // namespace rollcall::store
