#include "core/reduce_op.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <vector>

#include "core/errors.hpp"
#include "core/text.hpp"

namespace rollcall {

std::string_view name_of(ReduceOp op) {
    constexpr std::string_view names[] = {"none", "sum", "prod", "max", "min", "avg", "mulsum"};
    return names[static_cast<int>(op)];
}

ReduceOp parse_reduce_op(std::string_view text) {
    const std::string wanted = to_lower(text);
    std::vector<std::string_view> names;
    for (const ReduceOp op : all_reduce_ops) {
        if (wanted == name_of(op)) return op;
        names.push_back(name_of(op));
    }
    throw UsageError(fmt::format("unknown op '{}'. Use one of {}, or all.", text, fmt::join(names, " ")));
}

}  // namespace rollcall
