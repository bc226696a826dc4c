#pragma once

#include <string_view>

namespace rollcall {

/// Returns false, with errno set, when it cannot, as when the reader has gone.
bool write_all(int descriptor, std::string_view bytes);

}  // namespace rollcall
