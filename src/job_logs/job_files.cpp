#include "job_logs/job_files.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cctype>
#include <filesystem>
#include <future>
#include <memory>
#include <thread>

#include "job_logs/dumps/file_rank.hpp"
#include "job_logs/dumps/read_dump.hpp"
#include "job_logs/messages/message_reader.hpp"
#include "system/lines.hpp"

namespace rollcall::job_logs {
namespace {

/// A login node is shared, and more would only wait for its file system.
constexpr unsigned most_reading_threads = 8;

/// Shows the start of a stream, which may be a pipe, and then gives all of it.
class PeekedStream : private std::streambuf, public std::istream {
public:
    explicit PeekedStream(const std::string& path) : std::istream(this), source_(open_log(path)) {
        exceptions(badbit);
        underflow();
    }

    /// Valid until the stream is read.
    std::string_view start() const { return std::string_view(eback(), egptr()).substr(0, dump_start_bytes); }

private:
    using Traits = std::char_traits<char>;

    Traits::int_type underflow() override {
        const std::streamsize count = source_->rdbuf()->sgetn(block_.data(), std::ssize(block_));
        setg(block_.data(), block_.data(), block_.data() + count);
        return count > 0 ? Traits::to_int_type(block_.front()) : Traits::eof();
    }

    std::unique_ptr<std::istream> source_;
    std::array<char, 16384> block_{};
};

/// Checkpoints, core dumps and results files lie beside logs, and may be very large.
bool is_known_binary(std::string_view start) {
    return start.starts_with("PK\x03\x04") || start.starts_with("\177ELF") || start.starts_with("\x89HDF");
}

struct TextContent {
    NcclLog nccl;
    JobMessages messages;
    std::uint64_t overlong_lines = 0;
};

struct FileContent {
    JobFile file;
    std::unique_ptr<TextContent> text;
    int rank = -1;  ///< of a dump that was read
    int least_ranks = 0;
    std::int64_t last_call_ns = -1;
};

void read_one_dump(std::istream& bytes, FileContent& content, HangAnalyser& analyser, JobSteps* steps) {
    const RankDump dump = read_dump(bytes, log_name(content.file.path));
    analyser.add(dump);
    if (steps != nullptr) steps->add(dump);
    content.rank = dump.rank;
    content.least_ranks = dump.rank + 1;
    for (const DumpGroup& group : dump.groups) {
        if (!group.ranks.empty()) content.least_ranks = std::max(content.least_ranks, group.ranks.back() + 1);
    }
    if (!dump.entries.empty()) content.last_call_ns = dump.entries.back().created_ns;
}

// What comes before any damage still counts.
void read_one_text(std::istream& bytes, FileContent& content, JobSteps* steps) {
    auto text = std::make_unique<TextContent>();
    LineReader lines(bytes, log_name(content.file.path));
    MessageReader messages(content.file.path);
    LoggedCalls calls;
    bool has_nccl_lines = false;
    try {
        while (const auto line = lines.next()) {
            has_nccl_lines = text->nccl.take(*line) || has_nccl_lines;
            messages.take(*line);
            if (steps != nullptr) calls.take(*line);
        }
    } catch (const EndlessLine& error) {
        content.file.problem = error.what();
    } catch (const UsageError& error) {
        content.file.kind = FileKind::unreadable;
        content.file.problem = error.what();
    }
    if (steps != nullptr) steps->add(calls);
    text->messages = messages.finish();
    text->overlong_lines = lines.overlong_lines();
    if (text->messages.has_cut_ras_report && content.file.problem.empty()) {
        content.file.problem = fmt::format(
            "the JSON of NCCL's RAS in {} is cut off or damaged, or larger than {} MiB. Save the output of ncclras "
            "again.",
            log_name(content.file.path), largest_ras_json_bytes >> 20);
    }
    if (!has_nccl_lines && !text->messages.shows_anything()) return;
    content.file.kind = FileKind::log;
    content.text = std::move(text);
}

FileContent read_one_file(const std::string& path, HangAnalyser& analyser, JobSteps* steps) {
    FileContent content{{path}};
    try {
        PeekedStream bytes(path);
        if (is_kineto_trace(bytes.start())) {
            content.file.kind = FileKind::trace;
            if (steps != nullptr) steps->add_kineto_trace(bytes, log_name(path));
        } else if (looks_like_dump(bytes.start())) {
            content.file.kind = FileKind::dump;
            read_one_dump(bytes, content, analyser, steps);
        } else if (!is_known_binary(bytes.start())) {
            read_one_text(bytes, content, steps);
        }
    } catch (const UsageError& error) {
        if (content.file.kind == FileKind::other) content.file.kind = FileKind::unreadable;
        content.file.problem = error.what();
    }
    return content;
}

/// `rank_#.json` for `job/rank_12.json.gz`.
std::string name_pattern(const std::string& path) {
    std::string pattern;
    for (const char c : std::filesystem::path(path).filename().string()) {
        const bool is_digit = std::isdigit(static_cast<unsigned char>(c)) != 0;
        if (!is_digit || !pattern.ends_with('#')) pattern += is_digit ? '#' : c;
    }
    return pattern.substr(0, pattern.size() - (pattern.ends_with(".gz") ? 3 : 0));
}

// A rank that is killed while it writes leaves a file that has only the name of a dump.
std::vector<int> find_unreadable_dumps(std::vector<FileContent>& contents) {
    std::set<std::string> patterns;
    std::set<int> read;
    for (const FileContent& content : contents) {
        if (content.rank >= 0 && read.insert(content.rank).second) patterns.insert(name_pattern(content.file.path));
    }
    std::set<int> unreadable;
    for (FileContent& content : contents) {
        JobFile& file = content.file;
        const bool is_unknown = file.kind == FileKind::other || file.kind == FileKind::unreadable;
        if (is_unknown && patterns.contains(name_pattern(file.path))) {
            file.kind = FileKind::dump;
            if (file.problem.empty())
                file.problem = fmt::format("{} is named like the other dumps, but is empty or is no dump.", file.path);
        }
        if (file.kind != FileKind::dump || file.problem.empty()) continue;
        if (const auto rank = rank_in_file_name(file.path); rank && !read.contains(*rank)) unreadable.insert(*rank);
    }
    return {unreadable.begin(), unreadable.end()};
}

}  // namespace

JobFiles read_job_files(const std::vector<std::string>& files, HangAnalyser& analyser, JobSteps* steps) {
    std::vector<FileContent> contents(files.size());
    std::atomic<std::size_t> next = 0;
    const auto read_some = [&] {
        for (std::size_t i = next++; i < files.size(); i = next++)
            contents[i] = read_one_file(files[i], analyser, steps);
    };
    std::vector<std::future<void>> readers(
        std::min<std::size_t>(std::clamp(std::thread::hardware_concurrency(), 1U, most_reading_threads), files.size()));
    for (auto& reader : readers) reader = std::async(std::launch::async | std::launch::deferred, read_some);
    for (auto& reader : readers) reader.get();

    JobFiles job{.unreadable_dumps = find_unreadable_dumps(contents)};
    std::int64_t last_call_ns = -1;
    for (FileContent& content : contents) {
        job.files.push_back(std::move(content.file));
        job.least_ranks = std::max(job.least_ranks, content.least_ranks);
        last_call_ns = std::max(last_call_ns, content.last_call_ns);
        const std::unique_ptr<TextContent> text = std::move(content.text);
        if (!text) continue;
        job.nccl.merge(std::move(text->nccl));
        job.messages.merge(std::move(text->messages));
        job.overlong_lines += text->overlong_lines;
    }
    if (last_call_ns > 0) job.last_call_time = log_time_of(last_call_ns / 1'000'000'000);
    return job;
}

}  // namespace rollcall::job_logs
