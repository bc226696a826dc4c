#include "simulator/training_job.hpp"

#include <algorithm>
#include <array>

namespace rollcall::simulation {
namespace {

using job_logs::CallShape;

struct JobStyle {
    int tp = 0;
    int pp = 0;
    int dp = 0;
    int layers = 0;
    int microbatches = 0;
    bool alternates = false;  ///< one forward and one backward pass in turn, with batches of sends and receives
    bool splits_sequence = false;
    bool shards_optimizer = false;
};

constexpr std::int64_t activation_count = 98304;
constexpr std::int64_t gradient_count = 786432;

CallShape collective_shape(const std::string& name, std::int64_t input, std::int64_t output, const std::string& type) {
    return {name, "nccl", -1, input, output, type, type};
}

/// Writes one rank's calls.
class RankProgram {
public:
    /// `groups` are the rank's tensor, pipeline and data groups.
    RankProgram(const JobStyle& style, int stage, std::array<int, 3> groups, std::vector<JobCall>& calls)
        : style_(style), stage_(stage), tp_(groups[0]), pp_(groups[1]), dp_(groups[2]), calls_(calls) {}

    void add_step() {
        backward_passes_ = 0;
        style_.alternates ? alternate_passes() : all_forward_then_backward();
        if (style_.shards_optimizer)
            add(dp_, collective_shape("_all_gather_base", gradient_count / style_.dp, gradient_count, "BFloat16"));
        else
            add(dp_, collective_shape("all_reduce", 4096, 4096, "Float"));
        add(0, collective_shape("all_reduce", 1, 1, "Float")).host_waits = true;
    }

private:
    JobCall& add(int group, const CallShape& shape) { return calls_.emplace_back(JobCall{group, {shape}}); }

    void all_forward_then_backward() {
        for (int batch = 0; batch < style_.microbatches; ++batch) forward_alone();
        for (int batch = 0; batch < style_.microbatches; ++batch) backward_alone();
    }

    void alternate_passes() {
        const int warm_up = std::min(style_.pp - 1 - stage_, style_.microbatches);
        for (int batch = 0; batch < warm_up; ++batch) forward_alone();
        if (warm_up < style_.microbatches) exchange(-1, false, true);
        for (int batch = warm_up; batch < style_.microbatches; ++batch) {
            pass(false);
            exchange(1, true, true);
            pass(true);
            exchange(-1, true, batch + 1 < style_.microbatches);
        }
        for (int batch = 0; batch < warm_up; ++batch) backward_alone();
    }

    void forward_alone() {
        exchange(-1, false, true);
        pass(false);
        exchange(1, true, false);
    }

    void backward_alone() {
        exchange(1, false, true);
        pass(true);
        exchange(-1, true, false);
    }

    void exchange(int direction, bool sends, bool receives) {
        const int peer = stage_ + direction;
        if (peer < 0 || peer >= style_.pp) return;
        JobCall call{.group = pp_, .is_batch = style_.alternates};
        CallShape shape{"send", "nccl", peer, activation_count, activation_count, "BFloat16", "BFloat16"};
        if (sends) call.shapes.push_back(shape);
        shape.name = "recv";
        if (receives) call.shapes.push_back(shape);
        calls_.push_back(call);
    }

    void pass(bool is_backward) {
        const bool ends_gradients = is_backward && ++backward_passes_ == style_.microbatches;
        for (int layer = 0; layer < style_.layers; ++layer) {
            const std::int64_t part = activation_count / style_.tp;
            if (style_.splits_sequence) {
                add(tp_, collective_shape("_all_gather_base", part, activation_count, "BFloat16"));
                add(tp_, collective_shape("_reduce_scatter_base", activation_count, part, "BFloat16"));
            } else {
                add(tp_, collective_shape("all_reduce", activation_count, activation_count, "BFloat16"));
            }
            if (!ends_gradients) continue;
            const CallShape reduction =
                style_.shards_optimizer
                    ? collective_shape("_reduce_scatter_base", gradient_count, gradient_count / style_.dp, "Float")
                    : collective_shape("all_reduce", gradient_count, gradient_count, "Float");
            add(dp_, reduction).overlaps = true;
        }
    }

    const JobStyle& style_;
    int stage_;
    int tp_;
    int pp_;
    int dp_;
    std::vector<JobCall>& calls_;
    int backward_passes_ = 0;
};

/// Returns the index of the group of `size` ranks, `stride` apart, that holds `rank`, and adds it if it is new.
int group_along(TrainingJob& job, const std::string& description, int rank, int stride, int size) {
    std::vector<int> ranks(size);
    for (int member = 0; member < size; ++member) ranks[member] = rank + (member - rank / stride % size) * stride;
    const auto found = std::ranges::find(job.groups, ranks, &job_logs::DumpGroup::ranks);
    const auto index = static_cast<int>(found - job.groups.begin());
    if (found == job.groups.end()) job.groups.push_back({std::to_string(index), description, ranks});
    return index;
}

}  // namespace

TrainingJob draw_training_job(std::mt19937_64& random) {
    const auto either = [&] { return random() % 2 == 0; };
    const JobStyle style{.tp = 1 << draw_between(random, 1, 3),
                         .pp = draw_between(random, 2, 4),
                         .dp = draw_between(random, 2, 4),
                         .layers = draw_between(random, 1, 3),
                         .microbatches = draw_between(random, 2, 5),
                         .alternates = either(),
                         .splits_sequence = either(),
                         .shards_optimizer = either()};
    const bool has_descriptions = either();
    const auto described = [&](const char* name) { return has_descriptions ? name : "undefined"; };
    const int ranks = style.tp * style.pp * style.dp;
    TrainingJob job{.calls = std::vector<std::vector<JobCall>>(ranks), .steps = 4};
    group_along(job, "default_pg", 0, 1, ranks);
    for (int rank = 0; rank < ranks; ++rank) {
        const int stage_ranks = style.tp * style.dp;
        RankProgram program(style, rank / stage_ranks,
                            {group_along(job, described("tp"), rank, 1, style.tp),
                             group_along(job, described("pp"), rank, stage_ranks, style.pp),
                             group_along(job, described("dp"), rank, style.tp, style.dp)},
                            job.calls[rank]);
        for (int step = 0; step < job.steps; ++step) program.add_step();
    }
    return job;
}

}  // namespace rollcall::simulation
