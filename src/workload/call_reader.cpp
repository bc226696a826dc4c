#include "workload/call_reader.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <optional>
#include <string_view>

#include "collectives/collective.hpp"
#include "core/spelling.hpp"
#include "core/text.hpp"
#include "workload/limits.hpp"
#include "workload/send.hpp"
#include "yaml/yaml_values.hpp"

namespace rollcall::workload {
namespace {

constexpr const char* barrier_call = "barrier";

std::string_view without_prefix(std::string_view text, std::string_view prefix) {
    return text.starts_with(prefix) ? text.substr(prefix.size()) : text;
}

[[noreturn]] void refuse_unknown(const YamlNode& node, const std::vector<std::string>& names) {
    refuse(node, fmt::format("'{:.80}' is not known. The nearest is '{}'. The choices are {}.", node.text,
                             nearest_spelling(node.text, names), list_of(names, names.size())));
}

/// Also takes NCCL's and PyTorch's names, such as ncclAllReduce and all_gather_into_tensor.
std::string call_name_of(const YamlNode& node) {
    const std::map<std::string, std::string> other_names = {{"allgatherintotensor", "allgather"},
                                                            {"allgatherbase", "allgather"},
                                                            {"reducescattertensor", "reducescatter"},
                                                            {"reducescatterbase", "reducescatter"},
                                                            {"alltoallsingle", "alltoall"},
                                                            {"bcast", "broadcast"},
                                                            {"isend", "send"}};
    std::string name(without_prefix(without_prefix(canonical_test_name(text_of(node)), "nccl"), ":"));
    if (const auto other = other_names.find(name); other != other_names.end()) return other->second;
    if (name == "recv" || name == "irecv" || name == "receive")
        refuse(node, "a send stands for its receives too. Remove this call, or write it as a send.");
    std::vector<std::string> names = {WorkloadCall::send, barrier_call};
    for (const Collective* collective : all_collectives()) names.emplace_back(collective->name);
    if (std::ranges::count(names, name) == 0) refuse_unknown(node, names);
    return name;
}

/// Also takes names such as ncclFloat32, torch.bfloat16 and ReduceOp.MAX. The parsers' own message offers `all`.
template <class Value>
Value named_value(const YamlNode& node, Value (*parse)(std::string_view), const auto& values) {
    const std::string lower = to_lower(text_of(node));
    try {
        return parse(without_prefix(without_prefix(without_prefix(lower, "nccl"), "torch."), "reduceop."));
    } catch (const UsageError&) {
        std::vector<std::string> names;
        for (const Value value : values) names.emplace_back(name_of(value));
        refuse_unknown(node, names);
    }
}

bool truth_of(const YamlNode& node) {
    const std::string word = to_lower(text_of(node));
    if (word == "true" || word == "yes" || word == "on" || word == "1") return true;
    if (word == "false" || word == "no" || word == "off" || word == "0") return false;
    refuse(node, fmt::format("'{:.80}' is neither true nor false.", node.text));
}

std::uint64_t element_count_of(const YamlNode& node, DataType type, std::uint64_t least) {
    std::string digits = text_of(node);
    std::erase(digits, '_');
    const std::uint64_t most = max_call_bytes / bytes_of(type);
    // A double is exact up to the limit, and also reads 1e6.
    const double count = to_number<double>(digits).value_or(-1);
    if (count >= static_cast<double>(least) && count <= static_cast<double>(most) && count == std::floor(count))
        return static_cast<std::uint64_t>(count);
    refuse(node, fmt::format("'{:.80}' is not a whole number of elements from {} to {}.{}", node.text, least, most,
                             node.key == "count" ? " For bytes, use size, as in size: 64M." : ""));
}

std::uint64_t elements_in_size(const YamlNode& node, DataType type) {
    const std::uint64_t bytes = parse_bytes(text_of(node));
    if (bytes == 0 || bytes > max_call_bytes)
        refuse(node, fmt::format("'{}' is not a size from 1 B to {}.", node.text, format_bytes(max_call_bytes)));
    // A size such as 1.1M is not meant to the byte.
    if (bytes % bytes_of(type) != 0 && node.text.find('.') == std::string::npos) {
        refuse(node, fmt::format("{} is not a whole number of {} elements. Give a multiple of {} bytes.", node.text,
                                 name_of(type), bytes_of(type)));
    }
    return (bytes + bytes_of(type) - 1) / bytes_of(type);
}

std::vector<double> weights_of(const YamlNode& node) {
    constexpr double largest = 1e15;
    std::vector<double> weights;
    for (const YamlNode& item : items_of(node)) {
        const double weight = to_number<double>(text_of(item)).value_or(-1);
        if (std::isnan(weight) || weight < 0 || weight > largest)
            refuse(item, fmt::format("'{:.80}' is not a number from 0 to {:g}.", item.text, largest));
        weights.push_back(weight);
    }
    if (std::ranges::max(weights) == 0) refuse(node, "all are 0, so nothing would be sent. Raise one.");
    return weights;
}

TrafficMatrix counts_of(const YamlNode& node, DataType type) {
    TrafficMatrix counts;
    const std::vector<YamlNode> rows = items_of(node);
    std::uint64_t largest = 0;
    for (const YamlNode& row : rows) {
        if (row.kind != YamlNode::Kind::list || row.items.size() != rows.size()) {
            refuse(row, fmt::format("row {} is not a list of {}. Give a row for each sender, with a count for each "
                                    "receiver, as in [[0, 64], [128, 0]].",
                                    counts.size() + 1, count_of(rows.size(), "count")));
        }
        counts.emplace_back();
        for (const YamlNode& cell : items_of(row)) counts.back().push_back(element_count_of(cell, type, 0));
        largest = std::max(largest, std::ranges::max(counts.back()));
    }
    if (largest == 0) refuse(node, "all are 0, so nothing would be sent. Raise one.");
    return counts;
}

int member_of(const YamlNode& node) {
    const std::string word = to_lower(text_of(node));
    if (word == "first") return 0;
    return word == "last" ? -1 : whole_number_of(node, -max_workload_ranks, max_workload_ranks);
}

void read_receiver(const YamlNode& node, Route& route) {
    const std::string word = to_lower(text_of(node));
    if (word == "next") return;
    if (word == "previous" || word == "prev") {
        route.to = Route::Kind::previous;
    } else if (word == "first" || word == "last" || to_number<int>(word)) {
        route = {Route::Kind::member, member_of(node)};
    } else {
        refuse(node, fmt::format("'{:.80}' is not a receiver. Give next, previous, or a member's number.", node.text));
    }
}

Selection selection_of(const YamlNode& node, NumberLists& lists) {
    Selection only;
    if (entries_of(node).empty()) refuse(node, "the value is missing. Give positions or ranks, as in {pp: 0}.");
    for (const YamlNode& entry : node.items) {
        if (entry.key == "ranks") {
            only.ranks = lists.read(entry, 0);
        } else {
            only.positions.push_back({entry.key, lists.read(entry, -max_workload_ranks)});
        }
    }
    return only;
}

/// Refuses the keys that the call lacks, and those that it would ignore.
void check_keys(const YamlNode& node, const std::string& name) {
    const auto has = [&](std::string_view key) { return std::ranges::count(node.items, key, &YamlNode::key) > 0; };
    const auto require = [&](bool is_there, std::string_view what) {
        if (!is_there) throw YamlError(node.line, fmt::format("this {} needs {}.", name, what));
    };
    const auto allow = [&](bool is_allowed, std::initializer_list<std::string_view> keys, std::string_view why) {
        for (const YamlNode& entry : node.items) {
            if (!is_allowed && std::ranges::count(keys, entry.key) > 0)
                refuse(entry, fmt::format("remove this, because {}.", why));
        }
    };
    const bool is_send = name == WorkloadCall::send;
    const bool is_barrier = name == barrier_call;
    const Collective plain;
    const Collective& collective = is_send || is_barrier ? plain : collective_named(name);
    allow(collective.reduces, {"op"}, name + " has no op");
    allow(collective.root != Root::none, {"root"}, name + " has no root");
    allow(is_send, {"from", "to"}, "only a send has it");
    allow(collective.routine == Routine::alltoallv, {"weights", "counts", "reverse"}, "only an alltoallv has it");
    allow(!is_barrier, {"count", "size", "type", "dtype"}, "a barrier has no data");
    allow(!has("counts"), {"count", "size", "weights"}, "counts gives every size");
    allow(!has("count"), {"size"}, "count gives the size too");
    allow(!has("type"), {"dtype"}, "type says the same");
    require(has("group"), "a group, as in group: world");
    require(!is_send || has("to"), "a receiver, as in to: next");
    if (is_barrier) return;
    require(has("count") || has("size") || has("counts"), "a count of elements, or a size such as size: 64M");
    require(has("type") || has("dtype") || has("size"), "the type of its elements, as in type: bfloat16");
}

}  // namespace

std::vector<int> NumberLists::read(const YamlNode& node, int least) {
    std::vector<int> numbers;
    for (const YamlNode& item : items_of(node)) {
        const std::string word = to_lower(text_of(item));
        const std::size_t dash = word.find('-', 1);
        const bool is_range = dash != std::string::npos;
        std::optional<int> first = to_number<int>(trim(std::string_view(word).substr(0, dash)));
        if (word == "first" || word == "last") first = member_of(item);
        const auto last = is_range ? to_number<int>(trim(std::string_view(word).substr(dash + 1))) : first;
        if (!first || !last || *first < (is_range ? 0 : least) || *last < *first || *last >= max_workload_ranks) {
            refuse(item, fmt::format("'{:.80}' is not a number from {} to {}, or a range of them. Write a list like "
                                     "[0, 2, 8-15].",
                                     item.text, least, max_workload_ranks - 1));
        }
        numbers_ += *last - *first + 1;
        if (numbers_ > max_listed_ranks) {
            refuse(item, fmt::format("with this, the file lists more than {} ranks. Describe the groups by a layout.",
                                     max_listed_ranks));
        }
        for (int number = *first; number <= *last; ++number) numbers.push_back(number);
    }
    return numbers;
}

StepEntry read_call(const YamlNode& node, NumberLists& lists) {
    using Value = const YamlNode&;
    StepEntry entry{.line = node.line};
    WorkloadCall& call = entry.call;
    const auto take_type = [&](Value value) { call.type = named_value(value, parse_data_type, all_data_types); };
    take_keys(node, {{"call", [&](Value value) { call.call = call_name_of(value); }},
                     {"group", [&](Value value) { call.group = text_of(value); }},
                     {"type", take_type},
                     {"dtype", take_type},
                     {"count", [&](Value value) { call.count = element_count_of(value, call.type, 1); }},
                     {"size", [&](Value value) { call.count = elements_in_size(value, call.type); }},
                     {"op", [&](Value value) { call.op = named_value(value, parse_reduce_op, all_reduce_ops); }},
                     {"root", [&](Value value) { call.root = whole_number_of(value, 0, max_workload_ranks); }},
                     {"to", [&](Value value) { read_receiver(value, call.route); }},
                     {"from", [&](Value value) { call.route.from = member_of(value); }},
                     {"weights", [&](Value value) { call.weights = weights_of(value); }},
                     {"counts", [&](Value value) { call.counts = counts_of(value, call.type); }},
                     {"reverse", [&](Value value) { call.is_reversed = truth_of(value); }},
                     {"only", [&](Value value) { call.only = selection_of(value, lists); }},
                     {"overlap", [&](Value value) { call.overlaps = truth_of(value); }},
                     {"repeat", [&](Value value) { entry.repeat = whole_number_of(value, 1, max_step_calls); }}});
    if (call.call.empty()) {
        throw YamlError(node.line,
                        "this entry has no call. Add one, as in call: allreduce, or a list of them under calls.");
    }
    check_keys(node, call.call);
    if (call.call == WorkloadCall::send && !call.route.from) check_route(call.route, 2);
    if (call.call == barrier_call) {
        // This is how PyTorch makes a barrier with NCCL.
        call.call = "allreduce";
        call.count = 1;
    }
    return entry;
}

}  // namespace rollcall::workload
