#pragma once

#include <random>
#include <sstream>
#include <string>

#include "core/errors.hpp"
#include "job_logs/dumps/read_dump.hpp"

namespace rollcall::job_logs {

inline RankDump dump_in(const std::string& bytes, const std::string& file = "rank_1") {
    std::istringstream stream(bytes);
    return read_dump(stream, file);
}

/// Empty if the dump is read.
inline std::string refusal_of(const std::string& bytes, const std::string& file = "rank_1") {
    try {
        dump_in(bytes, file);
    } catch (const UsageError& error) {
        return error.what();
    }
    return {};
}

/// Of rank 1, with numbers of every width. Its shapes are in order of first use, as the reader gives them.
inline RankDump random_dump(unsigned seed, int entries) {
    std::mt19937_64 random(seed);
    const auto number = [&] {
        const std::uint64_t shift = 9 + random() % 55;
        return static_cast<std::int64_t>(random() >> shift) + 1;
    };
    const auto time = [&] { return random() % 3 == 0 ? -1 : 1'798'675'189'831'369'521 + number(); };
    RankDump dump{.rank = 1, .file = "rank_1"};
    dump.groups = {{"0", "default_pg", {0, 1, 2, 3}, number(), -1, number()},
                   {"2", R"(a "quoted" \ é)", {3, 1}, number(), number(), -1},
                   {"11", "undefined", {}, number(), number(), number()}};
    for (int nth = 0; nth < entries; ++nth) {
        const bool is_p2p = random() % 4 == 0;
        const std::uint64_t shape = random() % (dump.shapes.size() + 1);
        if (shape == dump.shapes.size()) {
            const char* const direction = nth % 2 == 0 ? "send" : "recv";
            dump.shapes.push_back({is_p2p ? direction : "call_" + std::to_string(nth), "nccl", is_p2p ? 0 : -1, nth,
                                   number(), "BFloat16", "Float"});
        }
        dump.entries.push_back({static_cast<std::uint32_t>(random() % 3), static_cast<std::uint32_t>(shape), nth,
                                number(), number(), number(), is_p2p, random() % 2 == 0,
                                static_cast<CallState>(random() % 3), number(), time(), time(), time()});
    }
    return dump;
}

}  // namespace rollcall::job_logs
