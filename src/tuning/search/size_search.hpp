#pragma once

#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "tuning/search/paired_times.hpp"
#include "tuning/search/search.hpp"

namespace rollcall::tuning {

/// What the searches of all sizes share.
struct SearchContext {
    const SearchSettings& settings;
    const MeasureCandidate& measure;
    std::set<std::pair<std::string, std::string>> corrupt;

    bool is_corrupt(const AlgorithmChoice& choice) const { return corrupt.contains({choice.algo, choice.proto}); }
};

/// The three stages at one size. Candidates are named by the choice that is requested.
class SizeSearch {
public:
    SizeSearch(SearchContext& context, std::size_t index, const SizeToTune& size);

    /// Measures each candidate briefly.
    void screen();
    /// The fastest of the screening, without those that were clearly slower than the default.
    std::vector<AlgorithmChoice> fastest_screened(std::size_t most) const;

    /// Measures the fastest of the screening and `also` in rounds, and picks a leader if one exceeds the tolerance.
    void select(const std::vector<AlgorithmChoice>& also, const std::optional<AlgorithmChoice>& preferred);
    std::optional<AlgorithmChoice> leader() const;
    bool has_corrupt_leader() const;

    /// Measures the leader and the default in fresh pairs, unless that has been done.
    void confirm(double false_alarm_rate);

    /// This size as a range of its own.
    void append_rows(std::vector<TuningRow>& rows) const;

private:
    struct Candidate {
        AlgorithmChoice requested;
        AlgorithmChoice ran;
        const char* outcome = TuningRow::dropped;
        PairedTimes times;          ///< of the last stage that it took part in
        double screened_ratio = 0;  ///< of its time to the default's
        int samples = 0;
        std::int64_t wrong = 0;
        bool has_failed = false;
    };

    /// Empty if the candidate is refused or corrupt.
    std::optional<double> time_us(Candidate& candidate, int calls);
    /// Measures the default and `candidates`, backwards in odd rounds, and removes those that fail.
    void run_round(std::vector<Candidate*>& candidates, int round, int calls);
    bool is_a_change(const Candidate& candidate) const;
    TuningRow row_of(const Candidate& candidate) const;

    SearchContext& context_;
    std::size_t index_;
    const SizeToTune& size_;
    Candidate default_;
    std::vector<Candidate> candidates_;
    std::optional<std::size_t> leader_;
    bool is_leader_judged_ = false;
    int full_calls_ = 1;
    double default_us_ = 0;
    double busbw_times_us_ = 0;
};

}  // namespace rollcall::tuning
