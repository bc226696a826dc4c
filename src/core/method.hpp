#pragma once

#include <cstdint>

namespace rollcall {

/// How a run makes, times and shows its calls. The constants are values of `-N`, `-z` and `-R`.
struct Method {
    static constexpr std::int32_t endless = 0;
    static constexpr std::int32_t wait_and_barrier = 1;
    static constexpr std::int32_t wait_only = 2;
    static constexpr std::int32_t untimed_barrier = 3;
    static constexpr std::int32_t local_registration = 1;
    static constexpr std::int32_t symmetric_windows = 2;

    std::int32_t threads = 1;             ///< `-t`
    bool parallel_init = false;           ///< `-p`
    std::int32_t aggregated = 1;          ///< `-m`: calls in an iteration
    std::int32_t cycles = 1;              ///< `-N`
    std::int32_t blocking = 0;            ///< `-z`
    std::int32_t graph_launches = 0;      ///< `-G`
    std::int32_t registration = 0;        ///< `-R`
    std::int32_t cta_policy = -1;         ///< `-x`; -1 leaves it to NCCL
    bool null_stream = false;             ///< `-y`
    std::int32_t misalignment = 0;        ///< `-u`, in elements
    bool per_iteration = false;           ///< `-I`
    std::int32_t skipped_iterations = 0;  ///< `-K`
    bool shows_cpu_time = false;          ///< `-C`
    bool shows_timestamps = false;        ///< `-S`
    bool shows_memory = false;            ///< `-M`
    bool checks_every = false;            ///< `--check-every`
    double duration_s = 0;                ///< `--duration`; 0 unless it is a soak
    double summary_s = 0;                 ///< `--summary-every`
    bool shows_algorithm = false;         ///< `-U`

    bool is_soak() const { return duration_s > 0; }
    /// Whether each iteration's time is read.
    bool keeps_iterations() const { return per_iteration || (is_soak() && graph_launches == 0); }

    static void fields(auto& self, auto&& visit) {
        visit("threads", self.threads);
        visit("parallel_init", self.parallel_init);
        visit("aggregated", self.aggregated);
        visit("cycles", self.cycles);
        visit("blocking", self.blocking);
        visit("graph_launches", self.graph_launches);
        visit("registration", self.registration);
        visit("cta_policy", self.cta_policy);
        visit("null_stream", self.null_stream);
        visit("misalignment", self.misalignment);
        visit("per_iteration", self.per_iteration);
        visit("skipped_iterations", self.skipped_iterations);
        visit("shows_cpu_time", self.shows_cpu_time);
        visit("shows_timestamps", self.shows_timestamps);
        visit("shows_memory", self.shows_memory);
        visit("checks_every", self.checks_every);
        visit("duration_s", self.duration_s);
        visit("summary_s", self.summary_s);
        visit("shows_algorithm", self.shows_algorithm);
    }
    bool operator==(const Method&) const = default;
};

/// The largest growth of any rank's memory use in each stage of a run.
struct MemoryUse {
    std::uint64_t init_bytes = 0;
    std::uint64_t buffer_bytes = 0;
    std::uint64_t collective_bytes = 0;

    static void fields(auto& self, auto&& visit) {
        visit("init_bytes", self.init_bytes);
        visit("buffer_bytes", self.buffer_bytes);
        visit("collective_bytes", self.collective_bytes);
    }
    bool operator==(const MemoryUse&) const = default;
};

}  // namespace rollcall
