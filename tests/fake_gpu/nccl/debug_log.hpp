#pragma once

#include <string_view>

// NCCL_DEBUG. Like NCCL, and unlike the other settings, its three variables are read once, at the first line.
namespace fake_gpu {

/// `subsystems` is those that the line belongs to, such as `INIT,NET`.
void log_info(std::string_view subsystems, int device, std::string_view text);
/// The line has the calling thread's device, as in NCCL.
void log_warning(std::string_view text);
/// For a thread of the stand-in's own, which NCCL would have bound to the communicator's device.
void set_thread_device(int device);
int device_of_thread();

/// As NCCL compares the words of its variables: in any letter case.
bool same_word(std::string_view one, std::string_view other);

/// As a communicator is asked for.
void log_version(int rank);

}  // namespace fake_gpu
