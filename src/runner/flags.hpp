#pragma once

#include <span>

#include "runner/options.hpp"

namespace rollcall {

/// Stores a value in the options. Throws UsageError, to which the caller adds the name of the flag or variable.
using Apply = void (*)(TestOptions& options, const std::string& text);

/// A flag, for `--help` and for parsing.
struct Flag {
    std::string_view group;
    std::string_view names;
    std::string_view value;  ///< empty for a switch
    std::string_view help;   ///< may end in the default, in square brackets
    Apply apply;
    std::string_view variable;      ///< gives the value when the flag is absent
    std::string_view perf_default;  ///< the default under nccl-tests' program names, if it differs

    /// A positional argument is named without a dash, and takes one word.
    bool is_positional() const { return !names.starts_with('-'); }
};

/// One of nccl-tests' variables. A flag that sets the same thing wins.
struct Variable {
    std::string_view name;
    std::string_view help;
    Apply apply;
    std::string_view only_for;  ///< the one collective that reads it
    std::string_view unless;    ///< a variable that replaces it
};

/// The flags of the collective tests.
std::span<const Flag> test_flags();
/// The flag of the collective tests with that long name, for another test program to reuse.
Flag test_flag(std::string_view name);
std::span<const Variable> test_variables();

}  // namespace rollcall
