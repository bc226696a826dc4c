#include "report/model/published.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "core/text.hpp"
#include "report/model/assets.hpp"

namespace rollcall::reports {
namespace {

/// Compares whole words, so that GH200 does not match H200. PCIe cards and MIG instances never match, because they lack
/// the NVLink connections of the published systems.
bool is_model(std::string model, const std::string& gpu) {
    std::ranges::replace(model, '-', ' ');
    const std::vector<std::string> words = split_text(to_lower(model), ' ');
    const auto has = [&](const std::string& word) { return std::ranges::count(words, word) > 0; };
    return has(to_lower(gpu)) && !has("pcie") && !has("nvl") && !has("mig");
}

/// Each rank has a GPU to itself, each host has as many, and all run the collective together.
bool has_uniform_layout(const RunRecord& record) {
    std::map<std::string_view, int> ranks_on;
    std::set<std::string_view> uuids;
    for (const Rank& rank : record.ranks) {
        ++ranks_on[rank.host];
        if (rank.group != record.ranks[0].group || (!rank.uuid.empty() && !uuids.insert(rank.uuid).second))
            return false;
    }
    const Run& run = record.run;
    return !record.ranks.empty() && std::ssize(record.ranks) == run.ranks && std::ssize(ranks_on) == run.hosts &&
           std::ranges::all_of(ranks_on, [&](const auto& host) { return host.second == run.ranks / run.hosts; });
}

}  // namespace

std::vector<PublishedFigure> published_for(const RunRecord& record) {
    enum Column { test, gpu, gpus, hosts, busbw, conditions, source };
    std::vector<PublishedFigure> found;
    if (!has_uniform_layout(record)) return found;
    for (const std::string& line : split_text(assets::published_tsv, '\n')) {
        if (line.empty() || line.starts_with('#')) continue;
        const std::vector<std::string> cells = split_text(line, '\t');
        const auto has_gpu = [&](const Rank& rank) { return is_model(rank.model, cells.at(gpu)); };
        if (cells.at(test) == record.run.test && to_number<int>(cells.at(gpus)) == record.run.ranks &&
            to_number<int>(cells.at(hosts)) == record.run.hosts && std::ranges::all_of(record.ranks, has_gpu)) {
            found.push_back({cells.at(gpu), std::stod(cells.at(busbw)), cells.at(conditions), cells.at(source)});
        }
    }
    return found;
}

}  // namespace rollcall::reports
