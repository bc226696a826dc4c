#include "job_logs/steps/rank_record.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <numeric>
#include <optional>
#include <utility>

#include "core/text.hpp"
#include "workload/limits.hpp"

namespace rollcall::job_logs::steps {
namespace {

// A name comes before those that it contains.
constexpr std::pair<std::string_view, CallName> torch_call_names[] = {
    {"allreduce", CallName::allreduce}, {"allgather", CallName::allgather}, {"reducescatter", CallName::reducescatter},
    {"alltoall", CallName::alltoall},   {"broadcast", CallName::broadcast}, {"gather", CallName::gather},
    {"scatter", CallName::scatter},     {"reduce", CallName::reduce},       {"send", CallName::send},
    {"recv", CallName::receive}};

constexpr std::pair<std::string_view, DataType> torch_types[] = {{"BFloat16", DataType::bfloat16},
                                                                 {"Float", DataType::float32},
                                                                 {"Half", DataType::half},
                                                                 {"Double", DataType::float64},
                                                                 {"Long", DataType::int64},
                                                                 {"Int", DataType::int32},
                                                                 {"Byte", DataType::uint8},
                                                                 {"Bool", DataType::uint8},
                                                                 {"Char", DataType::int8},
                                                                 {"UInt32", DataType::uint32},
                                                                 {"UInt64", DataType::uint64},
                                                                 {"Float8_e4m3fn", DataType::f8e4m3},
                                                                 {"Float8_e4m3fnuz", DataType::f8e4m3},
                                                                 {"Float8_e5m2", DataType::f8e5m2},
                                                                 {"Float8_e5m2fnuz", DataType::f8e5m2}};

/// Types that a workload lacks, and their sizes in bytes.
constexpr std::pair<std::string_view, int> other_torch_types[] = {
    {"Short", 2},          {"UInt16", 2},         {"ComplexHalf", 4},     {"ComplexFloat", 8},
    {"ComplexDouble", 16}, {"Float8_e8m0fnu", 1}, {"Float4_e2m1fn_x2", 1}};

std::optional<CallName> torch_call_name(std::string_view letters) {
    for (const auto& [text, name] : torch_call_names)
        if (letters.starts_with(text)) return name;
    return std::nullopt;
}

bool take_torch_type(const std::string& name, RecordedCall& call, std::set<std::string>& remarks) {
    for (const auto& [text, type] : torch_types) {
        if (text != name) continue;
        call.type = type;
        return true;
    }
    for (const auto& [text, bytes] : other_torch_types) {
        if (text != name) continue;
        call.type = DataType::uint8;
        call.count *= bytes;
        remarks.insert(fmt::format("A workload has no type {}, so such calls move as many bytes of uint8.", name));
        return true;
    }
    remarks.insert(fmt::format("Calls of the unknown type {} are left out.", quoted_name(name)));
    return false;
}

/// Only the root records the larger buffer of a gather or a scatter.
std::uint64_t larger_buffer(CallName name, std::uint64_t input, std::uint64_t output, int members) {
    switch (name) {
        case CallName::gather: return input * std::max(members, 1);
        case CallName::scatter: return output * std::max(members, 1);
        case CallName::allgather: return std::max(output, input * members);
        case CallName::reducescatter: return std::max(input, output * members);
        case CallName::alltoall: return input;
        default: return std::max(input, output);
    }
}

}  // namespace

void RecordedGroup::add_shares(const std::vector<double>& sent) {
    const double total = std::accumulate(sent.begin(), sent.end(), 0.0);
    if (total <= 0 || std::cmp_not_equal(sent.size(), size) || size > workload::max_alltoallv_members) return;
    shares.resize(sent.size());
    for (std::size_t member = 0; member < sent.size(); ++member) shares[member] += sent[member] / total;
}

bool add_torch_call(RankRecord& record, int group, const TorchCall& call) {
    const RecordedGroup& in = record.groups[group];
    if (in.size == 1) return false;
    std::string letters = to_lower(call.name);
    std::erase(letters, '_');
    if (letters.ends_with("barrier")) {
        record.remarks.insert("A barrier is written as the allreduce of one element that PyTorch makes for it.");
        record.calls.push_back({.count = 1, .group = group});
        return true;
    }
    const auto name = torch_call_name(letters);
    const auto is_possible = [](std::int64_t count) { return count >= 0 && count <= std::int64_t{1} << 40; };
    if (!name || !is_possible(call.input_count) || !is_possible(call.output_count)) {
        record.remarks.insert(fmt::format("Calls named {} are left out, as their {} is not known.",
                                          quoted_name(call.name), name ? "size" : "kind"));
        return false;
    }
    RecordedCall made{.count = larger_buffer(*name, call.input_count, call.output_count, in.size),
                      .group = group,
                      .name = *name,
                      .is_uneven = *name == CallName::alltoall && call.input_count != call.output_count};
    // A member that sends nothing still takes part in an alltoall.
    if (made.count == 0 && *name != CallName::alltoall) return false;
    if (made.is_transfer()) {
        if (call.peer < 0 || call.peer == in.own_member || (in.size > 0 && call.peer >= in.size)) {
            record.remarks.insert("Sends and receives that name no other rank are left out.");
            return false;
        }
        made.peer = call.peer - in.own_member;
    }
    if (!take_torch_type(call.type, made, record.remarks)) return false;
    if (letters.ends_with("coalesced"))
        record.remarks.insert("A coalesced collective is written as one call of all its tensors.");
    record.calls.push_back(made);
    return true;
}

std::string quoted_name(const std::string& name) {
    std::string text = name.substr(0, 60);
    std::ranges::replace_if(
        text, [](unsigned char c) { return c < ' ' || c > '~'; }, '?');
    return "'" + text + "'";
}

}  // namespace rollcall::job_logs::steps
