#include "programs/burn/rank_load.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "kernels/hash.hpp"
#include "programs/burn/load/host_copies.hpp"
#include "programs/burn/load/memory_patterns.hpp"
#include "programs/burn/products/product_workload.hpp"
#include "ranks/affinity.hpp"

namespace rollcall::burn {

RankLoad::RankLoad(Rank rank, Device& device, const BurnOptions& options, std::uint64_t seed)
    : rank_(std::move(rank)),
      seed_(kernels::mix_seed(seed, rank_.rank)),
      tests_memory_(options.phases.memory),
      stream_(device.create_stream(StreamKind::non_blocking)),
      set_up_{rank_.rank} {
    if (options.phases.has_products()) open_library(options);
}

void RankLoad::open_library(const BurnOptions& options) {
    try {
        library_ = stream_.open_matrix_library();
    } catch (const Failure& failure) {
        // A library that is missing is no fault of the GPU, and the other work can still run.
        if (failure.rank() >= 0) throw;
        set_up_.problems.push_back(fmt::format("the matrix products cannot run: {}", failure.what()));
        return;
    }
    set_up_.library = library_->description();
    for (const kernels::ProductType type : kernels::all_product_types) {
        if (!options.types.empty() && std::ranges::count(options.types, type) == 0) continue;
        if (!library_->supports(type)) {
            set_up_.absent_types.push_back(type);
        } else if (const std::string problem = library_->problem_with(type); !problem.empty()) {
            set_up_.problems.push_back(fmt::format("the {} products cannot run: {}", name_of(type), problem));
        } else {
            set_up_.types.push_back(type);
            if (!options.phases.compute) break;
        }
    }
}

void RankLoad::allocate(const BlockRequest& request, bool binds, LoadThread::Hooks hooks) {
    thread_ = std::make_unique<LoadThread>(stream_, std::move(hooks));
    block_ = allocate_block(stream_.device(), block_sizes(request));
    set_up_.block_bytes = block_.size();
    set_up_.total_bytes = request.memory.total_bytes;
    set_up_.testable_bytes = request.memory.free_bytes + request.memory.cache_bytes + request.memory.others_bytes;
    if (block_.empty()) return set_up_.types.clear();
    if (!tests_memory_) return;
    workloads_[BurnRow::patterns] = std::make_unique<MemoryPatterns>(stream_, block_, kernels::mix_seed(seed_, 0));
    const DeviceBlock copied = block_.first(copy_bytes(block_.size(), request.is_gpu));
    const auto make_copies = [&] {
        workloads_[BurnRow::from_host] = make_copies_from_host(stream_, copied, kernels::mix_seed(seed_, 1));
        workloads_[BurnRow::to_host] = make_copies_to_host(stream_, copied, kernels::mix_seed(seed_, 2));
    };
    // Otherwise the rate of the copies would depend on the CPU that this thread happens to run on.
    binds&& request.is_gpu ? allocate_near_gpu(rank_, make_copies) : make_copies();
}

bool RankLoad::use_shape(const ShapeChoice& choice) {
    if (choice.model != rank_.model || std::ranges::count(set_up_.types, choice.type) == 0) return false;
    workloads_[std::string(name_of(choice.type))] = std::make_unique<ProductWorkload>(
        stream_, *library_, block_, choice.type, choice.shape(), kernels::mix_seed(seed_, 3 + choice.step));
    return true;
}

bool RankLoad::start(const Turn& turn) {
    const bool overlaps = turn.phase == BurnRow::overlap && !set_up_.types.empty();
    const auto found = workloads_.find(overlaps ? name_of(set_up_.types.front()) : turn.work);
    if (found == workloads_.end()) return false;
    BurnRow row = found->second->describe();
    row.rank = rank_.rank;
    row.period = turn.period;
    row.phase = turn.phase;
    thread_->start(*found->second, std::move(row));
    return true;
}

}  // namespace rollcall::burn
