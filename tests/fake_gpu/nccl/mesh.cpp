#include "nccl/mesh.hpp"

#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <cerrno>
#include <map>

#include "nccl/errors.hpp"

namespace fake_gpu {
namespace {

std::string describe(const Signature& signature) {
    if (signature.kind == Kind::window) return fmt::format("the registration of a window of {} bytes", signature.count);
    const auto kind = signature.point_to_point() ? "send or recv" : name_of(signature.kind);
    const auto [algorithm, protocol, channels] = signature.choice;
    return fmt::format("{} (count {}, type {}, op {}, root {}){}", kind, signature.count, name_of(signature.type),
                       name_of(signature.op), signature.root,
                       signature.choice.is_made()
                           ? fmt::format(" by {}/{} on {} channels", name_of(algorithm), name_of(protocol), channels)
                           : "");
}

/// The messages that take turns on one direction of one socket.
class MessageQueue {
public:
    MessageQueue(int rank, int descriptor) : rank_(rank), descriptor_(descriptor) {}

    void add(Message& message) { messages_.push_back(&message); }
    bool finished() const { return next_ == messages_.size(); }
    bool sending() const { return messages_.front()->direction == Direction::out; }
    pollfd interest() const { return {descriptor_, static_cast<short>(sending() ? POLLOUT : POLLIN), 0}; }

    /// Moves what the socket takes or has now.
    void advance() {
        Message& message = *messages_[next_];
        const std::size_t header_done = std::min(done_, sizeof(Header));
        const auto header = std::as_writable_bytes(std::span(sending() ? &message.header : &arrived_, 1));
        const auto payload = message.payload.subspan(done_ - header_done);
        iovec parts[] = {{header.data() + header_done, header.size() - header_done}, {payload.data(), payload.size()}};
        msghdr request{.msg_iov = parts, .msg_iovlen = 2};

        const auto moved = sending() ? sendmsg(descriptor_, &request, MSG_DONTWAIT | MSG_NOSIGNAL)
                                     : recvmsg(descriptor_, &request, MSG_DONTWAIT);
        if (moved < 0 && (errno == EAGAIN || errno == EINTR)) return;
        if (moved <= 0) {
            throw NcclFailure(ncclRemoteError, fmt::format("rank {} lost its link to a peer", rank_),
                              Cause::environment);
        }
        done_ += moved;
        if (!sending() && done_ >= sizeof(Header)) accept_header(message);
        if (done_ == sizeof(Header) + message.payload.size()) {
            done_ = 0;
            ++next_;
        }
    }

private:
    void accept_header(Message& message) const {
        if (arrived_.signature != message.header.signature) {
            throw NcclFailure(ncclInvalidUsage, fmt::format("mismatched calls: rank {} is in {}, but rank {} in {}",
                                                            rank_, describe(message.header.signature), message.peer,
                                                            describe(arrived_.signature)));
        }
        message.header = arrived_;
    }

    int rank_;
    int descriptor_;
    std::vector<Message*> messages_;
    std::size_t next_ = 0;
    std::size_t done_ = 0;
    Header arrived_;
};

}  // namespace

void Mesh::exchange(std::span<Message> messages) const {
    std::map<std::pair<int, Direction>, MessageQueue> queues;
    for (auto& message : messages) {
        const std::pair key(message.peer, message.direction);
        queues.try_emplace(key, rank_, links_[message.peer].descriptor()).first->second.add(message);
    }

    std::vector<pollfd> interests;
    while (!queues.empty()) {
        interests.clear();
        for (const auto& entry : queues) interests.push_back(entry.second.interest());
        if (poll(interests.data(), interests.size(), -1) < 0) {
            require(errno == EINTR, ncclSystemError, "cannot wait for the peers");
        }
        auto interest = interests.begin();
        for (auto& entry : queues) {
            if ((interest++)->revents != 0) entry.second.advance();
        }
        std::erase_if(queues, [](const auto& entry) { return entry.second.finished(); });
    }
}

void Mesh::shut_down() const {
    for (const auto& link : links_) link.shut_down();
}

}  // namespace fake_gpu
