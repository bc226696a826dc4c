#include "core/data_type.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <vector>

#include "core/errors.hpp"
#include "core/text.hpp"

namespace rollcall {
namespace {

struct TypeFacts {
    std::string_view name;
    std::uint64_t bytes;
    bool is_float;
    std::array<std::string_view, 6> aliases;
};

// In the order of DataType.
constexpr TypeFacts type_facts[] = {
    {"int8", 1, false, {"i8", "s8", "char", "int8_t"}},
    {"uint8", 1, false, {"u8", "uchar", "byte", "uint8_t"}},
    {"int32", 4, false, {"i32", "s32", "int", "int32_t"}},
    {"uint32", 4, false, {"u32", "uint", "uint32_t"}},
    {"int64", 8, false, {"i64", "s64", "long", "int64_t"}},
    {"uint64", 8, false, {"u64", "ulong", "uint64_t"}},
    {"half", 2, true, {"fp16", "f16", "float16"}},
    {"float", 4, true, {"fp32", "f32", "float32", "single"}},
    {"double", 8, true, {"fp64", "f64", "float64"}},
    {"bfloat16", 2, true, {"bf16", "bfloat"}},
    {"f8e4m3", 1, true, {"e4m3", "fp8e4m3", "fp8_e4m3", "float8e4m3", "float8_e4m3", "float8_e4m3fn"}},
    {"f8e5m2", 1, true, {"e5m2", "fp8e5m2", "fp8_e5m2", "float8e5m2", "float8_e5m2"}},
};

const TypeFacts& facts_of(DataType type) { return type_facts[static_cast<int>(type)]; }

}  // namespace

std::string_view name_of(DataType type) { return facts_of(type).name; }
std::uint64_t bytes_of(DataType type) { return facts_of(type).bytes; }
bool is_float(DataType type) { return facts_of(type).is_float; }
bool is_fp8(DataType type) { return is_float(type) && bytes_of(type) == 1; }

DataType parse_data_type(std::string_view text) {
    const std::string wanted = to_lower(text);
    std::vector<std::string_view> names;
    for (const DataType type : all_data_types) {
        const TypeFacts& known = facts_of(type);
        if (wanted == known.name || (!wanted.empty() && std::ranges::count(known.aliases, wanted) > 0)) return type;
        names.push_back(known.name);
    }
    throw UsageError(fmt::format("unknown type '{}'. Use one of {}, or all.", text, fmt::join(names, " ")));
}

}  // namespace rollcall
