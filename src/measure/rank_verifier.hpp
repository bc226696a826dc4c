#pragma once

#include "backends/communicator.hpp"
#include "measure/mismatch_analysis.hpp"
#include "measure/slots.hpp"

namespace rollcall {

/// Fills and verifies one rank's buffers during one row. All functions except `finish` only enqueue their work.
class RankVerifier {
public:
    RankVerifier(Communicator& communicator, int local, Expectation expectation, const Slots& slots);

    const Expectation& expectation() const { return expectation_; }

    void write_guards();
    /// Fills the output with poison, which is data that differs from the expected result, and then writes the input. In
    /// place, the input overwrites some or all of the poison.
    void fill_buffers(std::int64_t call_number, std::int64_t slot);
    /// Verifies the output, and the parts of the input that the call must not change.
    void verify_buffers(std::int64_t call_number, std::int64_t slot);
    /// Verifies the guards, and waits. Returns nothing if all the data of the row was right.
    std::optional<Mismatch> finish();

private:
    kernels::Region region_of(std::byte* buffer, const Segment& segment) const;
    std::vector<Segment> preserved_input() const;
    kernels::Region guard(std::int64_t slot, int number) const;
    kernels::Pattern guard_pattern() const;

    Communicator& communicator_;
    int local_;
    Stream& stream_;
    Expectation expectation_;
    Slots slots_;
    Layout layout_;
    std::vector<Segment> segments_;  ///< the expected output
    BufferBytes used_bytes_;
    std::uint64_t input_count_;  ///< 0 for a rank that has no input
    bool input_covers_output_;
    std::vector<Segment> preserved_input_;
};

}  // namespace rollcall
