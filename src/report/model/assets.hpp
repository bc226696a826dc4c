#pragma once

#include <string_view>

// The files in assets/, which the build embeds in the program.

namespace rollcall::reports::assets {

extern const std::string_view page_html;
extern const std::string_view page_md;
extern const std::string_view page_css;
extern const std::string_view page_js;
extern const std::string_view junit_xml;
extern const std::string_view published_tsv;

}  // namespace rollcall::reports::assets
