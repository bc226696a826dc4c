// Two communicators on the same two GPUs, with a stream each or on the same streams.

#include <gmock/gmock.h>

#include <array>

#include "measure/verifier.hpp"
#include "vendors/nvidia/nccl_communicator.hpp"

namespace rollcall {
namespace {

using ::testing::ElementsAre;

constexpr std::uint64_t element_count = 1000;
using TwoStreams = std::array<Stream*, 2>;

/// A communicator of two ranks, with buffers and data of its own for one allreduce.
class TwoRankAllreduce {
public:
    TwoRankAllreduce(const NcclLibrary& nccl, const TwoStreams& streams, std::uint64_t seed)
        : communicator_(nccl, Method{}, std::array<CommRank, 2>{{{0, 0, 0, 2}, {1, 0, 1, 2}}}, streams, nullptr) {
        ncclUniqueId id{};
        nccl.check(nccl.get_unique_id(&id), "ncclGetUniqueId");
        nccl.check(nccl.group_start(), "ncclGroupStart");
        communicator_.connect({{0, id}});
        nccl.check(nccl.group_end(), "ncclGroupEnd");

        const Call call{&collective_named("allreduce"), 2, DataType::int32, ReduceOp::sum, -1, element_count, false};
        const auto pattern_for = [=](std::int64_t) { return kernels::make_pattern(call.type, call.op, 2, seed); };
        const BufferBytes used = buffer_bytes(call);
        std::vector<RankVerifier> rank_verifiers;
        for (int local = 0; local < 2; ++local) {
            const Slots slots(allocate_buffers(*streams[local], bytes_for_slots(used, 1), Allocator::runtime), used, 1);
            buffers_.push_back(slots.at(0));
            rank_verifiers.emplace_back(communicator_, local, Expectation{call, local, pattern_for}, slots);
        }
        verifier_ = std::make_unique<Verifier>(communicator_, std::move(rank_verifiers));
        verifier_->fill(0, 1);
        operation_ = communicator_.prepare(std::array{call, call});
    }

    void enqueue() { operation_->enqueue(buffers_); }
    void zero_output_of(int local) { communicator_.stream(local).zero(buffers_[local][1], element_count * 4); }

    /// Verifies the call, disconnects, and returns each rank's number of wrong elements.
    std::vector<std::int64_t> finish() {
        std::vector<Sample> samples(2);
        verifier_->verify(0, 1);
        verifier_->finish(samples);
        communicator_.disconnect();
        return {samples[0].wrong(), samples[1].wrong()};
    }

private:
    NcclCommunicator communicator_;
    std::vector<Buffers> buffers_;
    std::unique_ptr<Verifier> verifier_;
    std::unique_ptr<Operation> operation_;
};

/// The parameter says whether the communicators also share their streams.
class SharedDevice : public ::testing::TestWithParam<bool> {
protected:
    TwoStreams create_streams() {
        return {&gpu_0.create_stream(StreamKind::non_blocking), &gpu_1.create_stream(StreamKind::non_blocking)};
    }

    NcclLibrary nccl;
    CudaDevice gpu_0{0, 0};
    CudaDevice gpu_1{1, 1};
    TwoStreams streams = create_streams();
    TwoRankAllreduce first{nccl, streams, 1};
    TwoRankAllreduce second{nccl, GetParam() ? streams : create_streams(), 2};
};

TEST_P(SharedDevice, BothCommunicatorsGiveVerifiedResults) {
    first.enqueue();
    second.enqueue();

    EXPECT_THAT(first.finish(), ElementsAre(0, 0));
    EXPECT_THAT(second.finish(), ElementsAre(0, 0));
}

TEST_P(SharedDevice, WrongDataIsReportedOnlyByItsOwnCommunicator) {
    first.enqueue();
    second.enqueue();
    first.zero_output_of(1);

    EXPECT_THAT(first.finish(), ElementsAre(0, ::testing::Gt(0)));
    EXPECT_THAT(second.finish(), ElementsAre(0, 0));
}

INSTANTIATE_TEST_SUITE_P(Streams, SharedDevice, ::testing::Bool(),
                         [](const auto& test) { return test.param ? "Shared" : "Separate"; });

}  // namespace
}  // namespace rollcall
