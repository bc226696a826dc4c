#pragma once

#include <map>
#include <string>

#include "core/records.hpp"

namespace rollcall {

/// Names and blames the part that each rank works on. The vectors must outlive it.
class RankParts {
public:
    RankParts(const std::vector<Rank>& ranks, const std::vector<Part>& parts);

    /// `GPU 2 on node03`, as the driver numbers the GPUs. In host memory it is `rank 2 on node03`, and for a GPU that
    /// was not identified `the GPU of rank 2 on node03`.
    std::string name(int rank) const;

    /// A finding that blames the rank's GPU, or in host memory its host. `text` is the whole message.
    Finding blame(Verdict kind, int rank, std::string text, Diagnosis diagnosis = {}) const;

    /// Null in host memory, and for a GPU that was not identified.
    const Part* gpu_of(const Rank& rank) const;

private:
    std::map<int, const Rank*> ranks_;
    std::map<std::pair<std::string_view, std::string_view>, const Part*> gpus_;  ///< by host, and UUID or PCI address
};

}  // namespace rollcall
