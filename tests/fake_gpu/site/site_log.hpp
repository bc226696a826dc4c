#pragma once

#include <fmt/format.h>

#include <cstdlib>
#include <fstream>

namespace fake_gpu::site {

/// Appends a line to the file that FAKE_SITE_LOG names.
template <class... Args>
void log(fmt::format_string<Args...> text, Args&&... args) {
    if (const char* path = std::getenv("FAKE_SITE_LOG"))
        std::ofstream(path, std::ios::app) << fmt::format(text, std::forward<Args>(args)...) + '\n';
}

}  // namespace fake_gpu::site
