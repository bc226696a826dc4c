#include "report/terminal/csv.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "core/errors.hpp"
#include "core/text.hpp"
#include "report/model/escape.hpp"
#include "system/atomic_file.hpp"

namespace rollcall {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view header =
    "run_id,test,backend,ranks,hosts,bytes,count,dtype,op,root,in_place,time_us,time_min_us,time_max_us,algbw,busbw,"
    "wrong,algo,proto,channels";
constexpr std::string_view header_without_choice = header.substr(0, header.find(",algo"));

bool is_nonempty_file(const fs::path& path) {
    std::error_code error;
    return fs::is_regular_file(path, error) && !fs::is_empty(path, error);
}

// A spreadsheet may have saved the file again, with a byte-order mark, quotes and CRLF.
std::string header_of(const fs::path& path) {
    std::string start(2 * header.size(), '\0');
    std::ifstream file(path, std::ios::binary);
    start.resize(file.read(start.data(), std::ssize(start)).gcount());
    if (start.starts_with("\xef\xbb\xbf")) start.erase(0, 3);
    std::erase(start, '"');
    return std::string(trim(start.substr(0, start.find('\n'))));
}

// No cell before NCCL's choice can hold a comma.
std::string without_choice(std::string_view lines) {
    const auto kept_commas = std::ranges::count(header_without_choice, ',');
    std::string kept;
    std::ptrdiff_t commas = 0;
    for (const char c : lines) {
        if (c == '\n') commas = 0;
        if (c == ',') ++commas;
        if (commas <= kept_commas) kept += c;
    }
    return kept;
}

bool ends_a_line(const fs::path& path) {
    return std::ifstream(path, std::ios::binary).seekg(-1, std::ios::end).get() == '\n';
}

}  // namespace

CsvFile::CsvFile(fs::path path) : path_(std::move(path)) {
    const auto refuse = [&](std::string_view why) {
        throw UsageError(
            fmt::format("cannot write CSV to '{}': {}. Name another file with --csv.", path_.string(), why));
    };
    if (const std::string why = why_unwritable(path_); !why.empty()) refuse(why);
    if (is_nonempty_file(path_) && header_of(path_) != header && header_of(path_) != header_without_choice) {
        refuse(fmt::format("the file is not empty, and its first line is not Rollcall's header ({})", header));
    }
}

void CsvFile::append(const Run& run, std::span<const Row> rows) {
    std::string lines;
    for (const Row& row : rows) {
        const auto& [algo, proto, channels] = row.choice;
        lines += fmt::format("{},{},{},{},{},{},{},{},{},{},{:d},{:.6g},{:.6g},{:.6g},{:.6g},{:.6g},{},{},{},{}\n",
                             run.run_id, run.test, run.backend, run.ranks, run.hosts, row.bytes, row.count, row.dtype,
                             row.op, row.root, row.in_place, row.time_us, row.time_min_us, row.time_max_us, row.algbw,
                             row.busbw, row.wrong, reports::csv_text(algo), reports::csv_text(proto),
                             channels > 0 ? std::to_string(channels) : "");
    }
    append_lines(lines);
}

void CsvFile::append_lines(std::string_view lines) {
    std::string text;
    if (!stream_.is_open()) {
        if (!is_nonempty_file(path_)) {
            text = fmt::format("{}\n", header);
        } else {
            has_choice_columns_ = header_of(path_) != header_without_choice;
            if (!ends_a_line(path_)) text = "\n";
        }
        stream_.open(path_, std::ios::app | std::ios::binary);
    }
    text += has_choice_columns_ ? std::string(lines) : without_choice(lines);
    if (!(stream_ << text << std::flush)) {
        throw Failure(fmt::format("cannot write CSV to '{}': {}.", path_.string(), std::strerror(errno)));
    }
}

}  // namespace rollcall
