#include "measure/mismatch_analysis.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

#include "core/bytes.hpp"
#include "kernels/host.hpp"

namespace rollcall {
namespace {

using kernels::element_at;
using kernels::Pattern;

constexpr std::int64_t stale_calls_tried = 64;
constexpr std::uint64_t search_limit_bytes = 256 * MiB;
constexpr std::uint64_t search_block_bytes = 256 * KiB;

/// A match counts from `long_match_bytes`, or from `short_match_bytes` if it covers all the wrong data. A shorter match
/// could be chance.
constexpr std::uint64_t long_match_bytes = 64;
constexpr std::uint64_t short_match_bytes = 16;

std::uint64_t bits_at(const unsigned char* elements, std::uint64_t index, std::uint64_t size) {
    std::uint64_t bits = 0;
    std::memcpy(&bits, elements + index * size, size);
    return bits;
}

const Segment& segment_at(const std::vector<Segment>& segments, std::uint64_t index) {
    return *std::ranges::find_if(segments, [&](const Segment& each) { return index - each.offset < each.count; });
}

/// The rank whose element belongs at `index` of an output, and the element's position in that rank's input.
Origin origin_at(const std::vector<Segment>& segments, std::uint64_t index) {
    const auto& [offset, count, origin] = segment_at(segments, index);
    const std::uint64_t chunk = origin.chunk_count != 0 ? origin.chunk_count : count;
    return {origin.rank + static_cast<int>((index - offset) / chunk), origin.position + (index - offset) % chunk, 0};
}

/// Compares the first wrong elements of an output with each kind of damage, and keeps the kind that explains the most.
class DamageClassifier {
public:
    DamageClassifier(const Expectation& expectation, const kernels::FirstMismatch& captured, const Pattern& pattern)
        : expectation_(expectation),
          captured_(captured),
          pattern_(pattern),
          size_(bytes_of(expectation.call.type)),
          segments_(expected_output(expectation.call, expectation.member)),
          first_(captured.output.first),
          origin_(origin_at(segments_, first_)) {
        const Segment& segment = segment_at(segments_, first_);
        count_ = std::min<std::uint64_t>({captured.output.last + 1 - first_, segment.offset + segment.count - first_,
                                          kernels::FirstMismatch::window_bytes / size_});
    }

    DamageDiagnosis diagnose() {
        std::uint64_t wrong = 0;
        std::uint64_t flipped = 0;
        for (std::uint64_t i = 0; i < count_; ++i) {
            wrong += actual(i) != expected(pattern_, i) ? 1 : 0;
            flipped += std::popcount(actual(i) ^ expected(pattern_, i));
        }
        const bool looks_flipped = flipped <= std::min(2 * wrong, std::max<std::uint64_t>(2, count_ * size_));
        if (!looks_flipped || count_ > 1) {
            try_unwritten();
            try_stale();
            consider({Damage::zeroed}, size_, [](std::uint64_t) { return 0; });
            if (expectation_.previous_row) try_previous_row(*expectation_.previous_row);
            if (explained_ == 0 || explained_ + 1 < count_) try_misplaced();
        }
        return explained_ == 0 && looks_flipped ? DamageDiagnosis{Damage::flipped, flipped} : best_;
    }

private:
    std::uint64_t actual(std::uint64_t i) const { return bits_at(captured_.output_window, i, size_); }

    std::uint64_t expected(const Pattern& pattern, std::uint64_t i) const {
        const Segment& segment = segment_at(segments_, first_);
        return element_at(pattern, segment.origin, first_ - segment.offset + i);
    }

    /// Only wrong elements count toward `min_wrong_bytes`, because the right ones between two flipped bits prove
    /// nothing.
    void consider(const DamageDiagnosis& guess, std::uint64_t min_wrong_bytes,
                  const std::function<std::uint64_t(std::uint64_t)>& element) {
        // Damage need not begin or end on an element's boundary.
        const bool may_split_elements = count_ >= 6;
        std::uint64_t length = may_split_elements && element(0) != actual(0) ? 1 : 0;
        std::uint64_t wrong_bytes = 0;
        for (; length < count_ && element(length) == actual(length); ++length) {
            if (actual(length) != expected(pattern_, length)) wrong_bytes += size_;
        }
        const bool covers_all = length + (may_split_elements ? 1 : 0) >= count_;
        const bool is_significant =
            wrong_bytes >= min_wrong_bytes && (covers_all || length * size_ >= long_match_bytes);
        if (!is_significant || length <= explained_) return;
        best_ = guess;
        explained_ = length;
    }

    void try_unwritten() {
        const std::uint64_t mask = ~std::uint64_t{0} >> (64 - 8 * size_);
        consider({Damage::never_written}, size_, [&](std::uint64_t i) { return ~expected(pattern_, i) & mask; });

        const Layout layout = layout_of(expectation_.call, expectation_.member);
        const std::uint64_t at = layout.output.offset + first_ * size_;
        if (layout.input.buffer != layout.output.buffer || at < layout.input.offset) return;
        const Origin own_input{expectation_.member, (at - layout.input.offset) / size_, 0};
        if (own_input.position >= expectation_.call.collective->input(expectation_.call)) return;
        consider({Damage::never_written}, 4, [&](std::uint64_t i) { return element_at(pattern_, own_input, i); });
    }

    void try_stale() {
        const std::int64_t oldest = std::max<std::int64_t>(captured_.call_number - stale_calls_tried, 0);
        for (std::int64_t call_number = captured_.call_number - 1; call_number >= oldest; --call_number) {
            Pattern earlier = expectation_.pattern_for(call_number);
            earlier.avg_factor = pattern_.avg_factor;
            consider({.damage = Damage::stale, .stale_call = call_number}, 4,
                     [&](std::uint64_t i) { return expected(earlier, i); });
        }
    }

