#include "kernels/host.hpp"

#ifdef __x86_64__
#include <cpuid.h>
#endif

#include <algorithm>
#include <bit>
#include <vector>

#include "kernels/data.hpp"
#include "kernels/host_path.hpp"

namespace rollcall::kernels {
namespace {

static_assert(std::endian::native == std::endian::little, "a word's first element is in its low bytes");

constexpr std::uint64_t vector_block = HostPass::vector_block_bytes;

/// Elements of one rank and block.
struct Piece {
    std::int32_t rank;
    WordPosition place;
    std::byte* data;
    std::uint64_t bytes;

    bool is_whole_vector_blocks() const { return place.byte == 0 && bytes % vector_block == 0; }
    HostPass pass(HostPass::Action action, FillMode fill_mode) const {
        return {action, fill_mode, rank, place.block, place.word, data, bytes};
    }
};

/// What belongs in a small piece, which may begin and end anywhere in a word.
class Expected {
public:
    static constexpr std::uint64_t most_bytes = 4096;

    Expected(const HostPath& path, const Pattern& pattern, const Piece& piece, FillMode fill_mode)
        : skipped_(piece.place.byte) {
        HostPass pass = piece.pass(HostPass::Action::store, fill_mode);
        pass.data = words_;
        pass.bytes = (skipped_ + piece.bytes + vector_block - 1) / vector_block * vector_block;
        path.run(pattern, pass);
    }

    const std::byte* data() const { return words_ + skipped_; }

private:
    alignas(vector_block) std::byte words_[most_bytes + vector_block];
    std::uint32_t skipped_;
};

/// The rank and position of the element `index` into a region.
Origin advanced(const Origin& origin, std::uint64_t index) {
    if (origin.chunk_count == 0) return {origin.rank, origin.position + index, 0};
    return {origin.rank + static_cast<std::int32_t>(index / origin.chunk_count),
            origin.position + index % origin.chunk_count, 0};
}

/// Calls `visit` with the elements from `begin` to `end`, in pieces of at most `most_bytes`. A piece is whole vector
/// blocks, which begin on a cache line if any word does, or else is small.
void for_each_piece(const Region& region, std::uint32_t size, std::uint64_t begin, std::uint64_t end,
                    std::uint64_t most_bytes, const auto& visit) {
    const std::uint64_t chunk = region.origin.chunk_count != 0 ? region.origin.chunk_count : region.count;
    for (std::uint64_t index = begin; index < end;) {
        const Origin origin = advanced(region.origin, index);
        const WordPosition place(origin.position, size);
        std::byte* const data = static_cast<std::byte*>(region.data) + index * size;
        std::uint64_t bytes = std::min({std::min(end - index, chunk - index % chunk) * size,
                                        std::uint64_t{place.bytes_left_in_block()}, most_bytes});
        if (bytes > Expected::most_bytes) {
            const std::uint64_t to_line = -reinterpret_cast<std::uintptr_t>(data) % vector_block;
            const std::uint64_t to_word = (place.word_bytes - place.byte) % place.word_bytes;
            const std::uint64_t head = to_line % place.word_bytes == to_word ? to_line : to_word;
            bytes = head != 0 ? head : bytes / vector_block * vector_block;
        }
        visit(index, Piece{origin.rank, place, data, bytes});
        index += bytes / size;
    }
}

#ifdef __x86_64__
// Not every compiler's __builtin_cpu_supports knows F16C.
bool has_avx2_and_f16c() {
    unsigned unused = 0;
    unsigned features = 0;
    __get_cpuid(1, &unused, &unused, &features, &unused);
    return __builtin_cpu_supports("avx2") && (features & bit_F16C) != 0;
}

bool has_avx512() {
    return __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
           __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
}
#endif

}  // namespace

std::span<const HostPath> host_paths() {
    static const std::vector<HostPath> paths = [] {
        std::vector<HostPath> usable;
#ifdef __x86_64__
        if (has_avx2_and_f16c()) {
            if (has_avx512()) usable.push_back({"avx512", run_with_avx512, avx2_path.combine, avx2_path.multiply});
            usable.push_back(avx2_path);
        }
#endif
        usable.push_back(portable_path);
        return usable;
    }();
    return paths;
}

void fill(const HostPath& path, const Pattern& pattern, const Region& region, FillMode fill_mode) {
    const std::uint32_t size = element_bytes_of(pattern.type);
    const bool is_large = region.count * size >= streaming_bytes;
    for_each_piece(region, size, 0, region.count, UINT64_MAX, [&](std::uint64_t /*index*/, const Piece& piece) {
        if (piece.is_whole_vector_blocks()) {
            const bool streams = is_large && reinterpret_cast<std::uintptr_t>(piece.data) % vector_block == 0;
            path.run(pattern, piece.pass(streams ? HostPass::Action::stream : HostPass::Action::store, fill_mode));
        } else {
            memcpy(piece.data, Expected(path, pattern, piece, fill_mode).data(), piece.bytes);
        }
    });
}

void verify(const HostPath& path, const Pattern& pattern, const Region& region, std::uint64_t first_index,
            MismatchCount& mismatch_count) {
    const std::uint32_t size = element_bytes_of(pattern.type);
    const auto count_wrong = [&](std::uint64_t index, const Piece& piece) {
        const Expected expected(path, pattern, piece, FillMode::value);
        if (memcmp(piece.data, expected.data(), piece.bytes) == 0) return;
        for (std::uint64_t i = 0; i < piece.bytes / size; ++i) {
            if (memcmp(piece.data + i * size, expected.data() + i * size, size) == 0) continue;
            ++mismatch_count.wrong;
            mismatch_count.first = std::min<unsigned long long>(mismatch_count.first, first_index + index + i);
            mismatch_count.last = std::max<unsigned long long>(mismatch_count.last, first_index + index + i);
        }
    };
    // A piece that differs is read again, so it should still be in a cache.
    constexpr std::uint64_t piece_bytes = std::uint64_t{256} << 10;
    for_each_piece(region, size, 0, region.count, piece_bytes, [&](std::uint64_t index, const Piece& piece) {
        if (piece.is_whole_vector_blocks() &&
            !path.run(pattern, piece.pass(HostPass::Action::compare, FillMode::value)))
            return;
        for_each_piece(region, size, index, index + piece.bytes / size, Expected::most_bytes, count_wrong);
    });
}

void fill(const Pattern& pattern, const Region& region, FillMode fill_mode) {
    fill(host_paths().front(), pattern, region, fill_mode);
}

void verify(const Pattern& pattern, const Region& region, std::uint64_t first_index, MismatchCount& mismatch_count) {
    verify(host_paths().front(), pattern, region, first_index, mismatch_count);
}

std::uint64_t element_at(const Pattern& pattern, const Origin& origin, std::uint64_t index) {
    std::uint64_t element = 0;
    fill(pattern, {&element, 1, advanced(origin, index)}, FillMode::value);
    return element;
}

}  // namespace rollcall::kernels
