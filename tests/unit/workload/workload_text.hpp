#pragma once

#include <string>
#include <vector>

#include "core/errors.hpp"
#include "workload/workload_plan.hpp"
#include "workload/workload_reader.hpp"

namespace rollcall::workload {

inline Workload parsed(const std::string& text) { return parse_workload(text, "job.yaml"); }

/// A file whose calls begin on the line after `head` and `step:`.
inline std::string file_with(const std::string& head, const std::vector<std::string>& calls) {
    std::string text = head + "\nstep:\n";
    for (const std::string& call : calls) text.append("  - {").append(call).append("}\n");
    return text;
}

/// The message with which `action` is refused.
std::string refusal_of(auto&& action) {
    try {
        action();
    } catch (const UsageError& error) {
        return error.what();
    }
    return "it was accepted";
}

}  // namespace rollcall::workload
