#pragma once

#include "control/net.hpp"

namespace rollcall {

struct Canvass {
    net::Kind kind;
    std::string body;
    net::Seconds limit;  ///< for each request
    std::function<void(int process, const net::Reply& reply)> on_reply;
    std::function<void()> on_finish;
};

/// Sends one request to every process in `book` but `self`. It tries one process of each host first, and counts the
/// rest of an unreachable host as unreachable too, so that a lost host costs one wait. For the loop's thread.
void canvass(net::Loop& loop, const std::vector<net::Address>& book, int self, Canvass request);

}  // namespace rollcall
