#include <nlohmann/json.hpp>

#include "fuzz.hpp"
#include "nccl_log/nccl_debug.hpp"
#include "nccl_log/nccl_summary.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    using namespace rollcall;
    auto bytes = fuzz::stream_of(data, size);
    NcclLog log;
    const std::uint64_t lines = log.read(bytes);
    const NcclDigest digest = log.digest();
    fuzz::require(digest.ranks.size() <= lines && digest.errors.size() <= lines);
    fuzz::require(list_by_rank(digest).size() == digest.ranks.size() + 1);
    for (const auto& cells : fold_by_subject(digest)) fuzz::require(cells.size() == 3);
    fuzz::require(!describe_errors(digest).empty());
    fuzz::require(nlohmann::json::accept(format_nccl_json(digest)));

    // A run's own log comes raw, without the line reader.
    NcclDebug silent({});
    NcclDebug warnings(Environment{{"NCCL_DEBUG", "WARN"}});
    bytes = fuzz::stream_of(data, size);
    for (std::string line; std::getline(bytes, line);) {
        log.take(line);
        fuzz::require(silent.share_of(line).empty() && warnings.share_of(line).size() <= line.size() + 2);
    }
    return 0;
}
