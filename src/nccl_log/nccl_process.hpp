#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "nccl_log/nccl_line.hpp"

namespace rollcall {

/// How far NVLink SHARP got.
enum class Nvls : std::uint8_t {
    not_shown,
    off,
    available,  ///< no call has asked for it, or the log ends before one did
    set_up,     ///< with the communicator, whether or not a call would use it
    used,
};

/// What a log shows of one GPU of one process. Empty text, or -1, is what it does not show.
struct NcclRank {
    std::string host;
    int pid = 0;
    int device = -1;
    int rank = -1;  ///< in the largest of its communicators
    std::string version;
    std::string network;
    std::string network_kind;    ///< `rdma` or `sockets`, whether or not anything went over it
    std::string why_no_rdma;     ///< as `it found no RDMA device`
    std::string plugin;          ///< or `none`
    std::set<std::string> hcas;  ///< as `mlx5_0:1/RoCE`, or only `none`
    std::string gdr;             ///< `on`, `off` or `partial`, of its connections over the network
    Nvls nvls = Nvls::not_shown;
    int nodes = -1;                    ///< the most that one of its communicators spans
    bool used_network = false;         ///< it made a connection over the network
    bool shows_communicators = false;  ///< the log is of a level and subsystem that would
    std::map<int, int> communicators;  ///< how many it created, by their number of ranks
    int unfinished_communicators = 0;  ///< that it began to create
    bool connected_eagerly = false;    ///< it had connected its rings before its first communicator was complete

    /// `rdma`, `sockets` or `none`.
    std::string between_hosts() const;
    int communicator_count() const;
    bool operator==(const NcclRank&) const = default;
};

/// Gathers what one process's INFO lines say.
class NcclProcess {
public:
    NcclProcess(std::string host, int pid) : common_{.host = std::move(host), .pid = pid} {}

    void take(const NcclLine& line);

    const std::string& host() const { return common_.host; }
    int pid() const { return common_.pid; }
    /// That it listens on, by which its peers name it.
    const std::set<std::string>& addresses() const { return addresses_; }
    /// By device. At least one, whose device is -1 if no line ties the process to a GPU.
    std::vector<NcclRank> ranks() const;

private:
    struct Device {
        int rank = -1;
        int largest = 0;  ///< ranks in the communicator that `rank` is of
        int nodes = -1;
        int begun = 0;
        std::map<int, int> communicators;
        std::set<std::string, std::less<>> live_handles;
        bool has_direct = false;  ///< connections with GPUDirect RDMA
        bool has_staged = false;  ///< and without
        bool connected_eagerly = false;
        Nvls nvls = Nvls::not_shown;
    };

    bool take_connection(const NcclLine& line);
    bool take_communicator(const NcclLine& line);
    bool take_nvls(const NcclLine& line);
    void take_network(std::string_view text);
    void take_plugin(std::string_view text);
    std::string network_kind() const;

    NcclRank common_;
    std::string provider_;  ///< libfabric's
    bool has_gdr_hca_ = false;
    bool has_plain_hca_ = false;
    std::set<std::string> addresses_;
    std::map<int, Device> devices_;
};

}  // namespace rollcall
