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

/// Sends one request to every process in `addresses` except `self`. It tries one process on each host first. If that
/// one is unreachable, so are the rest, so a lost host costs one timeout. Call it on the loop's thread.
void query_all(net::Loop& loop, const std::vector<net::Address>& addresses, int self, Query request);

}  // namespace rollcall
