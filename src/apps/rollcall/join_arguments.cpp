#include "join_arguments.hpp"
#include <fmt/format.h>
#include <algorithm>
#include "core/errors.hpp"
#include "core/text.hpp"
#include "report/terminal/grid.hpp"

namespace rollcall {
namespace {

std::string with_either_dash(const std::string& name) {
    std::string dashed = name;
    std::ranges::replace(dashed, '_', '-');
    return dashed == name ? name : name + "," + dashed;
}

Argument count_argument(const std::string& name, const std::string& help, int least, std::optional<int>& count) {
    return {
        with_either_dash(name), "N", help, [least, &count](const std::string& text) {
            count = to_number<int>(text);
            if (!count || *count < least || *count > max_slots) {
                throw UsageError(fmt::format("'{:.80}' is not a whole number from {} to {}.", text, least, max_slots));
            }
        }};
}

/// The value is passed on unchecked, because the test checks it.
Argument argument_for(const std::string& own_flag, const std::string& name, const std::string& value,
                      const std::string& help, std::vector<std::string>& flags) {
    return {with_either_dash(name), value, fmt::format("{} (the test's {})", help, own_flag),
            [own_flag, &flags](const std::string& text) {
                flags.insert(flags.end(), {own_flag, text});
            }};
}

}  // namespace

std::vector<Argument> join_arguments(JoinOptions& options) {
    using Text = const std::string&;
    return {{"-l,--list", "", "List the tests", [&options](Text) { options.lists_tests = true; }},
            {"--test", "NAME", "The test, in place of TEST", [&options](Text text) { options.test = text; }},
            argument_for("--size", "--size", "SIZE", "One size, such as 32M", options.test_flags),
            argument_for("--iters", "--loop", "N", "Timed iterations", options.test_flags),
            argument_for("--root", "--broadcast_root", "RANK", "The root rank", options.test_flags),
            argument_for("--csv", "--csv_path", "FILE", "Also append the rows to this CSV file", options.test_flags),
            count_argument("--nranks", "For a job that you start by hand on each node: the total number of GPUs", 1,
                           options.request.ranks),
            count_argument("--ranks_per_node", "The GPUs to use on each host, or the processes on hosts without GPUs",
                           1, options.request.ranks_per_node),
            count_argument("--node_id", "With --nranks: this node's number, from 0", 0, options.request.node),
            {"--rendezvous", "HOST:PORT", "With --nranks: the first node's address (default: $ROLLCALL_RENDEZVOUS)",
             [&options](Text text) { options.request.rendezvous = text; }}};
}

std::string format_known_tests() {
    Grid grid;
    for (const KnownTest& test : known_tests()) grid.push_back({test.name, test.summary});
    return format_grid(grid);
}

}  // namespace rollcall
