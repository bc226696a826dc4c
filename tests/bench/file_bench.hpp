#pragma once

#include <fmt/format.h>

#include <exception>
#include <filesystem>
#include <string>
#include <vector>

namespace rollcall::bench {

/// The `main` of a benchmark that is started as `NAME ROLLCALL FOLDER [--keep]`. It calls `run(tool, folder, keeps)`
/// with a folder of its own in FOLDER, which it then removes unless `--keep` is given.
int run_file_bench(const std::string& name, const std::vector<std::string>& arguments, const auto& run) {
    const bool keeps = arguments.size() == 3 && arguments[2] == "--keep";
    if (arguments.size() != 2 && !keeps) {
        fmt::print(stderr, "usage: {} ROLLCALL FOLDER [--keep]\n", name);
        return 2;
    }
    const auto folder = std::filesystem::path(arguments[1]) / (name + ".files");
    int code = 2;
    try {
        std::filesystem::create_directories(folder);
        code = run(arguments[0], folder, keeps) ? 0 : 1;
    } catch (const std::exception& error) {
        fmt::print(stderr, "error: {}\n", error.what());
    }
    std::error_code ignored;
    if (!keeps) std::filesystem::remove_all(folder, ignored);
    return code;
}

}  // namespace rollcall::bench
