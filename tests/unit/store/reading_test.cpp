#include <fcntl.h>

#include "core/errors.hpp"
#include "fixture.hpp"
#include "store/posix.hpp"
#include "store/results_reader.hpp"
#include "store/run_writer.hpp"

namespace rollcall::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

class Reading : public StoreTest {
protected:
    static bool any(const RunRecord& /*record*/) { return true; }

    std::vector<RunRecord> runs(Timings timings = Timings::read,
                                const std::function<bool(const RunRecord&)>& is_wanted = any) const {
        std::vector<RunRecord> taken;
        read_runs(file, is_wanted, timings, [&](RunRecord record) { taken.push_back(std::move(record)); });
        return taken;
    }

    void overwrite(std::size_t offset, const std::string& bytes) const {
        store::Descriptor(file, O_WRONLY).write_at(offset, bytes);
    }

    void expect_damaged() const {
        const std::string before = scratch.read(file);
        EXPECT_THAT([&] { runs(); }, ThrowsMessage<UsageError>(HasSubstr("damaged")));
        EXPECT_TRUE(scratch.read(file) == before);
    }
};

TEST_F(Reading, RunsComeInOrderWhicheverAreSkipped) {
    std::vector<RunRecord> all;
    all.reserve(120);
    for (int i = 0; i < 120; ++i) all.push_back(sample_run(std::to_string(i), i % 17));
    store_runs(file, all);
    for (const int every : {1, 2, 50}) {
        const auto is_wanted = [&](const RunRecord& record) { return std::stoi(record.run.run_id) % every == 0; };
        std::vector<RunRecord> expected;
        std::ranges::copy_if(all, std::back_inserter(expected), is_wanted);
        EXPECT_TRUE(runs(Timings::read, is_wanted) == expected) << every;
    }
}

TEST_F(Reading, TheFilterSeesFactsAndTimingsCanBeLeftOut) {
    store_runs(file, {sample_run("a"), sample_run("b")});
    RunRecord expected = sample_run("b");
    for (Row& row : expected.rows) row.rank_times_us = row.iteration_times_us = {};
    EXPECT_THAT(runs(Timings::skip, [](const RunRecord& record) { return record.facts.at(0).value == "b"; }),
                ElementsAre(expected));
}

TEST_F(Reading, WhatTheCallbackThrowsIsNotBlamedOnTheFile) {
    append(sample_run("a"));
    EXPECT_THROW(read_runs(file, any, Timings::skip, [](const RunRecord&) { throw Failure("full"); }), Failure);
}

TEST_F(Reading, AFlippedNumberIsNoticed) {
    RunRecord record = sample_run("a");
    record.rows[0].count = 0x4141414141414141;
    append(record);
    overwrite(scratch.read(file).find("AAAAAAAA"), "B");
    expect_damaged();
}

TEST_F(Reading, AFlippedIdIsNotTakenForADeletedRow) {
    RunRecord record = sample_run("nightly");
    record.rows[2].dtype = "marker";
    append(record);
    const std::string content = scratch.read(file);
    overwrite(content.rfind("nightly", content.find("marker")), "l");
    expect_damaged();
}

TEST_F(Reading, AZeroedRangeOfStringsStopsReadersAndWriters) {
    append(sample_run("a"));
    overwrite(scratch.read(file).find("GCOL") + 16, std::string(512, '\0'));
    expect_damaged();
    EXPECT_THAT([&] { require_appendable(file); }, ThrowsMessage<UsageError>(HasSubstr("damaged")));
}

TEST_F(Reading, AFlippedByteAnywhereIsRefusedOrChangesAtMostText) {
    append(sample_run("nightly"));
    const std::string whole = scratch.read(file);
    const auto figures_of = [](const RunRecord& record) {
        std::vector<double> figures{static_cast<double>(record.ranks.size()), static_cast<double>(record.facts.size())};
        for (const Row& row : record.rows) {
            figures.insert(figures.end(), {row.time_us, row.busbw, static_cast<double>(row.wrong)});
            figures.insert(figures.end(), row.rank_times_us.begin(), row.rank_times_us.end());
        }
        return figures;
    };
    int refusals = 0;
    for (std::size_t at = 0; at < whole.size(); at += whole[at] == '\0' ? 1009 : 13) {
        overwrite(at, {static_cast<char>(whole[at] ^ 0x11)});
        try {
            EXPECT_EQ(figures_of(runs().at(0)), figures_of(sample_run("nightly"))) << "byte " << at;
        } catch (const UsageError&) {
            ++refusals;
        }
        overwrite(at, {whole[at]});
    }
    EXPECT_GT(refusals, 50);
}

}  // namespace
}  // namespace rollcall::testing
