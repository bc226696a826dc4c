#include "login/matrix/case_workload.hpp"

#include <fmt/format.h>
#include <zlib.h>

#include "core/command_words.hpp"
#include "core/text.hpp"
#include "login/agent/env_profile.hpp"
#include "workload/workload_reader.hpp"
#include "workload/workload_writer.hpp"
#include "yaml/yaml_values.hpp"

namespace rollcall::matrix {

workload::WorkloadPlan CaseWorkload::plan(int ranks, const std::vector<std::string>& flags) const {
    workload::WorkloadChanges changes;
    if (const auto layout = flag_value(flags, {"--layout"})) changes.dimensions = parse_dimensions(*layout);
    if (const auto shrink = flag_value(flags, {"--shrink"})) {
        changes.shrink = to_integer<std::uint64_t>(trim(*shrink)).value_or(0);
        if (changes.shrink == 0) throw UsageError(fmt::format("--shrink: '{}' is not a whole number from 1.", *shrink));
    }
    return workload::plan_workload(*content, ranks, changes);
}

CaseWorkload read_case_workload(const YamlNode& path, const std::filesystem::path& folder, const Environment& known) {
    try {
        const std::string file = (folder.empty() ? "." : folder) / expand_variables(path.text, "", known);
        auto content = std::make_shared<const workload::Workload>(
            workload::parse_workload(workload::load_workload_text(file), file));
        std::string digest = short_digest(workload::format_workload(*content));
        return {std::move(content), std::move(digest)};
    } catch (const UsageError& error) {
        refuse(path, error.what());
    }
}

std::string short_digest(const std::string& text) {
    return fmt::format("{:08x}", crc32_z(0, reinterpret_cast<const Bytef*>(text.data()), text.size()));
}

}  // namespace rollcall::matrix
