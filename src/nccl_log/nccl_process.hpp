#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "nccl_log/nccl_line.hpp"

namespace rollcall {

/// The state of NVLink SHARP that the log shows.
enum class Nvls : std::uint8_t {
    not_shown,
    off,
    available,  ///< no call has asked for it, or the log ends before one did
    set_up,     ///< it was set up with the communicator, whether or not a call uses it
    used,
};

/// What a log shows about one GPU of one process. An empty string or -1 means that the log does not show the value.
struct NcclRank {
    std::string host;
    int pid = 0;
    int device = -1;
    int rank = -1;  ///< in the job; see `number_ranks`
    std::string version;
    std::string network;
    std::string network_kind;    ///< `rdma` or `sockets`, whether or not anything went over it
    std::string why_no_rdma;     ///< as `it found no RDMA device`
    std::string plugin;          ///< or `none`
    std::set<std::string> hcas;  ///< as `mlx5_0:1/RoCE`, or only `none`
    std::string gdr;             ///< `on`, `off` or `partial`, of its connections over the network
    Nvls nvls = Nvls::not_shown;
    int nodes = -1;                    ///< the number of hosts in its widest communicator
    bool used_network = false;         ///< it made a connection over the network
    bool shows_communicators = false;  ///< the log's level and subsystems include the creation of communicators
    std::map<int, int> communicators;  ///< how many it created, by their number of ranks
    int unfinished_communicators = 0;  ///< communicators that it began to create and did not finish
    bool connected_eagerly = false;    ///< it had connected its rings before its first communicator was complete

    std::string bus_id;  ///< the GPU's PCI address, as `0000:18:00.0`

    /// `rdma`, `sockets` or `none`.
    std::string between_hosts() const;
    int communicator_count() const;
    bool operator==(const NcclRank&) const = default;
};

/// How many lines give a GPU each rank, by the size of the communicator and the rank. The size is 0 for the lines about
/// connections, which do not show it.
using RankClaims = std::map<std::pair<int, int>, int>;

/// Gathers what one process's INFO lines say.
class NcclProcess {
public:
    NcclProcess(std::string host, int pid) : common_{.host = std::move(host), .pid = pid} {}

    void take(const NcclLine& line);
    /// Adds more lines of the same process. Where they differ on a value, the present one stays.
    void merge(const NcclProcess& other);

    const std::string& host() const { return common_.host; }
    int pid() const { return common_.pid; }
    /// The addresses that it listens on. Its peers' warnings name it by these.
    const std::set<std::string>& addresses() const { return addresses_; }
    /// Returns one entry for each device. If no line names a GPU, there is one entry, whose device is -1. It
    /// leaves `rank` unset, because one process's lines do not show which communicator is the whole job's.
    std::vector<NcclRank> ranks() const;
    RankClaims claims(int device) const;

private:
    struct Device {
        RankClaims claims;
        std::string bus_id;
        int largest = 0;  ///< the size of its largest communicator
        int nodes = -1;
        int begun = 0;
        std::map<int, int> communicators;
        std::set<std::string, std::less<>> live_handles;
        bool has_direct = false;    ///< it has connections with GPUDirect RDMA
        bool has_indirect = false;  ///< it has connections without GPUDirect RDMA
        bool connected_eagerly = false;
        Nvls nvls = Nvls::not_shown;
    };

    bool take_connection(const NcclLine& line);
    bool take_communicator(const NcclLine& line);
    bool take_nvls(const NcclLine& line);
    void take_network(std::string_view text);
    void take_plugin(std::string_view text);
    std::string network_kind() const;
    std::set<int> devices_of_torn_lines() const;

    NcclRank common_;
    std::string provider_;  ///< libfabric's
    bool has_gdr_hca_ = false;
    bool has_plain_hca_ = false;
    std::set<std::string> addresses_;
    std::map<int, Device> devices_;
    std::map<int, std::uint64_t> lines_by_device_;
};

}  // namespace rollcall
