#include "scoreboard.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

namespace rollcall::bench {

void Scoreboard::add(const Target& target, const std::string& subject, double ratio) {
    scores_.push_back({target, subject, ratio});
}

bool Scoreboard::report() const {
    std::map<std::string, Score> worst;
    for (const Score& score : scores_) {
        if (score.margin() < 0)
            fmt::print("missed: {}: {:.2f} for {}\n", score.target.name, score.ratio, score.subject);
        Score& kept = worst.try_emplace(score.target.name, score).first->second;
        if (score.margin() < kept.margin()) kept = score;
    }
    fmt::print("\n");
    for (const auto& [name, score] : worst) {
        fmt::print("{:<46} {:.2f}  at {} {:.1f}  {:<6}  worst: {}\n", name, score.ratio,
                   score.target.is_upper_bound ? "most " : "least", score.target.bound,
                   score.margin() < 0 ? "MISSED" : "holds", score.subject);
    }
    return std::ranges::none_of(scores_, [](const Score& score) { return score.margin() < 0; });
}

}  // namespace rollcall::bench
