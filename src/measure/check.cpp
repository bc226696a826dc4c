#include "measure/check.hpp"

#include <fmt/format.h>

namespace rollcall {
namespace {

using kernels::Subject;

/// Before and after the first buffer, then the second.
constexpr int guards = 4;

}  // namespace

Check::Check(Lane& lane, int local, Scene scene, const Slots& slots)
    : lane_(lane),
      local_(local),
      scene_(std::move(scene)),
      slots_(slots),
      layout_(layout_of(scene_.call, scene_.member)),
      stretches_(expected_output(scene_.call, scene_.member)),
      used_bytes_(buffer_bytes(scene_.call)),
      input_count_(has_input(scene_.call, scene_.member) ? scene_.call.collective->input(scene_.call) : 0),
      input_covers_output_(scene_.call.in_place && input_count_ >= scene_.call.collective->output(scene_.call)),
      lasting_input_(lasting_input()) {}

void Check::post_guards() {
    const kernels::Pattern pattern = guard_pattern();
    for (std::int64_t slot = 0; slot < slots_.count(); ++slot) {
        for (int number = 0; number < guards; ++number)
            lane_.fill(local_, pattern, guard(slot, number), kernels::Ink::value);
    }
}

void Check::set_stage(std::int64_t check, std::int64_t slot) {
    const Buffers buffers = slots_.at(slot);
    const kernels::Pattern pattern = scene_.pattern_for(check);
    if (!input_covers_output_) {
        for (const Stretch& stretch : stretches_)
            lane_.fill(local_, pattern, region_of(layout_.output.in(buffers), stretch), kernels::Ink::poison);
    }
    lane_.fill(local_, pattern, region_of(layout_.input.in(buffers), {0, input_count_, {scene_.member, 0, 0}}),
               kernels::Ink::value);
}

void Check::inspect(std::int64_t check, std::int64_t slot) {
    const Buffers buffers = slots_.at(slot);
    const kernels::Pattern pattern = scene_.pattern_for(check);
    const auto other = kernels::scaled_after_sum(pattern);
    for (const Stretch& stretch : stretches_) {
        lane_.verify(local_, Subject::output, pattern, region_of(layout_.output.in(buffers), stretch), stretch.offset);
        if (other)
            lane_.verify(local_, Subject::output_otherwise, *other, region_of(layout_.output.in(buffers), stretch),
                         stretch.offset);
    }
    for (const Stretch& stretch : lasting_input_) {
        lane_.verify(local_, Subject::input, pattern, region_of(layout_.send.in(buffers), stretch), stretch.offset);
    }
    const std::uint64_t output_count = stretches_.empty() ? 0 : stretches_.back().offset + stretches_.back().count;
    lane_.close_check(local_, {check, other.has_value(), bytes_of(pattern.type), layout_.output.in(buffers),
                               output_count, layout_.send.in(buffers), input_count_});
}

std::optional<Mismatch> Check::conclude() {
    const kernels::Pattern pattern = guard_pattern();
    for (std::int64_t slot = 0; slot < slots_.count(); ++slot) {
        for (int number = 0; number < guards; ++number)
            lane_.verify(local_, Subject::guards, pattern, guard(slot, number), number * guard_bytes);
    }
    const kernels::Evidence evidence = lane_.take_evidence(local_);
    Mismatch mismatch = examine(scene_, evidence);
    mismatch.rank = lane_.places()[local_].rank;
    if (const kernels::Tally& tally = evidence.tallies[static_cast<int>(Subject::guards)]; tally.wrong > 0) {
        const std::uint64_t number = tally.first / guard_bytes;
        const bool is_output = static_cast<int>(number / 2) == layout_.output.buffer;
        // A long write past one slot's end also reaches the guard before the next one's start, and the reverse.
        const char* const side = tally.last / guard_bytes != number ? "outside"
                                 : number % 2 == 0                  ? "before the start of"
                                                                    : "past the end of";
        mismatch.wrong += tally.wrong;
        mismatch.overrun = {tally.wrong, fmt::format("{} its {} buffer", side, is_output ? "output" : "input")};
    }
    return mismatch.wrong > 0 ? std::optional(mismatch) : std::nullopt;
}

kernels::Region Check::region_of(std::byte* buffer, const Stretch& stretch) const {
    return {buffer + stretch.offset * bytes_of(scene_.call.type), stretch.count, stretch.origin};
}

// Only a reduction in place writes over its input with something else.
std::vector<Stretch> Check::lasting_input() const {
    const Call& call = scene_.call;
    const auto part = [&](std::uint64_t from, std::uint64_t to) {
        return Stretch{from, to - from, {scene_.member, from, 0}};
    };
    if (!call.in_place || !call.collective->reduces || stretches_.empty()) return {part(0, input_count_)};
    if (input_count_ == call.count || !lane_.spares_other_chunks()) return {};
    return {part(0, scene_.member * call.count), part((scene_.member + 1) * call.count, input_count_)};
}

kernels::Region Check::guard(std::int64_t slot, int number) const {
    std::byte* const buffer = slots_.at(slot)[number / 2];
    return {number % 2 == 0 ? buffer - guard_bytes : buffer + used_bytes_[number / 2],
            guard_bytes,
            {scene_.member, number * guard_bytes, 0}};
}

kernels::Pattern Check::guard_pattern() const {
    return kernels::make_pattern(DataType::uint8, ReduceOp::none, scene_.call.ranks, ~scene_.pattern_for(0).seed);
}

}  // namespace rollcall
