#include "measure/check.hpp"

#include <algorithm>

#include "kernels/host.hpp"

namespace rollcall {
namespace {

kernels::Region region_of(const Stretch& stretch, std::byte* output, DataType type) {
    return {output + stretch.offset * bytes_of(type), stretch.count, stretch.origin};
}

Mismatch compare(Lane& lane, const Seat& seat, const kernels::Pattern& pattern) {
    const Call& call = seat.call;
    std::byte* const output = layout_of(call, seat.place.member).output.in(seat.buffers);
    const std::vector<Stretch> stretches = expected_output(call, seat.place.member);
    for (const Stretch& stretch : stretches) {
        lane.verify(seat.local, pattern, region_of(stretch, output, call.type), stretch.offset);
    }
    const kernels::Tally tally = lane.take_tally(seat.local);
    if (tally.wrong == 0) return {};

    const Stretch& stretch = *std::ranges::find_if(stretches, [&](const Stretch& each) {
        return tally.first >= each.offset && tally.first < each.offset + each.count;
    });
    const std::uint64_t offset_bytes = tally.first * bytes_of(call.type);
    return {seat.place.rank, tally.wrong, offset_bytes,
            kernels::element_at(pattern, stretch.origin, tally.first - stretch.offset),
            lane.read(seat.local, output + offset_bytes, bytes_of(call.type))};
}

}  // namespace

void set_stage(Lane& lane, const Seat& seat, const kernels::Pattern& pattern) {
    const Call& call = seat.call;
    const Layout layout = layout_of(call, seat.place.member);
    const bool gives = has_input(call, seat.place.member);
    const bool input_covers_output =
        gives && call.in_place && call.collective->input(call) >= call.collective->output(call);
    if (!input_covers_output) {
        for (const Stretch& stretch : expected_output(call, seat.place.member)) {
            lane.fill(seat.local, pattern, region_of(stretch, layout.output.in(seat.buffers), call.type),
                      kernels::Ink::poison);
        }
    }
    if (gives) {
        const kernels::Region input{
            layout.input.in(seat.buffers), call.collective->input(call), {seat.place.member, 0, 0}};
        lane.fill(seat.local, pattern, input, kernels::Ink::value);
    }
}

Mismatch inspect(Lane& lane, const Seat& seat, const kernels::Pattern& pattern) {
    const Mismatch mismatch = compare(lane, seat, pattern);
    // The whole output must follow one way of scaling, so that accepting two hides no flipped bit.
    const auto other = kernels::scaled_after_sum(pattern);
    if (mismatch.wrong == 0 || !other) return mismatch;
    const Mismatch other_mismatch = compare(lane, seat, *other);
    return other_mismatch.wrong < mismatch.wrong ? other_mismatch : mismatch;
}

}  // namespace rollcall
