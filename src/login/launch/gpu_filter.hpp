#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace rollcall {

/// `--skip-on-gpu` and `--only-on-gpu`.
struct GpuFilter {
    std::vector<std::string> skip_on;
    std::vector<std::string> only_on;

    bool is_empty() const { return skip_on.empty() && only_on.empty(); }
};

/// Adds the models of a list such as `A100,H100 PCIe`. Throws UsageError.
void add_gpu_models(std::vector<std::string>& models, std::string_view list);

/// Whether each word of `wanted` is a whole word of `model`, in any case: `A100` is an `NVIDIA A100-SXM4-80GB`, and
/// `A10` is not.
bool is_gpu_model(std::string_view model, std::string_view wanted);

struct HostGpuModels {
    std::string host;
    std::vector<std::string> models;  ///< of the GPUs that the run would use; "" for one whose model is unknown
};

struct GpuDecision {
    bool skips = false;
    /// Why the run is skipped, or why it is not although a filter was given. May be empty.
    std::string reason;
};

/// Skips only when every host shows GPUs, and the filter rules out every one of them.
GpuDecision decide_by_gpu(const GpuFilter& filter, const std::vector<HostGpuModels>& hosts);

}  // namespace rollcall
