#pragma once

#include <set>
#include <span>
#include <utility>

#include "measure/row_runner.hpp"
#include "programs/sweep/tune/conditions.hpp"
#include "runner/run_context.hpp"
#include "tuning/search/search.hpp"

namespace rollcall {

/// The work of `--tune`. Process 0 runs the search, and sends each of its requests to the other processes.
class TuningRun {
public:
    TuningRun(RunContext& context, const Collective& collective, TuneOptions options);

    /// For process 0. Throws UsageError if the collective cannot be tuned, or the file cannot be updated.
    void check_arguments() const;
    /// Every process must call it, before the communicator is created. Throws the same UsageError in all of them.
    void install();
    /// Every process must call it, after NCCL's default has been measured at `sizes`.
    void run(RowRunner& row_runner, const Plan& plan, std::span<const std::uint64_t> sizes);

private:
    struct Step;

    /// In process 0, fills in `sizes_`. It is left empty, and the record says why, if there is nothing to tune.
    void collect_offers(std::span<const std::uint64_t> sizes);
    tuning::SearchSample measure(const tuning::SearchRequest& request);
    /// Makes the calls of a step in this process. Only process 0 gets a result.
    std::optional<Measurement> take(const Step& step);
    void record(const tuning::SearchRequest& request, const Measurement& measurement);
    void write_file();

    RunContext& context_;
    const Collective& collective_;
    int collective_number_;
    TuneOptions options_;
    RowRunner* row_runner_ = nullptr;
    const Plan* plan_ = nullptr;

    // In process 0 only.
    std::vector<tuning::SizeToTune> sizes_;
    std::vector<std::uint64_t> asked_sizes_;  ///< for each of `sizes_`, the size before a call rounded it down
    int nodes_ = 0;
    bool is_registered_ = true;
    std::int64_t steps_ = 0;
    std::set<std::pair<std::size_t, AlgorithmChoice>> logged_;
    bool are_times_valid_ = true;
    bool is_default_correct_ = true;
};

}  // namespace rollcall
