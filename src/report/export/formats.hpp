#pragma once

#include "report/model/report.hpp"

namespace rollcall::reports {

std::vector<Format> report_formats();
/// `format` is an index into `report_formats()`.
std::string format_report(const Report& report, std::size_t format);

}  // namespace rollcall::reports
