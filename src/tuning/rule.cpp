#include "tuning/rule.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <climits>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <cstring>

// string_view::substr is not used here, because it would make the plugin depend on libstdc++.

namespace rollcall {
namespace {

constexpr std::size_t required_fields = 8;
constexpr std::size_t most_fields = 10;
constexpr int most_channels = 256;

/// Always returns false.
// NOLINTNEXTLINE(modernize-avoid-variadic-functions): the compiler checks the format only for such a function
__attribute__((format(printf, 2, 3))) bool set_problem(TuningProblem& problem, const char* format, ...) {
    va_list arguments;
    va_start(arguments, format);
    std::vsnprintf(problem.text.data(), problem.text.size(), format, arguments);
    va_end(arguments);
    std::ranges::replace_if(
        problem.text, [](unsigned char c) { return c != 0 && (c < ' ' || c > '~'); }, '?');
    return false;
}

/// Removes the text before the first of `ends`, and returns it.
std::string_view take_before(std::string_view& text, std::string_view ends) {
    const std::string_view taken(text.data(), std::min(text.find_first_of(ends), text.size()));
    text.remove_prefix(taken.size());
    return taken;
}

bool skip_prefix(std::string_view& text, std::string_view prefix) {
    if (text.size() < prefix.size() || !std::equal(prefix.begin(), prefix.end(), text.begin())) return false;
    text.remove_prefix(prefix.size());
    return true;
}

std::string_view without_padding(std::string_view text, std::string_view padding) {
    text.remove_prefix(std::min(text.find_first_not_of(padding), text.size()));
    text.remove_suffix(text.size() - (text.find_last_not_of(padding) + 1));
    return text;
}

/// The fields of one line. Each `read` takes the next, or sets the problem and returns false.
class RuleFields {
public:
    RuleFields(std::string_view text, int line, TuningProblem& problem) : line_(line), problem_(problem) {
        const std::string_view separators = text.find_first_of(",;") == std::string_view::npos ? "\t" : ",;";
        for (; !text.empty(); ++count_) {
            const std::string_view field = without_padding(take_before(text, separators), " \t\"");
            if (count_ < most_fields) fields_[count_] = field;
            if (!text.empty()) text.remove_prefix(1);
        }
    }

    bool is_header() const {
        constexpr std::array<std::string_view, 3> names = {"collective", "collective_type", "colltype"};
        return tuning_number(names, fields_[0]) >= 0;
    }

    /// Columns are read by their position, so numbers in another order would be misread.
    bool has_columns_in_order() {
        constexpr std::array<std::string_view, most_fields> columns = {
            "collective", "min_bytes", "max_bytes", "algorithm",  "protocol",
            "channels",   "nNodes",    "nRanks",    "numPipeOps", "regBuff"};
        constexpr std::array<std::string_view, 3> short_names = {"nodes", "ranks", "pipeOps"};
        for (std::size_t index = 0; index < std::min(count_, most_fields); ++index) {
            const int short_name = tuning_number(short_names, fields_[index]);
            const int place = short_name >= 0 ? 6 + short_name : tuning_number(columns, fields_[index]);
            if (place >= 0 && place != static_cast<int>(index)) {
                return set_problem(problem_, "line %d has %s as column %zu, but it must be column %d", line_,
                                   columns[place].data(), index + 1, place + 1);
            }
        }
        return true;
    }

    bool read(TuningRule& rule) {
        if (count_ < required_fields || count_ > most_fields) {
            return set_problem(problem_,
                               "line %d has %zu field%s, but needs 8 to 10: collective,min_bytes,max_bytes,algorithm,"
                               "protocol,channels,nNodes,nRanks[,numPipeOps[,regBuff]]. A comment begins with #",
                               line_, count_, count_ == 1 ? "" : "s");
        }
        return read_name("collective", tuning_collectives, "allreduce, allgather, reducescatter, broadcast or reduce",
                         rule.collective) &&
               read_sizes(rule) &&
               read_name("algorithm", tuning_algorithms,
                         "tree, ring, collnet_direct, collnet_chain, nvls, nvls_tree or pat", rule.algorithm) &&
               read_name("protocol", tuning_protocols, "ll, ll128 or simple", rule.protocol) &&
               read_number("channels", 0, most_channels, "-1, or 0 to 256", rule.channels) &&
               read_count("nNodes", rule.nodes) && read_count("nRanks", rule.ranks) &&
               (next_ == count_ || read_count("numPipeOps", rule.pipelined_calls)) &&
               (next_ == count_ || read_number("regBuff", 0, 1, "-1, 0 or 1", rule.is_registered));
    }

private:
    bool refuse(const char* name, const char* expected) {
        const std::string_view field = fields_[next_ - 1];
        return set_problem(problem_, "line %d has '%.*s' as its %s, which must be %s", line_,
                           static_cast<int>(std::min<std::size_t>(field.size(), 30)), field.data(), name, expected);
    }

    template <typename Number>
    bool take_number(Number& number) {
        const std::string_view field = fields_[next_++];
        const auto [end, error] = std::from_chars(field.data(), field.data() + field.size(), number);
        return error == std::errc{} && end == field.data() + field.size();
    }

