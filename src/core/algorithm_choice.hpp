#pragma once

#include <compare>
#include <cstdint>
#include <string>

// What NCCL chose for a call, and what `--tune` measured. As in records.hpp, the names in `fields` are stored.

namespace rollcall {

/// Each part is empty or 0 where it is not known. Names are spelled as in NCCL_ALGO and NCCL_PROTO: `Tree`, `Simple`.
struct AlgorithmChoice {
    std::string algo;
    std::string proto;
    std::int32_t channels = 0;

    bool is_known() const { return !algo.empty(); }

    static void fields(auto& self, auto&& visit) {
        visit("algo", self.algo);
        visit("proto", self.proto);
        visit("channels", self.channels);
    }
    auto operator<=>(const AlgorithmChoice&) const = default;
};

/// What `--tune` found for one candidate at one size.
struct TuningRow {
    static constexpr bool encodes_by_column = true;

    // Values of `outcome`.
    static constexpr const char* by_default = "default";  ///< NCCL's own choice, which the others are compared with
    static constexpr const char* dropped = "dropped";     ///< clearly slower, so it was not measured in full
    static constexpr const char* measured = "measured";
    static constexpr const char* unconfirmed = "unconfirmed";  ///< it led, but not in fresh measurements
    static constexpr const char* recommended = "recommended";
    static constexpr const char* refused = "refused";  ///< by NCCL
    static constexpr const char* corrupt = "corrupt";

    std::uint64_t bytes = 0;              ///< as in Row
    AlgorithmChoice choice;               ///< what ran
    std::int32_t requested_channels = 0;  ///< 0 if the number was left to NCCL
    std::string outcome;
    std::int32_t samples = 0;
    double time_us = 0;        ///< 0 unless it was measured; of a recommended candidate, from the fresh measurements
    double busbw = 0;          ///< GB/s
    double gain_percent = 0;   ///< in bandwidth, over the default
    double noise_percent = 0;  ///< the standard error of the gain
    std::int64_t wrong = 0;

    static void fields(auto& self, auto&& visit) {
        visit("bytes", self.bytes);
        AlgorithmChoice::fields(self.choice, visit);
        visit("requested_channels", self.requested_channels);
        visit("outcome", self.outcome);
        visit("samples", self.samples);
        visit("time_us", self.time_us);
        visit("busbw", self.busbw);
        visit("gain_percent", self.gain_percent);
        visit("noise_percent", self.noise_percent);
        visit("wrong", self.wrong);
    }
    bool operator==(const TuningRow&) const = default;
};

}  // namespace rollcall
