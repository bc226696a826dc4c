#include <nlohmann/json.hpp>

#include "fuzz.hpp"
#include "nccl_log/nccl_debug.hpp"
#include "nccl_log/nccl_summary.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    using namespace rollcall;
    auto bytes = fuzz::stream_of(data, size);
    NcclLog log;
    const std::uint64_t lines = log.read(bytes);
    const NcclLogSummary summary = log.summary();
    // A line may hold a warning that was cut short, and the line that was joined to it.
    fuzz::require(summary.ranks.size() <= 2 * lines && summary.errors.size() <= 2 * lines);
    fuzz::require(list_by_rank(summary).size() == summary.ranks.size() + 1);
    for (const auto& cells : fold_by_property(summary)) fuzz::require(cells.size() == 3);
    fuzz::require(!describe_errors(summary).empty());
    fuzz::require(nlohmann::json::accept(format_nccl_json(summary)));

    // A run's own log comes raw, without the line reader.
    NcclDebug silent({});
    NcclDebug warnings(Environment{{"NCCL_DEBUG", "WARN"}});
    bytes = fuzz::stream_of(data, size);
    for (std::string line; std::getline(bytes, line);) {
        log.take(line);
        fuzz::require(silent.output_for_user(line).empty() && warnings.output_for_user(line).size() <= line.size() + 2);
    }
    return 0;
}