    template <std::size_t count>
    bool read_name(const char* name, const std::array<std::string_view, count>& names, const char* expected,
                   int& number) {
        number = tuning_number(names, fields_[next_++]);
        return number >= 0 || refuse(name, expected);
    }

    bool read_number(const char* name, int least, int most, const char* expected, int& number) {
        return (take_number(number) && (number == TuningRule::any || (number >= least && number <= most))) ||
               refuse(name, expected);
    }

    bool read_count(const char* name, int& number) {
        return read_number(name, 1, INT_MAX, "a positive whole number, or -1 for any", number);
    }

    bool read_sizes(TuningRule& rule) {
        if (!take_number(rule.min_bytes)) return refuse("min_bytes", "a number of bytes, in digits only");
        rule.max_bytes = UINT64_MAX;
        if (!take_number(rule.max_bytes) && fields_[next_ - 1] != "-1")
            return refuse("max_bytes", "a number of bytes, in digits only, or -1 for no limit");
        return rule.min_bytes <= rule.max_bytes || refuse("max_bytes", "at least its min_bytes");
    }

    std::array<std::string_view, most_fields> fields_;
    std::size_t count_ = 0;
    std::size_t next_ = 0;
    int line_;
    TuningProblem& problem_;
};

/// FNV-1a.
void add_to_digest(const TuningRule& rule, std::uint64_t& digest) {
    const auto add = [&](std::uint64_t value) {
        for (int shift = 0; shift < 64; shift += 8) digest = (digest ^ ((value >> shift) & 0xff)) * 0x100000001b3;
    };
    add(rule.min_bytes);
    add(rule.max_bytes);
    for (const int value : {rule.collective, rule.algorithm, rule.protocol, std::max(rule.channels, 0), rule.nodes,
                            rule.ranks, rule.pipelined_calls, rule.is_registered})
        add(value);
}

/// Reads at most one byte more than a tuning file may have. Returns 0, or else errno.
int read_tuning_bytes(const char* path, char* bytes, std::size_t& size) {
    const int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (file < 0) return errno;
    // Each rank would get a different part of what a pipe holds.
    int error = lseek(file, 0, SEEK_CUR) < 0 ? errno : 0;
    while (error == 0 && size <= max_tuning_file_bytes) {
        const ssize_t count = read(file, bytes + size, max_tuning_file_bytes + 1 - size);
        if (count == 0) break;
        if (count > 0) size += count;
        if (count < 0 && errno != EINTR) error = errno;
    }
    close(file);
    return error;
}

}  // namespace

bool is_same_tuning_name(std::string_view left, std::string_view right) {
    // std::tolower would depend on the locale of the job.
    const auto take_letter = [](std::string_view& name) {
        while (skip_prefix(name, "_")) continue;
        if (name.empty()) return -1;
        const int letter = static_cast<unsigned char>(name.front());
        name.remove_prefix(1);
        return letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter;
    };
    for (int letter = 0; letter >= 0;) {
        letter = take_letter(left);
        if (letter != take_letter(right)) return false;
    }
    return true;
}

TuningParser::TuningParser(std::string_view text) : rest_(text) {
    if (text.size() > max_tuning_file_bytes) {
        set_problem(problem_, "it is larger than 1 MiB, the limit for a tuning file");
    } else if (text.find('\0') != std::string_view::npos) {
        set_problem(problem_, "it is binary or UTF-16, but must be plain text in ASCII or UTF-8");
    }
}

bool TuningParser::next() {
    has_rule_ = false;
    if (rest_.empty() || problem_) return false;
    ++line_number_;
    line_ = take_before(rest_, "\r\n");
    skip_prefix(rest_, "\r");
    skip_prefix(rest_, "\n");
    // Files that were joined have a byte-order mark on a later line too.
    skip_prefix(line_, "\xEF\xBB\xBF");

    std::string_view content = line_;
    // A spreadsheet adds quotes, and pads short rows with empty fields.
    content = without_padding(take_before(content, "#"), ",;\t \"");
    if (content.empty()) return true;
    RuleFields fields(content, line_number_, problem_);
    if (fields.is_header()) return fields.has_columns_in_order();
    rule_ = {};
    has_rule_ = fields.read(rule_);
    return has_rule_;
}

TuningText::TuningText(const char* path) : bytes_(static_cast<char*>(std::malloc(max_tuning_file_bytes + 1))) {
    if (const int error = bytes_ == nullptr ? ENOMEM : read_tuning_bytes(path, bytes_, size_); error != 0) {
        set_problem(problem_, "it cannot be read (%s)",
                    error == ESPIPE ? "it is a pipe or a terminal" : strerror(error));
    } else {
        digest_ = 0xcbf29ce484222325;
        TuningParser parser(text());
        while (parser.next()) {
            if (parser.rule() == nullptr) continue;
            ++rule_count_;
            add_to_digest(*parser.rule(), digest_);
        }
        problem_ = parser.problem();
    }
    if (problem_) size_ = rule_count_ = digest_ = 0;
}

TuningText::~TuningText() { std::free(bytes_); }

}  // namespace rollcall
