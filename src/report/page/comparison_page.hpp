#pragma once

#include "compare/result.hpp"
#include "report/page/page.hpp"

namespace rollcall::reports {

/// The findings, and then what changed in each set-up, with plots and a table for each sweep.
Page comparison_page(const Comparison& comparison, const std::string& base_file, const std::string& new_file);

}  // namespace rollcall::reports
