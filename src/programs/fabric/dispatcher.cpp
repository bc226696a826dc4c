#include "programs/fabric/dispatcher.hpp"

#include <thread>

#include "core/stopwatch.hpp"
#include "programs/fabric/in_tray.hpp"

namespace rollcall {

/// One errand's requests, on the loop's thread. Each process is asked in turn until it has answered or is lost.
struct Dispatcher::Circuit : std::enable_shared_from_this<Circuit> {
    using Kind = net::Kind;
    using Outcome = net::Reply::Outcome;

    /// Fewer than the loop allows, so that no request waits there while its delay runs out, nor does a roll call.
    static constexpr int most_at_once = 200;
    static constexpr net::Seconds request_limit{3};
    static constexpr net::Seconds pause_after_a_miss{0.1};

    struct Recipient {
        std::string order;
        bool has_order = false;
        int misses = 0;  ///< in a row
        double silent_since_s = 0;
    };

    Circuit(Watchdog& watching, std::size_t processes)
        : watchdog(watching), recipients(processes), answers(processes) {}

    void ask_more() {
        for (; open < most_at_once && !queue.empty(); queue.pop_front()) {
            ++open;
            const int process = queue.front();
            Recipient& recipient = recipients[process];
            if (recipient.misses == 0) recipient.silent_since_s = clock.elapsed_s();
            watchdog.loop().request(
                watchdog.channel().addresses()[process], recipient.has_order ? Kind::collect : Kind::order,
                Docket{serial, start_s - clock.elapsed_s()}.followed_by(recipient.order), request_limit,
                [self = shared_from_this(), process](const net::Reply& reply) { self->hear(process, reply); });
        }
        if (open == 0) finished.set_value();
    }

    void hear(int process, const net::Reply& reply) {
        Recipient& recipient = recipients[process];
        if (reply.outcome != Outcome::answered) return miss(process, reply.outcome);
        if (!recipient.has_order && recipient.misses == 0) delivery_s = clock.elapsed_s();
        recipient = {.has_order = true};
        if (reply.kind == Kind::result) answers[process] = reply.body;
        const bool is_at_work = reply.kind == Kind::busy && reply.body.empty();
        end_turn(process, is_at_work);
    }

    // One miss may be no more than this process having been suspended.
    void miss(int process, Outcome outcome) {
        watchdog.note_lost_neighbour();
        Recipient& recipient = recipients[process];
        const bool is_overdue = patience_s > 0 && clock.elapsed_s() - recipient.silent_since_s >= patience_s;
        if (++recipient.misses > 1 && (is_overdue || outcome == Outcome::refused)) {
            some_are_unreachable |= outcome == Outcome::unreachable;
            return end_turn(process, false);
        }
        watchdog.loop().after(pause_after_a_miss,
                              [self = shared_from_this(), process] { self->end_turn(process, true); });
    }

    void end_turn(int process, bool asks_again) {
        --open;
        if (asks_again) queue.push_back(process);
        ask_more();
    }

    Watchdog& watchdog;
    std::vector<Recipient> recipients;
    std::vector<std::optional<std::string>> answers;
    std::uint64_t serial = 0;
    double patience_s = 0;
    double start_s = 0;

    const Stopwatch clock{};
    std::deque<int> queue;
    int open = 0;
    double delivery_s = 0;
    bool some_are_unreachable = false;
    std::promise<void> finished;
};

Dispatcher::Dispatcher(Watchdog& watchdog, int processes, double patience_s)
    : watchdog_(watchdog), patience_s_(patience_s), is_lost_(processes) {}

std::vector<std::optional<std::string>> Dispatcher::run(Errand errand) {
    constexpr std::chrono::milliseconds glance{5};
    constexpr double margin = 2;
    const auto circuit = std::make_shared<Circuit>(watchdog_, is_lost_.size());
    circuit->serial = ++serial_;
    circuit->patience_s = patience_s_;
    circuit->start_s = errand.starts_together ? margin * delivery_s_ : 0;
    for (int process = 1; process < std::ssize(is_lost_); ++process) {
        if (is_lost_[process]) continue;
        circuit->recipients[process].order = std::move(errand.orders[process]);
        circuit->queue.push_back(process);
    }
    const std::future<void> finished = circuit->finished.get_future();
    watchdog_.loop().post([circuit] { circuit->ask_more(); });

    for (double left_s = 0; (left_s = circuit->start_s - circuit->clock.elapsed_s()) > 0; errand.idle())
        std::this_thread::sleep_for(std::min<net::Seconds>(net::Seconds(left_s), glance));
    std::string own = errand.carry_out(errand.orders[0]);
    while (finished.wait_for(glance) != std::future_status::ready) errand.idle();

    if (circuit->some_are_unreachable) watchdog_.exit_if_isolated();
    delivery_s_ = circuit->delivery_s;
    circuit->answers[0] = std::move(own);
    for (std::size_t process = 0; process < is_lost_.size(); ++process) is_lost_[process] = !circuit->answers[process];
    return std::move(circuit->answers);
}

}  // namespace rollcall
