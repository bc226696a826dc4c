#include "core/verdict.hpp"

namespace rollcall {
namespace {

struct VerdictFacts {
    Verdict verdict;
    std::string_view word;
    int exit_code;
};

// In the order of Verdict.
constexpr VerdictFacts verdict_facts[] = {
    {Verdict::pass, "PASS", 0},       {Verdict::skipped, "SKIPPED", 0},
    {Verdict::slow, "SLOW", 1},       {Verdict::incomplete, "INCOMPLETE", 3},
    {Verdict::error, "ERROR", 4},     {Verdict::hung, "HUNG", 5},
    {Verdict::corrupt, "CORRUPT", 6},
};

}  // namespace

std::string_view name_of(Verdict verdict) { return verdict_facts[static_cast<int>(verdict)].word; }

int exit_code(Verdict verdict, int signal) {
    return signal != 0 && verdict < Verdict::error ? 128 + signal : verdict_facts[static_cast<int>(verdict)].exit_code;
}

std::optional<Verdict> parse_verdict(std::string_view word) {
    for (const auto& known : verdict_facts) {
        if (known.word == word) return known.verdict;
    }
    return std::nullopt;
}

}  // namespace rollcall
