#include "control/tcp_control_plane.hpp"

#include "core/codec.hpp"

namespace rollcall {
namespace {

/// Its calls have no timeout, because the watchdog handles a lost process.
class TcpControlPlane final : public ControlPlane {
public:
    explicit TcpControlPlane(SideChannel& channel) : channel_(channel), children_(channel.children()) {}

    int process() const override { return channel_.process(); }
    int processes() const override { return channel_.processes(); }
    bool uses_mpi() const override { return false; }

    void barrier() override {
        for (const int child : children_) channel_.receive(child);
        if (!is_process_0()) channel_.send(channel_.parent(), "");
        broadcast("");
    }

    std::string broadcast(std::string bytes) override {
        if (!is_process_0()) bytes = channel_.receive(channel_.parent());
        for (const int child : children_) channel_.send(child, bytes);
        return bytes;
    }

    std::vector<std::string> gather(const std::string& bytes) override {
        using Parts = std::vector<std::pair<int, std::string>>;
        Parts parts{{process(), bytes}};
        for (const int child : children_) {
            for (auto& part : decode<Parts>(channel_.receive(child))) parts.push_back(std::move(part));
        }
        if (!is_process_0()) {
            channel_.send(channel_.parent(), encode(parts));
            return {};
        }
        std::vector<std::string> all(processes());
        for (auto& [from, part] : parts) all.at(from) = std::move(part);
        return all;
    }

    // The side channel has a thread of its own.
    void poll() override {}
    void finalize() override {}

private:
    SideChannel& channel_;
    std::vector<int> children_;
};

}  // namespace

std::unique_ptr<ControlPlane> make_tcp_control_plane(SideChannel& channel) {
    return std::make_unique<TcpControlPlane>(channel);
}

}  // namespace rollcall
