#include "report/export/formats.hpp"

namespace rollcall::reports {

std::vector<Format> report_formats() {
    return {{"md", {".md", ".markdown"}}, {"json", {".json"}}, {"html", {".html", ".htm"}}};
}

std::string format_report(const Report& report, std::size_t format) {
    constexpr std::string (*formatters[])(const Report&) = {format_markdown, format_json, format_html};
    return formatters[format](report);
}

}  // namespace rollcall::reports
