#pragma once

#include <cstdint>
#include <string_view>

namespace rollcall {

enum class DataType : std::uint8_t {
    int8,
    uint8,
    int32,
    uint32,
    int64,
    uint64,
    half,
    float32,
    float64,
    bfloat16,
    f8e4m3,
    f8e5m2,
};

/// In the order that `-d all` runs them.
inline constexpr DataType all_data_types[] = {
    DataType::int8, DataType::uint8,   DataType::int32,   DataType::uint32,   DataType::int64,  DataType::uint64,
    DataType::half, DataType::float32, DataType::float64, DataType::bfloat16, DataType::f8e4m3, DataType::f8e5m2,
};

std::string_view name_of(DataType type);
std::uint64_t bytes_of(DataType type);
bool is_float(DataType type);
bool is_fp8(DataType type);

/// Takes a type's name or a common other spelling, in any letter case. Throws UsageError.
DataType parse_data_type(std::string_view text);

}  // namespace rollcall
