#pragma once

#include <string_view>

namespace rollcall {

/// Retries partial and interrupted writes. Returns false and sets errno on any other error, such as a closed pipe.
bool write_all(int descriptor, std::string_view bytes);

}  // namespace rollcall
