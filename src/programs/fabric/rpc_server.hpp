#pragma once

#include "control/watchdog.hpp"

namespace rollcall::fabric {

/// The fixed start of an `order` frame. A `collect` frame holds nothing else.
struct RpcHeader {
    std::uint64_t serial = 0;  ///< from 1, so that an request that is sent twice is carried out once
    double delay_s = 0;

    std::string followed_by(std::string_view body) const;
};

/// Where a process other than 0 gets its orders from the Dispatcher, and leaves its answers until they are collected.
class RpcServer {
public:
    /// Every process must have one before the first order is sent.
    explicit RpcServer(Watchdog& watchdog);

    /// Waits for the next order, and for the moment at which to begin it. Calls `idle` every few milliseconds.
    std::string next_request(const std::function<void()>& idle);
    void respond(std::string result);

private:
    struct State;
    std::shared_ptr<State> state_;
};

}  // namespace rollcall::fabric
