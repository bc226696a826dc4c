#pragma once

#include "control/watchdog.hpp"

namespace rollcall::fabric {

/// Process 0 gives each process an order over the side channel, and collects the answers. Unlike a collective, that
/// ends whoever is lost. It opens only short connections, a few hundred at a time.
class RpcClient {
public:
    /// One that does not answer for `patience_s` is given up; with 0, only one that has ended.
    RpcClient(Watchdog& watchdog, int processes, double patience_s);

    struct Batch {
        std::vector<std::string> requests;                              ///< by process
        bool starts_together = false;                                   ///< rather than as each arrives
        std::function<std::string(const std::string& request)> handle;  ///< process 0's own
        std::function<void()> idle;                                     ///< called every few milliseconds while waiting
    };

    /// The answers, by process. Nothing for one that is lost, now or before.
    std::vector<std::optional<std::string>> run(Batch batch);

    bool is_lost(int process) const { return is_lost_[process]; }

private:
    struct PendingBatch;

    Watchdog& watchdog_;
    double patience_s_;
    std::vector<bool> is_lost_;
    std::uint64_t serial_ = 0;
    double delivery_s_ = 0;  ///< how long the last orders took to reach all
};

}  // namespace rollcall::fabric
