#include "measure/check.hpp"

#include <fmt/format.h>

namespace rollcall {
namespace {

using kernels::Subject;

/// Before and after the first buffer, then the second.
constexpr int guards = 4;

}  // namespace

Check::Check(Lane& lane, int local, Scene scene, const Buffers& buffers)
    : lane_(lane),
      local_(local),
      scene_(std::move(scene)),
      buffers_(buffers),
      layout_(layout_of(scene_.call, scene_.member)),
      stretches_(expected_output(scene_.call, scene_.member)),
      used_bytes_(buffer_bytes(scene_.call)),
      input_count_(has_input(scene_.call, scene_.member) ? scene_.call.collective->input(scene_.call) : 0),
      input_covers_output_(scene_.call.in_place && input_count_ >= scene_.call.collective->output(scene_.call)) {}

void Check::post_guards() {
    for (int number = 0; number < guards; ++number)
        lane_.fill(local_, guard_pattern(), guard(number), kernels::Ink::value);
}

void Check::set_stage(std::int64_t check) {
    const kernels::Pattern pattern = scene_.pattern_for(check);
    if (!input_covers_output_) {
        for (const Stretch& stretch : stretches_) lane_.fill(local_, pattern, region_of(stretch), kernels::Ink::poison);
    }
    lane_.fill(local_, pattern, input(), kernels::Ink::value);
}

void Check::inspect(std::int64_t check) {
    const kernels::Pattern pattern = scene_.pattern_for(check);
    const auto other = kernels::scaled_after_sum(pattern);
    for (const Stretch& stretch : stretches_) {
        lane_.verify(local_, Subject::output, pattern, region_of(stretch), stretch.offset);
        if (other) lane_.verify(local_, Subject::output_otherwise, *other, region_of(stretch), stretch.offset);
    }
    if (!scene_.call.in_place) lane_.verify(local_, Subject::input, pattern, input(), 0);
    const std::uint64_t output_count = stretches_.empty() ? 0 : stretches_.back().offset + stretches_.back().count;
    lane_.close_check(local_, {check, other.has_value(), bytes_of(pattern.type), layout_.output.in(buffers_),
                               output_count, input().data, input_count_});
}

std::optional<Mismatch> Check::conclude() {
    for (int number = 0; number < guards; ++number) {
        lane_.verify(local_, Subject::guards, guard_pattern(), guard(number), number * guard_bytes);
    }
    const kernels::Evidence evidence = lane_.take_evidence(local_);
    Mismatch mismatch = examine(scene_, evidence);
    mismatch.rank = lane_.places()[local_].rank;
    if (const kernels::Tally& tally = evidence.tallies[static_cast<int>(Subject::guards)]; tally.wrong > 0) {
        const std::uint64_t number = tally.first / guard_bytes;
        const bool is_output = static_cast<int>(number / 2) == layout_.output.buffer;
        mismatch.wrong += tally.wrong;
        mismatch.overrun = {tally.wrong,
                            fmt::format("{} of its {} buffer", number % 2 == 0 ? "before the start" : "past the end",
                                        is_output ? "output" : "input")};
    }
    return mismatch.wrong > 0 ? std::optional(mismatch) : std::nullopt;
}

kernels::Region Check::region_of(const Stretch& stretch) const {
    return {layout_.output.in(buffers_) + stretch.offset * bytes_of(scene_.call.type), stretch.count, stretch.origin};
}

kernels::Region Check::input() const { return {layout_.input.in(buffers_), input_count_, {scene_.member, 0, 0}}; }

kernels::Region Check::guard(int number) const {
    std::byte* const buffer = buffers_[number / 2];
    return {number % 2 == 0 ? buffer - guard_bytes : buffer + used_bytes_[number / 2],
            guard_bytes,
            {scene_.member, number * guard_bytes, 0}};
}

kernels::Pattern Check::guard_pattern() const {
    return kernels::make_pattern(DataType::uint8, ReduceOp::none, scene_.call.ranks, ~scene_.pattern_for(-1).seed);
}

}  // namespace rollcall
