#pragma once

#include <cstddef>
#include <cstdint>

#include "core/bytes.hpp"

namespace rollcall::workload {

constexpr std::size_t max_workload_bytes = 4 * MiB;
constexpr int max_workload_ranks = 1 << 20;
constexpr std::size_t max_listed_ranks = 1 << 22;  ///< in all lists of a file, with their ranges expanded
constexpr std::size_t max_listed_names = 256;
constexpr int max_block_depth = 5;
constexpr int max_step_calls = 200'000;  ///< with the repeats expanded
constexpr std::size_t max_call_kinds = 4096;
constexpr std::uint64_t max_call_bytes = 1024 * GiB;
constexpr int max_alltoallv_members = 1024;
constexpr std::size_t max_alltoallv_pairs = 1 << 24;  ///< of all the different alltoallv calls in a step

}  // namespace rollcall::workload
