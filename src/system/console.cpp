#include "system/console.hpp"

#include <fmt/format.h>
#include <cerrno>
#include <cstdio>
#include <system_error>
#include "core/errors.hpp"
#include "core/text.hpp"

namespace rollcall {

void print(std::string_view text) {
    if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0) {
        throw Failure(fmt::format("cannot write the output ({}).", std::generic_category().message(errno)));
    }
}

void print_warning(std::string_view text) { std::fprintf(stderr, "warning: %s\n", one_line(text).c_str()); }

}  // namespace rollcall
