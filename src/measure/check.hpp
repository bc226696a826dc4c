#pragma once

#include "backends/backend.hpp"
#include "measure/forensics.hpp"
#include "measure/slots.hpp"

namespace rollcall {

/// The checking of one rank's calls in one row. All but `conclude` only queue their work.
class Check {
public:
    Check(Lane& lane, int local, Scene scene, const Slots& slots);

    const Scene& scene() const { return scene_; }

    void post_guards();
    /// Poisons the output and writes the input, which in place covers some or all of that.
    void set_stage(std::int64_t check, std::int64_t slot);
    /// Verifies the output, and as much of the input as the call must leave alone.
    void inspect(std::int64_t check, std::int64_t slot);
    /// Verifies the guards, and waits. Returns nothing when all was right.
    std::optional<Mismatch> conclude();

private:
    kernels::Region region_of(std::byte* buffer, const Stretch& stretch) const;
    std::vector<Stretch> lasting_input() const;
    kernels::Region guard(std::int64_t slot, int number) const;
    kernels::Pattern guard_pattern() const;

    Lane& lane_;
    int local_;
    Scene scene_;
    Slots slots_;
    Layout layout_;
    std::vector<Stretch> stretches_;
    BufferBytes used_bytes_;
    std::uint64_t input_count_;  ///< 0 for a rank that gives nothing
    bool input_covers_output_;
    std::vector<Stretch> lasting_input_;
};

}  // namespace rollcall
