#include "workload/send.hpp"

#include <fmt/format.h>

#include <optional>

#include "core/errors.hpp"

namespace rollcall::workload {
namespace {

/// A `Call` has no field for a route, so each route is a collective of its own.
struct RoutedSend : Collective {
    Route route;
};

const Route& route_of(const Call& call) { return static_cast<const RoutedSend*>(call.collective)->route; }

bool is_member(int member, int members) { return member >= 0 && member < members; }

int step_of(const Route& route) { return route.to == Route::Kind::next ? 1 : -1; }

std::optional<int> receiver_of(const Route& route, int sender, int members) {
    if (!is_member(sender, members)) return std::nullopt;
    if (route.from && counted_from_start(*route.from, members) != sender) return std::nullopt;
    const int receiver =
        route.to == Route::Kind::member ? counted_from_start(route.to_member, members) : sender + step_of(route);
    return is_member(receiver, members) && receiver != sender ? std::optional(receiver) : std::nullopt;
}

std::optional<int> sender_to(const Route& route, int receiver, int members) {
    const int sender = route.from ? counted_from_start(*route.from, members) : receiver - step_of(route);
    return receiver_of(route, sender, members) == receiver ? std::optional(sender) : std::nullopt;
}

std::vector<Round> send_rounds(const Call& call, int member) {
    Round round;
    if (const auto receiver = receiver_of(route_of(call), member, call.ranks))
        round.push_back({Direction::send, *receiver, Side::input, 0, call.count});
    if (const auto sender = sender_to(route_of(call), member, call.ranks))
        round.push_back({Direction::receive, *sender, Side::output, 0, call.count});
    return {round};
}

std::vector<Segment> send_output(const Call& call, int member) {
    const auto sender = sender_to(route_of(call), member, call.ranks);
    return sender ? chunk_from(call, *sender, 0) : std::vector<Segment>{};
}

}  // namespace

std::shared_ptr<const Collective> send_along(const Route& route) {
    return std::make_shared<const RoutedSend>(RoutedSend{{.name = WorkloadCall::send,
                                                          .summary = "A member sends its input to one other.",
                                                          .expect = send_output,
                                                          .rounds = send_rounds,
                                                          .stages_in_place = true},
                                                         route});
}

void check_route(const Route& route, int members) {
    if (!route.from) {
        if (route.to != Route::Kind::member) return;
        throw UsageError("a send to one member needs its sender. Add from, or use gather if all members send.");
    }
    const int sender = counted_from_start(*route.from, members);
    if (!is_member(sender, members)) {
        throw UsageError(fmt::format("from: {} is outside the group, which has {} members. Give one from 0 to {}.",
                                     *route.from, members, members - 1));
    }
    if (receiver_of(route, sender, members)) return;
    throw UsageError(
        fmt::format("the send has no receiver: for member {} of a group of {}, to: {} is not another member. Change "
                    "from or to.",
                    sender, members, receiver_text(route)));
}

std::string receiver_text(const Route& route) {
    if (route.to == Route::Kind::member) return std::to_string(route.to_member);
    return route.to == Route::Kind::next ? "next" : "previous";
}

}  // namespace rollcall::workload
