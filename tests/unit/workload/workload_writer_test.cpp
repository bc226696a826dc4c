#include "workload/workload_writer.hpp"

#include <gmock/gmock.h>

#include <algorithm>
#include <random>
#include <utility>

#include "core/text.hpp"
#include "workload_text.hpp"

namespace rollcall::workload {
namespace {

/// Makes workloads that can be read, though few of them fit a job.
class RandomWorkloads {
public:
    explicit RandomWorkloads(unsigned seed) : random_(seed) {}

    int below(std::size_t limit) { return static_cast<int>(random_() % limit); }

    Workload workload() {
        Workload made{.name = one_of({"job", "null", "1.5", "a-b_c"}),
                      .comments = {awkward_text(), "step: [\n" + std::string(200, 'x')},
                      .notes = {awkward_text()},
                      .layout = {{{"tp", 2}, {"null", Dimension::automatic}}, {{"both", {"null", "tp"}}}},
                      .ranks = 400,
                      .listed_groups = {{0, "listed", {ascending(0), ascending(200)}}}};
        made.step = entries(0);
        return made;
    }

private:
    std::string one_of(const std::vector<std::string>& choices) { return choices[below(choices.size())]; }

    std::string awkward_text() {
        return one_of({"it's", "a: b, c", "# x", "[", "- y", "\"q\"", "null", "~", "*a &b", "é \\n"});
    }

    std::vector<int> ascending(int first) {
        std::vector<int> numbers{first};
        for (int more = below(60); more > 0; --more) numbers.push_back(numbers.back() + 1 + below(2));
        return numbers;
    }

    std::vector<StepEntry> entries(int depth) {
        std::vector<StepEntry> made(1 + below(3));
        for (StepEntry& entry : made) {
            entry.repeat = 1 + below(3);
            if (depth < 5 && below(3) == 0) {
                entry.block = entries(depth + 1);
            } else {
                entry.call = call();
            }
        }
        return made;
    }

    WorkloadCall call() {
        WorkloadCall made{.call = one_of({"allreduce", "reduce", "scatter", "alltoallv", "send"}),
                          .group = one_of({"world", "tp", "null", "both", "listed"}),
                          .count = 1 + static_cast<std::uint64_t>(random_()) * 16,
                          .type = all_data_types[below(std::size(all_data_types))],
                          .overlaps = below(2) == 0};
        if (made.call.ends_with("reduce")) made.op = static_cast<ReduceOp>(below(7));
        if (made.call == "reduce" || made.call == "scatter") made.root = below(3) - 1;
        if (made.call == "send") {
            made.route.to = static_cast<Route::Kind>(below(3));
            if (made.route.to == Route::Kind::member) made.route.to_member = below(4) - 2;
            if (made.route.to == Route::Kind::member || below(2) == 0) made.route.from = below(4) - 2;
        }
        if (made.call == "alltoallv") {
            made.is_reversed = below(2) == 0;
            if (below(2) == 0) {
                made.weights = {1.0 / (1 + below(1'000'000)), 0, 3};
            } else {
                made.counts = {{0, std::exchange(made.count, 0)}, {7, 1}};
            }
        }
        if (below(3) == 0) made.only.positions = {{"null", ascending(below(6) - 3)}, {"tp", {-1}}};
        if (below(3) == 0) made.only.ranks = ascending(below(5));
        return made;
    }

    std::mt19937 random_;
};

bool are_same(const std::vector<StepEntry>& some, const std::vector<StepEntry>& others) {
    return std::ranges::equal(some, others, [](const StepEntry& one, const StepEntry& other) {
        return one.repeat == other.repeat && one.call == other.call && are_same(one.block, other.block);
    });
}

TEST(WorkloadWriter, WritesALineForEachCall) {
    const std::string text = R"(name: my-job
notes:
  - 'it''s short'
layout: tp=2,pp=2,dp=auto
ranks: 8
groups:
  model: tp+pp
  ends: [[0-2, 7], [3, 4]]
step:
  - repeat: 32
    calls:
      - {call: allreduce, group: tp, count: 65536, type: bfloat16, repeat: 2}
  - {call: send, group: pp, to: next, count: 65536, type: bfloat16}
  - {call: reducescatter, group: dp, count: 262144, type: float, only: {pp: 0}, overlap: true}
)";
    Workload workload = parsed(text);
    workload.comments = {"From four dumps.", "The op was\nnot recorded."};
    EXPECT_EQ(format_workload(workload), "# From four dumps.\n#\n# The op was not recorded.\n" + text);
}

TEST(WorkloadWriter, WhatItWritesIsReadAsTheSame) {
    RandomWorkloads random(1);
    for (int trial = 0; trial < 150; ++trial) {
        Workload written = random.workload();
        const std::string text = format_workload(written);
        SCOPED_TRACE(text);
        const Workload read = parsed(text);
        ASSERT_TRUE(are_same(read.step, written.step));
        ASSERT_EQ(read.name, written.name);
        ASSERT_EQ(read.notes, written.notes);
        ASSERT_EQ(read.listed_groups.at(0).members, written.listed_groups[0].members);
        written.comments.clear();
        ASSERT_EQ(format_workload(read), format_workload(written));
        for (const std::string& line : split_text(format_workload(read), '\n')) ASSERT_LE(line.size(), 120U);
    }
}

TEST(WorkloadWriter, ADamagedFileIsPlannedOrRefusedWithALine) {
    RandomWorkloads random(2);
    for (int trial = 0; trial < 300; ++trial) {
        std::string text = format_workload(random.workload());
        const std::string_view damage = "{}[]:,-#'&*\n 09x";
        text[random.below(text.size())] = damage[random.below(damage.size())];
        if (trial % 3 == 0) text.resize(random.below(text.size()));
        const std::string refusal = refusal_of([&] { plan_workload(parsed(text), 400); });
        if (refusal == "it was accepted") continue;
        ASSERT_THAT(refusal, ::testing::ContainsRegex("^job.yaml:[0-9]+: ")) << text;
    }
}

}  // namespace
}  // namespace rollcall::workload
