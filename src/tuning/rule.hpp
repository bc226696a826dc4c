#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

// The parser of tuning files. The tuner plugin shares it, so it needs only the C library: it neither throws nor
// allocates with `new`.

namespace rollcall {

// As the file spells them. The index of a name is NCCL's number for it.
constexpr std::array<std::string_view, 5> tuning_collectives = {"broadcast", "reduce", "allgather", "reducescatter",
                                                                "allreduce"};
constexpr std::array<std::string_view, 7> tuning_algorithms = {
    "tree", "ring", "collnet_direct", "collnet_chain", "nvls", "nvls_tree", "pat"};
constexpr std::array<std::string_view, 3> tuning_protocols = {"ll", "ll128", "simple"};

/// Whether two names are the same but for letter case and underscores, as `NVLSTree` and `nvls_tree` are.
bool is_same_tuning_name(std::string_view left, std::string_view right);

/// NCCL's number for `name`, or -1: `tuning_number(tuning_collectives, "all_reduce")` is 4.
template <std::size_t count>
int tuning_number(const std::array<std::string_view, count>& names, std::string_view name) {
    for (std::size_t index = 0; index < count; ++index) {
        if (is_same_tuning_name(names[index], name)) return static_cast<int>(index);
    }
    return -1;
}

/// One line of a tuning file.
struct TuningRule {
    static constexpr int any = -1;

    int collective = 0;
    std::uint64_t min_bytes = 0;  ///< both bounds are included
    std::uint64_t max_bytes = 0;
    int algorithm = 0;
    int protocol = 0;
    int channels = 0;  ///< 0 and -1 leave the number to NCCL
    int nodes = any;
    int ranks = any;
    int pipelined_calls = any;
    int is_registered = any;

    bool operator==(const TuningRule&) const = default;
};

constexpr const char* tuning_file_variable = "ROLLCALL_TUNING_FILE";
constexpr std::size_t max_tuning_file_bytes = std::size_t{1} << 20;

/// What is wrong with a file, as a clause such as `line 3 has 7 fields, ...`.
struct TuningProblem {
    std::array<char, 240> text{};

    explicit operator bool() const { return text[0] != 0; }
};

/// Goes through the lines of a file's text.
class TuningParser {
public:
    explicit TuningParser(std::string_view text);

    /// Moves to the next line. Returns false at the end, and at a line that has a problem.
    bool next();
    std::string_view line() const { return line_; }  ///< without its line ending
    /// Null for a comment, a header or an empty line.
    const TuningRule* rule() const { return has_rule_ ? &rule_ : nullptr; }
    const TuningProblem& problem() const { return problem_; }

private:
    std::string_view rest_;
    std::string_view line_;
    int line_number_ = 0;
    bool has_rule_ = false;
    TuningRule rule_;
    TuningProblem problem_;
};

/// The text of a tuning file, every line of which is valid. It is empty if there is a problem.
class TuningText {
public:
    explicit TuningText(const char* path);
    ~TuningText();
    TuningText(const TuningText&) = delete;
    TuningText& operator=(const TuningText&) = delete;

    std::string_view text() const { return {bytes_, size_}; }
    const TuningProblem& problem() const { return problem_; }
    std::size_t rule_count() const { return rule_count_; }
    /// Of the rules and their order. Comments and spelling do not change it.
    std::uint64_t digest() const { return digest_; }

private:
    char* bytes_ = nullptr;
    std::size_t size_ = 0;
    std::size_t rule_count_ = 0;
    std::uint64_t digest_ = 0;
    TuningProblem problem_;
};

}  // namespace rollcall
