#include "collectives/layout.hpp"

#include <algorithm>

namespace rollcall {
namespace {

std::uint64_t input_bytes(const Call& call) { return call.collective->input(call) * bytes_of(call.type); }
std::uint64_t output_bytes(const Call& call) { return call.collective->output(call) * bytes_of(call.type); }

}  // namespace

std::uint64_t count_for(const Collective& collective, int ranks, DataType type, std::uint64_t bytes) {
    const bool is_cut = collective.input != one_chunk || collective.output != one_chunk;
    return (is_cut ? bytes / ranks / 16 * 16 : bytes) / bytes_of(type);
}

std::uint64_t bytes_of(const Call& call) { return std::max(input_bytes(call), output_bytes(call)); }

BufferBytes buffer_bytes(const Call& call) {
    BufferBytes bytes{input_bytes(call), output_bytes(call)};
    if (call.in_place && !call.collective->stages_in_place) bytes[bytes[0] > bytes[1] ? 1 : 0] = 0;
    return bytes;
}

Layout layout_of(const Call& call, int rank) {
    const Collective& collective = *call.collective;
    const BufferOffset first{0, 0};
    const BufferOffset second{1, 0};
    const std::uint64_t input = input_bytes(call);
    const std::uint64_t output = output_bytes(call);
    const std::uint64_t own_chunk = rank * call.count * bytes_of(call.type);

    if (!call.in_place) {
        Layout layout{first, std::nullopt, first, second};
        if (collective.keeps_own_chunk) layout.copy = Copy{first, second.plus(own_chunk), input};
        return layout;
    }
    if (collective.stages_in_place) return {second, Copy{second, first, input}, first, second};
    if (input > output) return {first, std::nullopt, first, first.plus(own_chunk)};
    const BufferOffset inside = second.plus(input < output ? own_chunk : 0);
    return {inside, std::nullopt, inside, second};
}

bool has_input(const Call& call, int rank) { return call.collective->root != Root::sends || rank == call.root; }

std::vector<Segment> expected_output(const Call& call, int rank) {
    if (call.collective->root == Root::receives && rank != call.root) return {};
    auto segments = call.collective->expect(call, rank);
    std::erase_if(segments, [](const Segment& segment) { return segment.count == 0; });
    return segments;
}

std::vector<std::vector<Message>> messages_of(const Call& call, int rank) {
    const Layout layout = layout_of(call, rank);
    std::vector<std::vector<Message>> rounds;
    for (const Round& round : call.collective->rounds(call, rank)) {
        auto& messages = rounds.emplace_back();
        std::vector<BufferOffset> own;
        for (const Transfer& transfer : round) {
            if (transfer.count == 0) continue;
            const BufferOffset base = transfer.side == Side::input ? layout.send : layout.output;
            const BufferOffset address = base.plus(transfer.offset * bytes_of(call.type));
            messages.push_back({transfer.direction, transfer.peer, address, transfer.count});
            if (transfer.peer == rank) own.push_back(address);
        }
        if (own.size() == 2 && own[0] == own[1]) {
            std::erase_if(messages, [&](const Message& message) { return message.peer == rank; });
        }
    }
    return rounds;
}

}  // namespace rollcall
