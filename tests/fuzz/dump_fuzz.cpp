#include <iterator>
#include <nlohmann/json.hpp>

#include "core/errors.hpp"
#include "fuzz.hpp"
#include "job_logs/dumps/read_dump.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    using namespace rollcall;
    using namespace rollcall::job_logs;
    auto bytes = fuzz::stream_of(data, size);
    looks_like_dump(bytes.str());
    try {
        const RankDump dump = read_dump(bytes, "rank_1");
        fuzz::require(dump.rank >= 0 && dump.rank < most_dump_ranks);
        for (const DumpEntry& entry : dump.entries) {
            fuzz::require(entry.group < dump.groups.size() && entry.shape < dump.shapes.size());
            const auto& members = dump.groups[entry.group].ranks;
            fuzz::require(members.empty() || dump.shapes[entry.shape].peer < std::ssize(members));
        }
        // Writing JSON throws if a name is not valid UTF-8.
        nlohmann::json names;
        for (const DumpGroup& group : dump.groups) names.push_back(group.name + ' ' + group.description);
        for (const CallShape& shape : dump.shapes) {
            fuzz::require(shape.input_count >= 0 && shape.output_count >= 0);
            names.push_back({shape.name, shape.backend, shape.input_type, shape.output_type});
        }
        fuzz::require(!names.dump().empty());
    } catch (const UsageError& error) {
        fuzz::require(std::string_view(error.what()).starts_with("rank_1 "));
    }
    return 0;
}
