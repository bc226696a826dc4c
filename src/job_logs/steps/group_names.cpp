#include <algorithm>
#include <cctype>

#include "core/text.hpp"
#include "job_logs/steps/job_layout.hpp"

namespace rollcall::job_logs::steps {
namespace {

constexpr std::pair<std::string_view, std::string_view> megatron_names[] = {{"tensor_model_parallel", "tp"},
                                                                            {"pipeline_model_parallel", "pp"},
                                                                            {"data_parallel", "dp"},
                                                                            {"context_parallel", "cp"},
                                                                            {"expert_model_parallel", "ep"},
                                                                            {"expert_tensor_parallel", "etp"},
                                                                            {"expert_data_parallel", "edp"},
                                                                            {"model_parallel", "model"},
                                                                            {"tensor_and_data_parallel", "tp_dp"},
                                                                            {"tensor_and_context_parallel", "tp_cp"}};

/// A name that a layout accepts, or none.
std::string name_from_description(const std::string& description) {
    std::string name = to_lower(description.substr(0, 100));
    if (name == "undefined" || name == "default_pg") return "";
    if (name.starts_with("mesh_")) name.erase(0, 5);
    for (const std::string_view ending : {"_with_cp", "_group"})
        if (name.ends_with(ending)) name.resize(name.size() - ending.size());
    for (const auto& [longer, shorter] : megatron_names)
        if (name == longer) return std::string(shorter);
    const auto is_letter = [](char c) { return c >= 'a' && c <= 'z'; };
    std::ranges::replace_if(
        name, [&](char c) { return !is_letter(c) && (c < '0' || c > '9'); }, '_');
    name.erase(name.begin(), std::ranges::find_if(name, is_letter));
    return name.substr(0, 26);
}

std::string described_name(const GroupFamily& family) {
    std::pair<std::size_t, std::string> most_used;
    for (const auto& [description, calls] : family.calls_by_description) {
        std::pair candidate(calls, name_from_description(description));
        if (!candidate.second.empty() && candidate > most_used) most_used = std::move(candidate);
    }
    return most_used.second;
}

class UniqueNames {
public:
    bool has(const std::string& name) const { return taken_.contains(name); }
    std::string take(const std::string& wanted) {
        std::string name = wanted;
        for (int number = 2; !taken_.insert(name).second; ++number) name = wanted + "_" + std::to_string(number);
        return name;
    }

private:
    std::set<std::string> taken_ = {"world", "ranks"};
};

/// Frameworks put tensor parallelism innermost, where the links are fastest.
std::vector<std::string> name_other_dimensions(JobLayout& layout, UniqueNames& names) {
    std::vector<std::string> guessed;
    const auto give = [&](JobDimension& dimension, const std::string& name) {
        if (!dimension.name.empty() || names.has(name)) return;
        guessed.push_back(dimension.name = names.take(name));
    };
    for (auto index = std::ssize(layout.dimensions) - 1; index >= 0; --index)
        if (layout.dimensions[index].has_transfers) give(layout.dimensions[index], "pp");
    // Experts may divide the data-parallel group in two.
    for (const GroupFamily& family : layout.families) {
        if (family.name != "dp" || family.is_listed()) continue;
        give(layout.dimensions[family.dimensions.back()], "dp_outer");
        give(layout.dimensions[family.dimensions.front()], "dp_inner");
    }
    for (auto index = std::ssize(layout.dimensions) - 1; index >= 0; --index)
        if (index > 0 || layout.dimensions.size() == 1 || !guessed.empty()) give(layout.dimensions[index], "dp");
    for (const GroupFamily& family : layout.families)
        if (family.has_alltoall && family.dimensions.size() == 1) give(layout.dimensions[family.dimensions[0]], "ep");
    give(layout.dimensions.front(), "tp");
    for (JobDimension& dimension : layout.dimensions)
        if (dimension.name.empty()) guessed.push_back(dimension.name = names.take("dim"));
    return guessed;
}

}  // namespace

std::vector<std::string> name_groups(JobLayout& layout) {
    UniqueNames names;
    const auto is_world = [&](const GroupFamily& family) {
        return family.dimensions.size() == layout.dimensions.size();
    };
    for (GroupFamily& family : layout.families) {
        const std::string name = described_name(family);
        if (name.empty() || (is_world(family) && layout.dimensions.size() > 1)) continue;
        family.name = names.take(name);
        if (family.dimensions.size() == 1) layout.dimensions[family.dimensions[0]].name = family.name;
    }
    std::vector<std::string> guessed = name_other_dimensions(layout, names);
    for (GroupFamily& family : layout.families) {
        if (!family.name.empty()) continue;
        std::string joined;
        for (const int index : family.dimensions) joined += (joined.empty() ? "" : "_") + layout.dimensions[index].name;
        if (is_world(family))
            family.name = "world";
        else if (family.dimensions.size() == 1)
            family.name = joined;
        else
            family.name = names.take(family.is_listed() ? "group" : joined.substr(0, 26));
    }
    return guessed;
}

}  // namespace rollcall::job_logs::steps
