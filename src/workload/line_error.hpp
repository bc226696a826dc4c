#pragma once

#include <fmt/format.h>

#include <string>

#include "core/errors.hpp"
#include "yaml/yaml_tree.hpp"

namespace rollcall::workload {

/// Returns `action()`. A UsageError that has no line yet gets `line`.
auto at_line(int line, auto&& action) {
    try {
        return action();
    } catch (const YamlError&) {
        throw;
    } catch (const UsageError& error) {
        throw YamlError(line, error.what());
    }
}

/// Returns `action()`. The message of an error that has a line gets `FILE:LINE: ` before it.
auto in_file(const std::string& file, auto&& action) {
    try {
        return action();
    } catch (const YamlError& error) {
        throw UsageError(fmt::format("{}{}: {}", file.empty() ? "the workload" : file,
                                     error.line() > 0 ? fmt::format(":{}", error.line()) : "", error.what()));
    }
}

}  // namespace rollcall::workload
