#include "control/net.hpp"

#include <asio/io_context.hpp>
#include <asio/ip/tcp.hpp>
#include <asio/ip/v6_only.hpp>
#include <asio/post.hpp>
#include <asio/read.hpp>
#include <asio/signal_set.hpp>
#include <asio/steady_timer.hpp>
#include <asio/write.hpp>
#include <deque>
#include <future>
#include <thread>
#include <utility>

namespace rollcall::net {
namespace detail {

using asio::ip::tcp;
using namespace std::chrono_literals;

// These limits keep a process well under the usual limit of 1,024 descriptors.
constexpr std::size_t max_requests = 256;
constexpr std::size_t max_unidentified = 256;

struct Header {
    static constexpr std::uint32_t rollcall = 0x4c4c4f52;

    std::uint32_t magic = rollcall;
    std::uint32_t kind = 0;
    std::uint64_t bytes = 0;
    Token token{};
};

std::string ip_of(const tcp::endpoint& endpoint) {
    const asio::ip::address address = endpoint.address();
    const bool is_mapped = address.is_v6() && address.to_v6().is_v4_mapped();
    return is_mapped ? make_address_v4(asio::ip::v4_mapped, address.to_v6()).to_string() : address.to_string();
}

class TcpLink final : public Link, public std::enable_shared_from_this<TcpLink> {
public:
    /// `unwritten` counts the frames that all links have yet to write.
    TcpLink(tcp::socket connected, const Token& token, int& unwritten)
        : socket(std::move(connected)), token_(token), unwritten_(unwritten) {}

    void start() {
        asio::error_code ignored;
        socket.set_option(tcp::no_delay(true), ignored);
        fcntl(socket.native_handle(), F_SETFD, FD_CLOEXEC);
        read();
    }

    void send(Kind kind, std::string body) override {
        const Header header{.kind = static_cast<std::uint32_t>(kind), .bytes = body.size(), .token = token_};
        outbox_.emplace_back(header, std::move(body));
        ++unwritten_;
        if (outbox_.size() == 1) write();
    }

    void close() override {
        on_frame = nullptr;
        on_close = nullptr;
        is_closing_ = true;
        asio::error_code ignored;
        if (outbox_.empty()) socket.close(ignored);
    }

    std::string local_ip() const override {
        asio::error_code ignored;
        return ip_of(socket.local_endpoint(ignored));
    }

    std::string remote_ip() const override {
        asio::error_code ignored;
        return ip_of(socket.remote_endpoint(ignored));
    }

    tcp::socket socket;

private:
    void read() {
        asio::async_read(socket, asio::buffer(&header_, sizeof header_),
                         [this, self = shared_from_this()](auto error, auto) {
                             const auto kind = static_cast<Kind>(header_.kind);
                             const bool is_ours = header_.magic == Header::rollcall && header_.token == token_ &&
                                                  header_.kind <= static_cast<std::uint32_t>(Kind::result) &&
                                                  header_.bytes <= max_body_bytes(kind);
                             if (error || !is_ours) return on_lost();
                             body_.resize(header_.bytes);
                             asio::async_read(socket, asio::buffer(body_), [this, self, kind](auto body_error, auto) {
                                 if (body_error) return on_lost();
                                 // The handler is copied because it may replace itself.
                                 if (const auto handle = on_frame) handle(kind, std::exchange(body_, {}));
                                 if (!is_closing_) read();
                             });
                         });
    }

    void write() {
        const auto& [header, body] = outbox_.front();
        const std::array<asio::const_buffer, 2> buffers{asio::buffer(&header, sizeof header), asio::buffer(body)};
        asio::async_write(socket, buffers,
                          [this, self = shared_from_this()](auto /*error: the next read reports it*/, auto) {
                              outbox_.pop_front();
                              --unwritten_;
                              if (!outbox_.empty()) return write();
                              if (is_closing_) close();
                          });
    }

    void on_lost() {
        const auto notify = std::exchange(on_close, nullptr);
        close();
        if (notify) notify();
    }

    Token token_;
    int& unwritten_;
    Header header_;
    std::string body_;
    std::deque<std::pair<Header, std::string>> outbox_;
    bool is_closing_ = false;
};

/// Calls the handler of a link's first frame, then closes the link unless the handler has set `on_frame`.
void hand_over(const LinkPtr& link, const std::function<void()>& handler) {
    link->on_frame = nullptr;
    link->on_close = nullptr;
    handler();
    if (!link->on_frame) link->close();
}

}  // namespace detail

using namespace detail;

struct Loop::State {
    struct Request {
        Address to;
        Kind kind;
        std::string body;
        Seconds limit;
        std::function<void(Reply)> done;
    };

    void accept() {
        acceptor.async_accept([this](asio::error_code error, tcp::socket socket) {
            if (error) return after(50ms, [this] { accept(); });
            const auto link = std::make_shared<TcpLink>(std::move(socket), token, unwritten);
            link->on_frame = [this, raw = link.get()](Kind kind, std::string body) {
                const LinkPtr known = raw->shared_from_this();
                std::erase(unidentified, known);
                hand_over(known, [&] { serve(known, kind, std::move(body)); });
            };
            link->on_close = [this, raw = link.get()] { std::erase(unidentified, raw->shared_from_this()); };
            link->start();
            unidentified.push_back(link);
            if (unidentified.size() > max_unidentified) {
                unidentified.front()->close();
                unidentified.pop_front();
            }
            accept();
        });
    }

    void start_requests() {
        for (; open_requests < max_requests && !requests.empty(); requests.pop_front()) {
            ++open_requests;
            start(std::make_shared<Request>(std::move(requests.front())));
        }
    }

