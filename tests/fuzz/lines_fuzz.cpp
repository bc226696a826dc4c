#include "fuzz.hpp"
#include "importer/prefix.hpp"
#include "system/lines.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    using namespace rollcall;
    auto bytes = fuzz::stream_of(data, size);
    LineReader lines(bytes);
    while (const auto line = lines.next()) {
        fuzz::require(line->size() <= longest_line_bytes);
        fuzz::require(line->find_first_of(std::string_view("\0\r\n\x1b", 4)) == std::string_view::npos);
        fuzz::require(line->ends_with(strip_prefixes(*line).text));
        const std::size_t tag = find_output_tag(*line);
        fuzz::require(tag == std::string_view::npos || !strip_prefixes(line->substr(tag)).text.starts_with(*line));
    }
    fuzz::require(lines.number() <= size);
    return 0;
}
