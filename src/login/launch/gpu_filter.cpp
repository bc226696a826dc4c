#include "login/launch/gpu_filter.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <set>
#include <utility>

#include "core/errors.hpp"
#include "core/text.hpp"

namespace rollcall {
namespace {

std::set<std::string> model_words(std::string_view model) {
    std::set<std::string> words;
    std::string word;
    for (const char letter : to_lower(model) + ' ') {
        if (std::isalnum(static_cast<unsigned char>(letter)) != 0) {
            word += letter;
        } else if (!word.empty()) {
            words.insert(std::exchange(word, ""));
        }
    }
    return words;
}

/// The driver calls a GPU that is newer than itself a "Graphics Device".
bool is_known_model(std::string_view model) {
    return !model_words(model).empty() && !is_gpu_model(model, "Graphics Device") && !is_gpu_model(model, "Unknown");
}

bool is_any_model(std::string_view model, const std::vector<std::string>& wanted) {
    return std::ranges::any_of(wanted, [&](const std::string& one) { return is_gpu_model(model, one); });
}

bool rules_out(const GpuFilter& filter, std::string_view model) {
    return is_any_model(model, filter.skip_on) || (!filter.only_on.empty() && !is_any_model(model, filter.only_on));
}

std::string filter_flags(const GpuFilter& filter) {
    std::vector<std::string> words;
    for (const std::string& model : filter.skip_on) words.insert(words.end(), {"--skip-on-gpu", model});
    for (const std::string& model : filter.only_on) words.insert(words.end(), {"--only-on-gpu", model});
    return shell_line(words);
}

}  // namespace

void add_gpu_models(std::vector<std::string>& models, std::string_view list) {
    for (const std::string& model : split_text(list, ',')) {
        if (model_words(model).empty() || model.find_first_of("*?") != std::string_view::npos) {
            throw UsageError(
                fmt::format("'{:.80}' is not a list of GPU models, such as A100 or 'H100 PCIe,L40S'.", list));
        }
        models.emplace_back(trim(model));
    }
}

bool is_gpu_model(std::string_view model, std::string_view wanted) {
    const std::set<std::string> words = model_words(wanted);
    return !words.empty() && std::ranges::includes(model_words(model), words);
}

GpuDecision decide_by_gpu(const GpuFilter& filter, const std::vector<HostGpuModels>& hosts) {
    if (filter.is_empty() || hosts.empty()) return {};
    std::vector<std::string> unknown;
    std::vector<std::string> ruled_out;
    std::set<std::string> ruled_out_models;
    bool has_wanted = false;
    for (const auto& [host, models] : hosts) {
        if (models.empty() || !std::ranges::all_of(models, is_known_model)) unknown.push_back(host);
        for (const std::string& model : models) {
            if (!is_known_model(model)) continue;
            if (!rules_out(filter, model)) {
                has_wanted = true;
                continue;
            }
            if (ruled_out.empty() || ruled_out.back() != host) ruled_out.push_back(host);
            ruled_out_models.insert(model);
        }
    }
    const std::string flags = filter_flags(filter);
    const std::string models = list_of({ruled_out_models.begin(), ruled_out_models.end()});
    if (!unknown.empty()) {
        return {false,
                fmt::format("{} skips nothing, because the GPU model on {} is unknown.", flags, list_of(unknown))};
    }
    if (!has_wanted) return {true, fmt::format("{} rules out the {} on {}.", flags, models, list_of(ruled_out))};
    if (ruled_out.empty()) return {};
    return {false, fmt::format("{} rules out the {} on {}, but not every GPU, so all are tested.", flags, models,
                               list_of(ruled_out))};
}

}  // namespace rollcall
