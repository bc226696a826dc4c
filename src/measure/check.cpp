#include "measure/check.hpp"

#include <algorithm>

#include "kernels/host.hpp"

namespace rollcall {
namespace {

kernels::Region region_of(const Stretch& stretch, std::byte* output, DataType type) {
    return {output + stretch.offset * bytes_of(type), stretch.count, stretch.origin};
}

Mismatch compare(Backend& backend, const Seat& seat, const Call& call, const kernels::Pattern& pattern) {
    std::byte* const output = layout_of(call, seat.rank).output.in(seat.buffers);
    const std::vector<Stretch> stretches = expected_output(call, seat.rank);
    for (const Stretch& stretch : stretches) {
        backend.verify(seat.local, pattern, region_of(stretch, output, call.type), stretch.offset);
    }
    const kernels::Tally tally = backend.take_tally(seat.local);
    if (tally.wrong == 0) return {.rank = seat.rank};

    const Stretch& stretch = *std::ranges::find_if(stretches, [&](const Stretch& each) {
        return tally.first >= each.offset && tally.first < each.offset + each.count;
    });
    const std::uint64_t offset_bytes = tally.first * bytes_of(call.type);
    return {seat.rank, tally.wrong, offset_bytes,
            kernels::element_at(pattern, stretch.origin, tally.first - stretch.offset),
            backend.read(seat.local, output + offset_bytes, bytes_of(call.type))};
}

}  // namespace

void set_stage(Backend& backend, const Seat& seat, const Call& call, const kernels::Pattern& pattern) {
    const Layout layout = layout_of(call, seat.rank);
    const bool gives = has_input(call, seat.rank);
    const bool input_covers_output =
        gives && call.in_place && call.collective->input(call) >= call.collective->output(call);
    if (!input_covers_output) {
        for (const Stretch& stretch : expected_output(call, seat.rank)) {
            backend.fill(seat.local, pattern, region_of(stretch, layout.output.in(seat.buffers), call.type),
                         kernels::Ink::poison);
        }
    }
    if (gives) {
        const kernels::Region input{layout.input.in(seat.buffers), call.collective->input(call), {seat.rank, 0, 0}};
        backend.fill(seat.local, pattern, input, kernels::Ink::value);
    }
}

Mismatch inspect(Backend& backend, const Seat& seat, const Call& call, const kernels::Pattern& pattern) {
    const Mismatch mismatch = compare(backend, seat, call, pattern);
    // The whole output must follow one way of scaling, so that accepting two hides no flipped bit.
    const auto other = kernels::scaled_after_sum(pattern);
    if (mismatch.wrong == 0 || !other) return mismatch;
    const Mismatch other_mismatch = compare(backend, seat, call, *other);
    return other_mismatch.wrong < mismatch.wrong ? other_mismatch : mismatch;
}

}  // namespace rollcall