    /// It compares byte by byte, because the previous row may have had another data type.
    void try_previous_row(const EarlierCall& earlier) {
        const std::uint64_t earlier_size = bytes_of(earlier.call.type);
        const std::vector<Segment> segments = expected_output(earlier.call, expectation_.member);
        const auto byte_at = [&](std::uint64_t offset) -> std::uint64_t {
            const std::uint64_t index = offset / earlier_size;
            if (std::ranges::none_of(segments, [&](const Segment& each) { return index - each.offset < each.count; }))
                return 0;
            return element_at(earlier.pattern, origin_at(segments, index), 0) >> 8 * (offset % earlier_size) & 0xff;
        };
        const auto element = [&](std::uint64_t i) {
            std::uint64_t bits = 0;
            for (std::uint64_t byte = 0; byte < size_; ++byte) bits |= byte_at((first_ + i) * size_ + byte) << 8 * byte;
            return bits;
        };
        consider({.damage = Damage::stale, .stale_call = DamageDiagnosis::previous_row}, 4, element);
    }

    void consider_source(int source, std::uint64_t position) {
        consider({.damage = Damage::misplaced, .source = source, .source_offset_bytes = position * size_},
                 short_match_bytes, [&](std::uint64_t i) {
                     return element_at(pattern_, {source, position, 0}, i);
                 });
    }

    void try_misplaced() {
        if (count_ * size_ < short_match_bytes) return;
        const int ranks = expectation_.call.ranks;
        for (int source = 0; source < ranks; ++source) consider_source(source, origin_.position);
        std::uint64_t budget_bytes = search_limit_bytes;
        search(origin_.rank, budget_bytes);
        // A reduction's inputs take so few values that they would match at many offsets, so other ranks are not
        // searched.
        for (int step = 1; !expectation_.call.collective->reduces && step < ranks; ++step) {
            search((origin_.rank + step) % ranks, budget_bytes);
        }
    }

    /// Searches outward from the position of the right data, because the budget may not cover a large buffer.
    void search(int source, std::uint64_t& budget_bytes) {
        const std::uint64_t length = expectation_.call.collective->input(expectation_.call);
        const std::uint64_t block = search_block_bytes / size_;
        const std::uint64_t blocks = (length + block - 1) / block;
        for (std::uint64_t step = 0; step < blocks && budget_bytes > 0 && best_.damage != Damage::misplaced; ++step) {
            const std::uint64_t away = step % 2 == 0 ? step / 2 : blocks - (step + 1) / 2;
            const std::uint64_t start = (origin_.position / block + away) % blocks * block;
            const std::uint64_t count = std::min(block + long_match_bytes, length - start);
            search_block(source, start, count);
            budget_bytes -= std::min(budget_bytes, count * size_);
        }
    }

    void search_block(int source, std::uint64_t start, std::uint64_t count) {
        std::vector<std::uint64_t> words(count * size_ / sizeof(std::uint64_t) + 1);
        kernels::fill(pattern_, {words.data(), count, {source, start, 0}}, kernels::FillMode::value);
        const std::string_view block(reinterpret_cast<const char*>(words.data()), count * size_);
        const std::string_view wrong_data(reinterpret_cast<const char*>(captured_.output_window),
                                          std::min(long_match_bytes, count_ * size_));
        std::size_t at = block.find(wrong_data);
        while (at != std::string_view::npos && at % size_ != 0) at = block.find(wrong_data, at + 1);
        if (at != std::string_view::npos) consider_source(source, start + at / size_);
    }

    const Expectation& expectation_;
    const kernels::FirstMismatch& captured_;
    Pattern pattern_;
    std::uint64_t size_;
    std::vector<Segment> segments_;
    std::uint64_t first_;
    Origin origin_;
    std::uint64_t count_;  ///< the number of elements in the captured window
    DamageDiagnosis best_;
    std::uint64_t explained_ = 0;
};

WrongRange wrong_range_of(const kernels::MismatchCount& mismatch_count, const Pattern& pattern, const Origin& origin,
                          const unsigned char* actual) {
    const std::uint64_t size = bytes_of(pattern.type);
    return {mismatch_count.wrong, mismatch_count.first * size, (mismatch_count.last + 1) * size,
            element_at(pattern, origin, 0), bits_at(actual, 0, size)};
}

}  // namespace

Mismatch analyse_mismatch(const Expectation& expectation, const kernels::Evidence& evidence) {
    if (evidence.failed_verifications == 0) return {};
    const kernels::FirstMismatch& captured = evidence.first;
    Mismatch mismatch{.wrong = evidence.wrong,
                      .first_call = captured.call_number,
                      .last_call = evidence.last_failed_verification,
                      .failed_verifications = evidence.failed_verifications};
    Pattern pattern = expectation.pattern_for(captured.call_number);
    if (captured.is_alternative) pattern = kernels::scaled_after_sum(pattern).value_or(pattern);
    if (captured.input.wrong > 0) {
        mismatch.input = wrong_range_of(captured.input, pattern, {expectation.member, captured.input.first, 0},
                                        captured.input_element);
    }
    if (captured.output.wrong == 0) return mismatch;

    const std::vector<Segment> segments = expected_output(expectation.call, expectation.member);
    const Origin origin = origin_at(segments, captured.output.first);
    mismatch.output = wrong_range_of(captured.output, pattern, origin, captured.output_window);
    mismatch.diagnosis = DamageClassifier(expectation, captured, pattern).diagnose();
    mismatch.sender = origin.rank;
    mismatch.has_one_sender = origin.rank >= 0 && origin_at(segments, captured.output.last).rank == origin.rank;
    return mismatch;
}

}  // namespace rollcall
