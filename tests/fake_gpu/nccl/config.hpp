#pragma once

#include <climits>
#include <cstddef>

namespace fake_gpu {

/// Laid out as NCCL 2.28's ncclConfig_t, whichever header this is built with. Each version only appends to it.
struct Config {
    static constexpr unsigned expected_magic = 0xcafebeef;
    static constexpr int unset = INT_MIN;

    std::size_t size = sizeof(Config);
    unsigned magic = expected_magic;
    unsigned version = 22800;
    int blocking = unset;
    int cluster_size = unset;
    int min_ctas = unset;
    int max_ctas = unset;
    const char* net_name = nullptr;
    int split_share = unset;
    int traffic_class = unset;
    const char* name = nullptr;
    int collnet = unset;
    int cta_policy = unset;
    int shrink_share = unset;
    int nvls_ctas = unset;
    int channels_per_peer = unset;
    int nvlink_centric = unset;
};

/// Checks the caller's ncclConfig_t, which may be null. A number stays unset if it lies beyond the struct's `size`, or
/// is newer than the struct's `version` or the library's.
Config read_config(const void* given);

}  // namespace fake_gpu
