#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

// Files on their way from a host, as one stream: `parcel_start`, a `parcel_label` and the bytes of each, `parcel_end`.

namespace rollcall {

constexpr std::string_view parcel_start = "\nRollcall parcel 1\n";
constexpr std::string_view parcel_end = "end\n";

std::string parcel_label(std::string_view name, std::size_t bytes);

struct ParcelFile {
    std::string_view name;  ///< never a path
    std::string_view bytes;

    bool operator==(const ParcelFile&) const = default;
};

/// Whatever surrounds it, such as a login script's greeting, is skipped. Empty when it is absent or not whole.
std::optional<std::vector<ParcelFile>> open_parcel(std::string_view stream);

}  // namespace rollcall
