#pragma once

#include "core/records.hpp"

namespace rollcall {

/// How a job's ranks are divided into groups, each of which runs the collective by itself.
struct SplitRule {
    enum class Kind { none, host, rail, bit_and, bit_or, modulo, divide };

    Kind kind = Kind::none;
    int operand = 0;
    bool by_process = false;  ///< the arithmetic is done on the process's number, not the rank's
};

/// Parses `AND`, `OR`, `MOD`, `DIV` or `& | % /` followed by a number. Unless `by_process`, it also accepts `host` and
/// `rail`. Throws UsageError.
SplitRule parse_split(std::string_view text, bool by_process);
/// Parses a hexadecimal mask to AND with the process number. Throws UsageError.
SplitRule parse_split_mask(std::string_view text);

/// `host`, `MOD 8`, `MOD 8 by process`; empty for none. `parse_split` reads those that are not by process.
std::string describe(const SplitRule& rule);

/// The same with `--group-hosts`, which is 0 if it was not given: `2 hosts`, `2 hosts and rail`.
std::string describe(const SplitRule& rule, int group_hosts);

/// Sets each rank's `group`. A rail is the ranks that have the same position in PCI order on their hosts. Unless
/// `group_hosts` is 0, the hosts first form sets of that many, and `rule` divides each as if it were a job of its own.
void assign_groups(const SplitRule& rule, std::vector<Rank>& ranks, int group_hosts = 0);

}  // namespace rollcall
