#pragma once

#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include "kernels/data.hpp"
#include "kernels/host_arithmetic.hpp"
#include "kernels/host_path.hpp"

// The loops of a HostPath. Whatever they call is either always inlined or a template on the vector's size, for the
// linker could otherwise give every path the copy that was compiled for AVX-512.

namespace rollcall::kernels {

template <std::size_t vector_bytes>
class DataLoops {
public:
    static bool run(const Pattern& pattern, const HostPass& pass) {
        bool differs = false;
        with_words(pattern, pass.rank, pass.block, [&](const auto& words) { differs = run_over(words, pass); });
#ifdef __SSE2__
        if (pass.action == HostPass::Action::stream) _mm_sfence();
#endif
        return differs;
    }

private:
    using Counters = typename VectorOf<std::uint32_t, vector_bytes>::Type;

    static constexpr std::size_t page_bytes = 4096;

    // The arguments are copies, or every store might change them.
    template <class Source>
    [[gnu::noinline, gnu::flatten]] static bool run_over(const Source words, const HostPass pass) {
        using W = As<typename Source::Word, Counters>;
        constexpr std::uint32_t per_vector = vector_bytes / sizeof(typename Source::Word);
        Counters counters{};
        for (std::uint32_t i = 0; i < vector_bytes / 4; ++i)
            counters[i] = sizeof(typename Source::Word) == 8 ? i / 2 : i;
        counters = counters * Source::step + words.hasher.counter_of(pass.first_word);

        // A word takes a long chain of steps, which runs faster if its hash was begun two vectors earlier.
        const auto hash_of = [&](Counters some) { return words.hasher.at(bit_cast<W>(some)); };
        Counters next_counters = counters + per_vector * Source::step;
        W hash = hash_of(counters);
        W next_hash = hash_of(next_counters);
        const auto next = [&] {
            const W value = words.from(hash, bit_cast<W>(counters));
            counters = next_counters;
            next_counters += per_vector * Source::step;
            hash = next_hash;
            next_hash = hash_of(next_counters);
            return bit_cast<Counters>(value);
        };
        const Counters flip = Counters{} + (pass.fill_mode == FillMode::poison ? ~0U : 0U);
        Counters differences{};
        for (std::byte *at = pass.data, *const end = at + pass.bytes; at != end;) {
            // Otherwise the loop would stall at each page while its address is translated.
            __builtin_prefetch(at + 2 * page_bytes);
            std::byte* const stop = at + min_of<std::size_t>(page_bytes, end - at);
            if (pass.action == HostPass::Action::stream && (Source::is_output || pass.fill_mode == FillMode::value)) {
                for (; at != stop; at += vector_bytes) stream(at, Source::is_output ? next() ^ flip : next());
            }
            for (; at != stop; at += vector_bytes) {
                const Counters value = next();
                if (pass.action == HostPass::Action::compare) [[likely]] {
                    Counters actual;
                    memcpy(&actual, at, vector_bytes);
                    __builtin_prefetch(at + page_bytes / 2);
                    differences |= actual ^ value;
                } else {
                    const Counters stored = value ^ flip;
                    memcpy(at, &stored, vector_bytes);
                }
            }
        }
        std::uint32_t any = 0;
        for (std::uint32_t i = 0; i < vector_bytes / 4; ++i) any |= differences[i];
        return any != 0;
    }

    static ROLLCALL_HOST_DEVICE void stream(std::byte* to, Counters value) {
#if defined(__AVX512F__)
        if constexpr (vector_bytes == 64) _mm512_stream_si512(reinterpret_cast<__m512i*>(to), bit_cast<__m512i>(value));
#endif
#if defined(__AVX2__)
        if constexpr (vector_bytes == 32) _mm256_stream_si256(reinterpret_cast<__m256i*>(to), bit_cast<__m256i>(value));
#endif
#if defined(__SSE2__)
        if constexpr (vector_bytes == 16) _mm_stream_si128(reinterpret_cast<__m128i*>(to), bit_cast<__m128i>(value));
#else
        memcpy(to, &value, vector_bytes);
#endif
    }
};

template <std::size_t vector_bytes>
constexpr HostPath make_path(const char* name) {
    return {name, DataLoops<vector_bytes>::run, ArithmeticLoops<vector_bytes>::combine,
            ArithmeticLoops<vector_bytes>::multiply};
}

}  // namespace rollcall::kernels
