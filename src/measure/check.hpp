#pragma once

#include "backends/backend.hpp"
#include "measure/forensics.hpp"

namespace rollcall {

/// Lie before and after the part of each buffer that a checked call uses. A page, so that alignment is kept.
constexpr std::uint64_t guard_bytes = 4096;

/// The checking of one rank's calls in one row. All but `conclude` only queue their work.
class Check {
public:
    Check(Lane& lane, int local, Scene scene, const Buffers& buffers);

    void post_guards();
    /// Poisons the output and writes the input, which in place covers some or all of that.
    void set_stage(std::int64_t check);
    /// Verifies the output, and as much of the input as the call must leave alone.
    void inspect(std::int64_t check);
    /// Verifies the guards, and waits. Returns nothing when all was right.
    std::optional<Mismatch> conclude();

private:
    kernels::Region region_of(const Address& buffer, const Stretch& stretch) const;
    std::vector<Stretch> lasting_input() const;
    kernels::Region guard(int number) const;
    kernels::Pattern guard_pattern() const;

    Lane& lane_;
    int local_;
    Scene scene_;
    Buffers buffers_;
    Layout layout_;
    std::vector<Stretch> stretches_;
    BufferBytes used_bytes_;
    std::uint64_t input_count_;  ///< 0 for a rank that gives nothing
    bool input_covers_output_;
    std::vector<Stretch> lasting_input_;
};

}  // namespace rollcall
