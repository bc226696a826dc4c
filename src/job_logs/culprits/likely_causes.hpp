#pragma once

// What each finding most often means, and what to do about it.

namespace rollcall::job_logs::likely_causes {

constexpr const char* host_stopped =
    "Its process is stuck or busy outside communication, for example in data loading, a checkpoint or a lock, or it "
    "took another branch of the program. Read the end of its output, and its stack if it still runs.";

constexpr const char* gpu_stopped =
    "Its GPU failed, or is stuck in an earlier kernel. Read the end of its output and its host's kernel log, and test "
    "its GPU.";

constexpr const char* process_died =
    "Its process crashed or was killed, for example for lack of memory, or its host went down. Read the end of its "
    "output and its host's kernel log.";

constexpr const char* program_differs =
    "The program does not make the same calls on every rank, for example because a branch or a tensor's shape depends "
    "on the rank's data. The hardware is not at fault.";

constexpr const char* network_or_gpu =
    "The network between these ranks failed, or one of their GPUs did. Test their hosts.";

constexpr const char* network_or_unstarted =
    "The network between these ranks failed, or one of their GPUs did. Test their hosts. With "
    "TORCH_NCCL_ENABLE_TIMING=1, the next dumps will also show a GPU that never started the call.";

constexpr const char* collect_dumps =
    "One of those ranks may be the culprit, or their files were not collected. Add the dumps and the output of every "
    "host.";

}  // namespace rollcall::job_logs::likely_causes
