#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

namespace rollcall {

/// A range of sizes in which NCCL chose one algorithm and protocol for one collective.
struct LoggedChoice {
    std::string collective;  ///< as `AllReduce`; empty before NCCL 2.23, which does not log it
    std::string algo;
    std::string proto;
    std::uint64_t min_bytes = 0;
    std::uint64_t max_bytes = 0;
    std::int32_t min_channels = 0;  ///< both are 0 before NCCL 2.24, which does not log them
    std::int32_t max_channels = 0;
    std::uint64_t lines = 0;

    bool operator==(const LoggedChoice&) const = default;
};

/// Sums up lines such as `AllReduce: 1024 Bytes -> Algo TREE proto LL channel{Lo..Hi}={0..3}`. The result does not
/// depend on their order, and the memory does not grow with the number of lines or of sizes.
class ChoiceTally {
public:
    static constexpr std::size_t max_entries = 10'000;

    /// `text` follows `NCCL INFO` or `NCCL TRACE`. Any other text, or a line that was cut short, is ignored.
    void take(std::string_view text);
    void merge(const ChoiceTally& other);

    bool is_empty() const { return entries_.empty(); }
    /// By collective and size. Ranges overlap where communicators or data types differ in their choice.
    std::vector<LoggedChoice> ranges() const;
    /// The lines past `max_entries`.
    std::uint64_t unlisted_lines() const { return unlisted_lines_; }

private:
    /// The collective, the power of two that the size is in, the algorithm and the protocol.
    using Key = std::tuple<std::string, int, std::string, std::string>;

    void add(const LoggedChoice& choice);

    std::map<Key, LoggedChoice> entries_;
    std::uint64_t unlisted_lines_ = 0;
};

}  // namespace rollcall
