#pragma once

#include <optional>
#include <string>

#include "nccl/links.hpp"
#include "nccl/network.hpp"

namespace fake_gpu {

/// Logs the transport that one rank's communicator pretends to have. The data goes over TCP whatever it says.
class TransportLogger {
public:
    TransportLogger(int rank, int ranks, int device, Network network);

    void created(const Links& links);
    void called(const Signature& call);
    void destroyed() const;
    bool is_connected() const { return has_ring_; }

private:
    std::string identity() const;
    void connect_ring();
    void set_up_nvls();
    void log_connection(int peer, bool sends) const;

    int rank_;
    int ranks_;
    int device_;
    Network network_;
    Nvls nvls_;
    std::optional<Links> links_;
    bool has_ring_ = false;
    bool has_nvls_buffers_ = false;
};

}  // namespace fake_gpu
