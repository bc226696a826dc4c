#pragma once

#include "control/net.hpp"

namespace rollcall {

struct Query {
    net::Kind kind;
    std::string body;
    net::Seconds limit;  ///< for each request
    std::function<void(int process, const net::Reply& reply)> on_reply;
    std::function<void()> on_finish;
};

/// Sends one request to every process in `addresses` but `self`. It tries one process of each host first, and counts
/// the rest of an unreachable host as unreachable too, so that a lost host costs one wait. For the loop's thread.
void query_all(net::Loop& loop, const std::vector<net::Address>& addresses, int self, Query request);

}  // namespace rollcall
