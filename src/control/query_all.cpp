#include "control/query_all.hpp"

#include <map>

namespace rollcall {

void query_all(net::Loop& loop, const std::vector<net::Address>& addresses, int self, Query request) {
    std::map<std::string, std::vector<std::pair<int, net::Address>>> by_host;
    const auto waiting = std::make_shared<int>(0);
    for (int process = 0; process < std::ssize(addresses); ++process) {
        if (process == self || addresses[process].port == 0) continue;
        by_host[addresses[process].ip].emplace_back(process, addresses[process]);
        ++*waiting;
    }
    if (*waiting == 0) return request.on_finish();

    const auto shared = std::make_shared<const Query>(std::move(request));
    const auto finish_one = [shared, waiting](int process, const net::Reply& reply) {
        shared->on_reply(process, reply);
        if (--*waiting == 0) shared->on_finish();
    };
    for (const auto& entry : by_host) {
        const auto ask_the_rest = [&loop, shared, finish_one, all = entry.second](const net::Reply& first) {
            finish_one(all.front().first, first);
            for (std::size_t i = 1; i < all.size(); ++i) {
                const auto done = [finish_one, process = all[i].first](const net::Reply& reply) {
                    finish_one(process, reply);
                };
                if (first.outcome == net::Reply::Outcome::unreachable) {
                    done(first);
                } else {
                    loop.request(all[i].second, shared->kind, shared->body, shared->limit, done);
                }
            }
        };
        loop.request(entry.second.front().second, shared->kind, shared->body, shared->limit, ask_the_rest);
    }
}

}  // namespace rollcall
