#pragma once

#include <map>

#include "programs/burn/block.hpp"
#include "programs/burn/load_thread.hpp"
#include "programs/burn/set_up.hpp"
#include "programs/burn/tally.hpp"

namespace rollcall::burn {

/// One rank's stream, block of memory and workloads, and the thread that runs them. Set it up while no load runs,
/// because allocating may wait for the device.
class RankLoad {
public:
    /// Loads the matrix library, if the options need it, and finds the types to run.
    RankLoad(Rank rank, Device& device, const BurnOptions& options, std::uint64_t seed);

    /// Takes the block, and starts the thread. With `binds`, the host's side of the copies is near the GPU.
    void allocate(const BlockRequest& request, bool binds, LoadThread::Hooks hooks);
    /// Makes the products of the choice's type use its shape. Returns false if the choice is not for this rank.
    bool use_shape(const ShapeChoice& choice);

    /// Starts the rank's work of that turn, and returns false if it has none. The overlap uses the first of its types.
    bool start(const Turn& turn);

    const Rank& rank() const { return rank_; }
    const RankSetUp& set_up() const { return set_up_; }
    const Stream& stream() const { return stream_; }
    Memory memory() const { return stream_.device().memory(); }
    /// Valid after `allocate`.
    LoadThread& thread() const { return *thread_; }
    Tally& tally() { return tally_; }

private:
    void open_library(const BurnOptions& options);

    Rank rank_;
    std::uint64_t seed_;
    bool tests_memory_;
    Stream& stream_;
    std::unique_ptr<MatrixLibrary> library_;
    RankSetUp set_up_;
    DeviceBlock block_;
    std::map<std::string, std::unique_ptr<Workload>, std::less<>> workloads_;  ///< by `BurnRow::work`
    Tally tally_;
    std::unique_ptr<LoadThread> thread_;
};

}  // namespace rollcall::burn
