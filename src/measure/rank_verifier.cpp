#include "measure/rank_verifier.hpp"

#include <fmt/format.h>

namespace rollcall {
namespace {

using kernels::VerifyTarget;

/// A slot has a guard before and after its first buffer, and then before and after its second.
constexpr int guards = 4;

}  // namespace

RankVerifier::RankVerifier(Communicator& communicator, int local, Expectation expectation, const Slots& slots)
    : communicator_(communicator),
      local_(local),
      stream_(communicator.stream(local)),
      expectation_(std::move(expectation)),
      slots_(slots),
      layout_(layout_of(expectation_.call, expectation_.member)),
      segments_(expected_output(expectation_.call, expectation_.member)),
      used_bytes_(buffer_bytes(expectation_.call)),
      input_count_(has_input(expectation_.call, expectation_.member)
                       ? expectation_.call.collective->input(expectation_.call)
                       : 0),
      input_covers_output_(expectation_.call.in_place &&
                           input_count_ >= expectation_.call.collective->output(expectation_.call)),
      preserved_input_(preserved_input()) {}

void RankVerifier::write_guards() {
    const kernels::Pattern pattern = guard_pattern();
    for (std::int64_t slot = 0; slot < slots_.count(); ++slot) {
        for (int number = 0; number < guards; ++number)
            stream_.fill(pattern, guard(slot, number), kernels::FillMode::value);
    }
}

void RankVerifier::fill_buffers(std::int64_t call_number, std::int64_t slot) {
    const Buffers buffers = slots_.at(slot);
    const kernels::Pattern pattern = expectation_.pattern_for(call_number);
    if (!input_covers_output_) {
        for (const Segment& segment : segments_)
            stream_.fill(pattern, region_of(layout_.output.in(buffers), segment), kernels::FillMode::poison);
    }
    stream_.fill(pattern, region_of(layout_.input.in(buffers), {0, input_count_, {expectation_.member, 0, 0}}),
                 kernels::FillMode::value);
}

void RankVerifier::verify_buffers(std::int64_t call_number, std::int64_t slot) {
    const Buffers buffers = slots_.at(slot);
    const kernels::Pattern pattern = expectation_.pattern_for(call_number);
    const auto other = kernels::scaled_after_sum(pattern);
    for (const Segment& segment : segments_) {
        stream_.verify(VerifyTarget::output, pattern, region_of(layout_.output.in(buffers), segment), segment.offset);
        if (other)
            stream_.verify(VerifyTarget::alternative_output, *other, region_of(layout_.output.in(buffers), segment),
                           segment.offset);
    }
    for (const Segment& segment : preserved_input_) {
        stream_.verify(VerifyTarget::input, pattern, region_of(layout_.send.in(buffers), segment), segment.offset);
    }
    const std::uint64_t output_count = segments_.empty() ? 0 : segments_.back().offset + segments_.back().count;
    stream_.finish_verify({call_number, other.has_value(), bytes_of(pattern.type), layout_.output.in(buffers),
                           output_count, layout_.send.in(buffers), input_count_});
}

std::optional<Mismatch> RankVerifier::finish() {
    const kernels::Pattern pattern = guard_pattern();
    for (std::int64_t slot = 0; slot < slots_.count(); ++slot) {
        for (int number = 0; number < guards; ++number)
            stream_.verify(VerifyTarget::guards, pattern, guard(slot, number), number * guard_bytes);
    }
    stream_.fetch_and_clear_evidence();
    communicator_.wait();
    const kernels::Evidence& evidence = stream_.evidence();
    Mismatch mismatch = analyse_mismatch(expectation_, evidence);
    mismatch.rank = communicator_.comm_ranks()[local_].rank;
    if (const kernels::MismatchCount& mismatch_count = evidence.mismatch_counts[static_cast<int>(VerifyTarget::guards)];
        mismatch_count.wrong > 0) {
        const std::uint64_t number = mismatch_count.first / guard_bytes;
        const bool is_output = static_cast<int>(number / 2) == layout_.output.buffer;
        // A long write past one slot's end also reaches the guard before the next one's start, and the reverse.
        const char* const side = mismatch_count.last / guard_bytes != number ? "outside"
                                 : number % 2 == 0                           ? "before the start of"
                                                                             : "past the end of";
        mismatch.wrong += mismatch_count.wrong;
        mismatch.overrun = {mismatch_count.wrong,
                            fmt::format("{} its {} buffer", side, is_output ? "output" : "input")};
    }
    return mismatch.wrong > 0 ? std::optional(mismatch) : std::nullopt;
}

kernels::Region RankVerifier::region_of(std::byte* buffer, const Segment& segment) const {
    return {buffer + segment.offset * bytes_of(expectation_.call.type), segment.count, segment.origin};
}

// Only an in-place reduction overwrites its input with other values.
std::vector<Segment> RankVerifier::preserved_input() const {
    const Call& call = expectation_.call;
    const auto part = [&](std::uint64_t from, std::uint64_t to) {
        return Segment{from, to - from, {expectation_.member, from, 0}};
    };
    if (!call.in_place || !call.collective->reduces || segments_.empty()) return {part(0, input_count_)};
    if (input_count_ == call.count || !communicator_.preserves_other_chunks()) return {};
    return {part(0, expectation_.member * call.count), part((expectation_.member + 1) * call.count, input_count_)};
}

kernels::Region RankVerifier::guard(std::int64_t slot, int number) const {
    std::byte* const buffer = slots_.at(slot)[number / 2];
    return {number % 2 == 0 ? buffer - guard_bytes : buffer + used_bytes_[number / 2],
            guard_bytes,
            {expectation_.member, number * guard_bytes, 0}};
}

kernels::Pattern RankVerifier::guard_pattern() const {
    return kernels::make_pattern(DataType::uint8, ReduceOp::none, expectation_.call.ranks,
                                 ~expectation_.pattern_for(0).seed);
}

}  // namespace rollcall
