#pragma once

#include <string>

#include "core/environment.hpp"
#include "nccl_log/nccl_line.hpp"

namespace rollcall {

/// The log that the user's NCCL_DEBUG settings ask for. NCCL has only one level, one mask and one file. To read the
/// log, Rollcall therefore asks for a more verbose one in a private file, and passes on the lines that the user asked
/// for.
class NcclDebug {
public:
    /// `settings` holds the NCCL_* variables, with those of nccl.conf.
    explicit NcclDebug(const Environment& settings);

    /// Returns the variables that make NCCL write to `private_file` both what the user asked for and how it connects.
    /// They add only the INIT subsystem, which logs nothing per call.
    Environment capture_settings(const std::string& private_file) const;

    NcclLevel level() const { return level_; }

    /// Where NCCL would have written; empty for the standard output.
    std::string file(std::string_view host, int pid) const;

    /// Returns what NCCL would have written for this line of the private file, with its newline, or an empty string.
    /// The lines must be given in order.
    std::string output_for_user(std::string_view line);

private:
    bool wants(std::string_view subsystem) const;
    bool wants_info(std::string_view text) const;

    std::string level_name_;
    NcclLevel level_;
    std::optional<std::string> subsystems_;
    std::string file_;
    bool rises_on_warning_;
    bool passed_on_last_ = false;
};

}  // namespace rollcall
