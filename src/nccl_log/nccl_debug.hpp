#pragma once

#include <string>

#include "core/environment.hpp"
#include "nccl_log/nccl_line.hpp"

namespace rollcall {

/// What the user's NCCL_DEBUG settings ask for. NCCL has one level, one mask and one file, so whoever wants to read its
/// log must ask for more, elsewhere, and pass on the user's share.
class NcclDebug {
public:
    /// `settings` holds the NCCL_* variables, with those of nccl.conf.
    explicit NcclDebug(const Environment& settings);

    /// The variables that make NCCL write to `private_file` both what the user wants and how it connects. They add
    /// only the INIT subsystem, which says nothing for each call.
    Environment capture_settings(const std::string& private_file) const;

    NcclLevel level() const { return level_; }

    /// Where NCCL would have written; empty for the standard output.
    std::string file(std::string_view host, int pid) const;

    /// What NCCL would have written for this line of the private file, with its newline; empty for nothing. Give it
    /// the lines in order.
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
