#include "programs/burn/options.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "core/bytes.hpp"
#include "core/errors.hpp"
#include "core/text.hpp"
#include "programs/burn/block.hpp"
#include "runner/values.hpp"

namespace rollcall::burn {
namespace {

constexpr std::pair<const char*, bool Phases::*> phase_members[] = {{BurnRow::compute, &Phases::compute},
                                                                    {BurnRow::memory, &Phases::memory},
                                                                    {BurnRow::collectives, &Phases::collectives},
                                                                    {BurnRow::overlap, &Phases::overlap}};

std::set<std::size_t> indices_among(const std::string& list, const std::vector<std::string>& names) {
    std::set<std::size_t> indices;
    for (const std::string& word : split_text(list, ',')) indices.insert(index_among(std::string(trim(word)), names));
    return indices;
}

}  // namespace

bool means_all(const std::string& list) { return to_lower(trim(list)) == "all"; }

std::vector<std::string> names_of(const Phases& phases) {
    std::vector<std::string> names;
    for (const auto& [name, member] : phase_members) {
        if (phases.*member) names.emplace_back(name);
    }
    return names;
}

std::vector<std::string> names_of(const std::vector<kernels::ProductType>& types) {
    std::vector<std::string> names;
    names.reserve(types.size());
    for (const kernels::ProductType type : types) names.emplace_back(name_of(type));
    return names;
}

Phases parse_phases(const std::string& list) {
    if (means_all(list)) return {};
    Phases phases{false, false, false, false};
    for (const std::size_t index : indices_among(list, names_of(Phases{}))) phases.*phase_members[index].second = true;
    // The slowdown under overlap is measured against the same work alone.
    phases.collectives = phases.collectives || phases.overlap;
    return phases;
}

std::vector<kernels::ProductType> parse_types(const std::string& list) {
    if (means_all(list)) return {};
    std::vector<kernels::ProductType> types;
    for (const std::size_t index :
         indices_among(list, {kernels::product_type_names.begin(), kernels::product_type_names.end()}))
        types.push_back(kernels::all_product_types[index]);
    return types;
}

void set_max_memory(const std::string& text, BurnOptions& options) {
    options.max_memory_bytes.reset();
    options.max_memory_percent = 0;
    if (text.ends_with('%')) {
        options.max_memory_percent = to_number<double>(text.substr(0, text.size() - 1)).value_or(0);
        if (options.max_memory_percent > 0 && options.max_memory_percent <= 100) return;
        throw UsageError(fmt::format("'{}' is not a percentage above 0 and up to 100.", text));
    }
    options.max_memory_bytes = parse_bytes(text);
    if (*options.max_memory_bytes < min_block_bytes)
        throw UsageError(fmt::format("the load needs at least {}.", format_bytes(min_block_bytes)));
}

void require_consistent(const BurnOptions& options) {
    if (!options.types.empty() && !options.phases.has_products())
        throw UsageError("--types needs matrix products. Add compute or overlap to --phases.");
    if (!options.limits.min_tflops.empty() && !options.phases.compute)
        throw UsageError("--min-tflops needs the compute phase. Add it to --phases.");
    const std::vector<std::string> types = names_of(options.types);
    for (const auto& [type, tflops] : options.limits.min_tflops) {
        if (!types.empty() && std::ranges::count(types, type) == 0)
            throw UsageError(fmt::format("--min-tflops has a limit for {}, but --types leaves that type out.", type));
    }
}

}  // namespace rollcall::burn