    void start(const std::shared_ptr<Request>& request) {
        const auto link = std::make_shared<TcpLink>(tcp::socket(io), token, unwritten);
        const auto outcome_if_late = std::make_shared<Reply::Outcome>(Reply::Outcome::unreachable);
        // The timer's handler keeps the link alive, so the link's own handlers need not.
        const auto finish = [this, request, weak = std::weak_ptr(link)](Reply reply) {
            const auto done = std::exchange(request->done, nullptr);
            if (!done) return;
            reply.link = weak.lock();
            hand_over(reply.link, [&] { done(reply); });
            --open_requests;
            start_requests();
        };
        after(request->limit, [link, finish, outcome_if_late] { finish({*outcome_if_late}); });

        asio::error_code not_an_ip;
        const tcp::endpoint endpoint(asio::ip::make_address(request->to.ip, not_an_ip), request->to.port);
        if (not_an_ip) return;
        link->socket.async_connect(endpoint, [=](asio::error_code error) {
            if (!request->done) return;
            const bool is_refused = error == asio::error::connection_refused || error == asio::error::connection_reset;
            if (error) return finish({is_refused ? Reply::Outcome::refused : Reply::Outcome::unreachable});
            *outcome_if_late = Reply::Outcome::unanswered;
            link->on_frame = [finish](Kind kind, std::string body) {
                finish({Reply::Outcome::answered, kind, std::move(body)});
            };
            link->on_close = [finish] { finish({Reply::Outcome::refused}); };
            link->start();
            link->send(request->kind, std::move(request->body));
        });
    }

    void after(Seconds delay, std::function<void()> task) {
        const auto timer =
            std::make_shared<asio::steady_timer>(io, std::chrono::duration_cast<std::chrono::microseconds>(delay));
        timer->async_wait([timer, task = std::move(task)](auto) { task(); });
    }

    void await_signal() {
        signals.async_wait([this](asio::error_code error, int signal) {
            if (error) return;
            on_signal(signal);
            await_signal();
        });
    }

    void stop_when_written(int tries_left) {
        if (unwritten == 0 || tries_left == 0) return io.stop();
        after(5ms, [this, tries_left] { stop_when_written(tries_left - 1); });
    }

    int unwritten = 0;
    asio::io_context io{1};
    asio::executor_work_guard<asio::io_context::executor_type> work{io.get_executor()};
    tcp::acceptor acceptor{io};
    asio::signal_set signals{io};
    Token token{};
    std::function<void(const LinkPtr&, Kind, std::string)> serve;
    std::function<void(int)> on_signal;
    std::deque<LinkPtr> unidentified;
    std::deque<Request> requests;
    std::size_t open_requests = 0;
    std::thread thread;
};

Loop::Loop() : state_(std::make_unique<State>()) {
    state_->thread = std::thread([this] { state_->io.run(); });
}

Loop::~Loop() { stop(); }

void Loop::stop() {
    if (!state_->thread.joinable()) return;
    post([this] { state_->stop_when_written(200); });
    state_->thread.join();
}

void Loop::post(std::function<void()> task) { asio::post(state_->io, std::move(task)); }

void Loop::after(Seconds delay, std::function<void()> task) {
    post([this, delay, task = std::move(task)] { state_->after(delay, task); });
}

void Loop::run(const std::function<void()>& task) {
    const auto wrapped = std::make_shared<std::packaged_task<void()>>(task);
    auto finished = wrapped->get_future();
    post([wrapped] { (*wrapped)(); });
    finished.get();
}

void Loop::on_signals(const std::vector<int>& signals, std::function<void(int)> handle) {
    state_->on_signal = std::move(handle);
    for (const int signal : signals) state_->signals.add(signal);
    state_->await_signal();
}

void Loop::set_token(const Token& token) { state_->token = token; }

std::optional<std::uint16_t> Loop::listen(bool loopback_only, const std::vector<std::uint16_t>& ports,
                                          std::function<void(const LinkPtr&, Kind, std::string)> serve) {
    using asio::ip::address;
    const std::vector<address> bind_addresses =
        loopback_only ? std::vector<address>{asio::ip::address_v4::loopback()}
                      : std::vector<address>{asio::ip::address_v6::any(), asio::ip::address_v4::any()};
    tcp::acceptor& acceptor = state_->acceptor;
    for (const std::uint16_t port : ports) {
        for (const address& address_to_bind : bind_addresses) {
            const tcp::endpoint endpoint(address_to_bind, port);
            asio::error_code error;
            acceptor.close(error);
            acceptor.open(endpoint.protocol(), error);
            if (!error && address_to_bind.is_v6()) acceptor.set_option(asio::ip::v6_only(false), error);
            if (!error) acceptor.set_option(tcp::acceptor::reuse_address(true), error);
            if (!error) acceptor.bind(endpoint, error);
            if (!error) acceptor.listen(tcp::acceptor::max_listen_connections, error);
            if (error == asio::error::address_in_use) break;
            if (error) continue;
            fcntl(acceptor.native_handle(), F_SETFD, FD_CLOEXEC);
            state_->serve = std::move(serve);
            state_->accept();
            return acceptor.local_endpoint().port();
        }
    }
    return std::nullopt;
}

void Loop::request(const Address& to, Kind kind, std::string body, Seconds limit, std::function<void(Reply)> done) {
    state_->requests.push_back({to, kind, std::move(body), limit, std::move(done)});
    state_->start_requests();
}

}  // namespace rollcall::net
