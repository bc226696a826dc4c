#include "cases.hpp"
#include "core/fold_findings.hpp"

namespace rollcall::search {
namespace {

/// Every experiment that `is_hit` picks ends in `outcome`.
Cluster failing(Cluster cluster, Outcome outcome, const std::function<bool(const Experiment&)>& is_hit) {
    cluster.inject_fault = [=, before = cluster.inject_fault](const Experiment& experiment, Observation& seen) {
        if (before) before(experiment, seen);
        if (is_hit(experiment)) seen = {.outcome = outcome, .detail = "as planted"};
    };
    return cluster;
}

auto touching(Port port) {
    return [port](const Experiment& experiment) { return includes(experiment, port); };
}

TEST(Failure, AGpuWhoseEveryGroupHangsIsNamedAfterTwoHangs) {
    const Explained explained = search_and_explain(failing(cluster_of(4), Outcome::hung, touching({1, 3})));
    EXPECT_THAT(
        explained.texts,
        ElementsAre(
            "GPU 3 on h1 (rank 11) hung. Drain the host, and check nvidia-smi -q, and dmesg for Xid errors. This was "
            "seen in rounds 1-2 with 2 partners, which worked normally with others. Detail: as planted."));
    EXPECT_EQ(explained.verdict, Verdict::hung);
    EXPECT_THAT(explained.diagnosis.good_hosts, ElementsAre(0, 2, 3));
    EXPECT_EQ(std::ranges::count_if(explained.trials,
                                    [](const Trial& each) { return each.observation.outcome == Outcome::hung; }),
              2);
}

TEST(Failure, SlowHungAndCorruptPartsAreAllNamedTogetherWhereverTheyAre) {
    for (std::uint64_t seed = 0; seed < 60; ++seed) {
        std::mt19937_64 random(seed);
        const int hosts = 4 + static_cast<int>(seed % 4);
        const int rails = seed % 3 == 0 ? 2 : 4;
        std::set<Port> ports;
        while (ports.size() < 3) {
            const Port port{static_cast<int>(random() % hosts), static_cast<int>(random() % rails)};
            // Enough healthy hosts must be left on each rail, or the search could not locate the faults.
            if (std::ranges::count(ports, port.rail, &Port::rail) < hosts - 3) ports.insert(port);
            if (hosts == 4 && rails == 2 && ports.size() == 2) break;
        }
        std::vector<Port> chosen(ports.begin(), ports.end());
        std::ranges::shuffle(chosen, random);
        Cluster cluster =
            failing(failing(cluster_of(hosts, rails), Outcome::hung, touching(chosen[0])), Outcome::corrupt,
                    [&](const Experiment& each) { return includes(each, chosen[1]) && !includes(each, chosen[0]); });
        if (chosen.size() > 2) cluster.losses[chosen[2]] = 0.5;
        const Explained explained = search_and_explain(cluster, {}, seed);
        EXPECT_EQ(explained.blamed(), ports) << seed << testing::PrintToString(explained.texts);
        EXPECT_EQ(explained.verdict, Verdict::corrupt) << seed;
    }
}

TEST(Failure, ANicThatFailsIsARailAndNotAGpu) {
    const auto is_hit = [](const Experiment& each) { return includes(each, {2, 5}) && !is_inside(each); };
    const Explained explained = search_and_explain(failing(cluster_of(3), Outcome::failed, is_hit));
    EXPECT_THAT(explained.texts, ElementsAre(AllOf(StartsWith("rail 5 on h2 (rank 21) failed. "), HasSubstr("the NIC"),
                                                   HasSubstr("as planted"))));
    EXPECT_EQ(explained.verdict, Verdict::error);
}

TEST(Failure, ALinkThatFailsOnceIsFlakyWithBothEnds) {
    for (const Outcome outcome : {Outcome::failed, Outcome::hung, Outcome::corrupt}) {
        for (const int at : {1, 10}) {
            int count = 0;
            const auto is_hit = [&](const Experiment& each) { return !is_inside(each) && ++count == at; };
            const Explained explained = search_and_explain(failing(cluster_of(8, 1), outcome, is_hit));
            EXPECT_THAT(explained.texts,
                        ElementsAre(AllOf(StartsWith("the link between host h"), HasSubstr(") and host h"),
                                          HasSubstr(outcome == Outcome::corrupt ? "corrupt" : "flaky"))));
            EXPECT_EQ(explained.verdict, outcome == Outcome::corrupt ? Verdict::corrupt : Verdict::slow);
            EXPECT_THAT(explained.diagnosis.bad_hosts, IsEmpty());
            EXPECT_EQ(explained.diagnosis.good_hosts.size(), 6U);
        }
    }
}

TEST(Failure, ALinkThatAlwaysHangsIsNotBlamedOnItsEnds) {
    const auto is_hit = [](const Experiment& each) { return includes(each, {0, 0}) && includes(each, {1, 0}); };
    const Explained explained = search_and_explain(failing(cluster_of(4, 1), Outcome::hung, is_hit));
    EXPECT_THAT(explained.texts,
                ElementsAre(StartsWith("the link between host h0 (rank 0) and host h1 (rank 1) hung. ")));
    EXPECT_THAT(explained.diagnosis.bad_hosts, IsEmpty());
}

TEST(Failure, APartThatFailsWithSeveralAndPassesWithOneIsFlaky) {
    int count = 0;
    const auto is_hit = [&](const Experiment& each) {
        if (!includes(each, {3, 0})) return false;
        ++count;
        return count == 2 || count == 3;
    };
    const Explained explained =
        search_and_explain(failing(cluster_of(8, 1), Outcome::failed, is_hit), {.all_pairs = true});
    EXPECT_THAT(explained.texts, ElementsAre(StartsWith("host h3 (rank 3) is flaky: ")));
}

TEST(Failure, WithOnlyTwoHostsNeitherEndIsBlamed) {
    const Explained explained = search_and_explain(failing(cluster_of(2, 1), Outcome::corrupt, touching({0, 0})));
    EXPECT_THAT(explained.texts, ElementsAre(AllOf(HasSubstr("corrupt"), HasSubstr("cannot tell which end"))));
    EXPECT_THAT(explained.diagnosis.bad_hosts, IsEmpty());
}

TEST(Failure, WhenEverythingFailsNobodyIsDrained) {
    Explained explained =
        search_and_explain(failing(cluster_of(6, 4), Outcome::failed, [](const Experiment& /*each*/) { return true; }));
    EXPECT_THAT(explained.texts, AllOf(Not(IsEmpty()), testing::Each(HasSubstr("This has a common cause"))));
    EXPECT_THAT(explained.diagnosis.bad_hosts, IsEmpty());
    EXPECT_THAT(explained.diagnosis.good_hosts, IsEmpty());
    EXPECT_EQ(explained.rounds[Scope::rails], 3);
}

TEST(Failure, AHostInWhichNoPairWorksIsDrained) {
    const auto is_hit = [](const Experiment& each) { return is_inside(each) && each.a.node == 1; };
    const Explained explained = search_and_explain(failing(cluster_of(4), Outcome::hung, is_hit));
    EXPECT_THAT(explained.texts, ElementsAre(AllOf(StartsWith("GPUs 0-7 on h1 (ranks 8-15) hung. Drain"),
                                                   HasSubstr("No pair among them works"))));
    EXPECT_THAT(explained.diagnosis.bad_hosts, ElementsAre(1));
}

TEST(Failure, AGpuThatDoesNotStartIsBlamedAfterOneExperiment) {
    Cluster cluster = cluster_of(4);
    cluster.inject_fault = [](const Experiment& each, Observation& seen) {
        using FailedEnd = Observation::FailedEnd;
        if (includes(each, {2, 7}))
            seen = {Outcome::failed, 0, 0, each.a == Port{2, 7} ? FailedEnd::a : FailedEnd::b, "no memory"};
    };
    const Explained explained = search_and_explain(cluster);
    EXPECT_THAT(explained.texts,
                ElementsAre("GPU 7 on h2 (rank 23) failed on its own, before it connected to a partner. Drain the "
                            "host, and check nvidia-smi -q, and dmesg for Xid errors. Detail: no memory."));
    EXPECT_EQ(std::ranges::count_if(explained.trials,
                                    [](const Trial& each) {
                                        return includes(each.experiment, {2, 7});
                                    }),
              1);
}

TEST(Failure, ALostHostExplainsItsPartnersFailuresButNotWrongData) {
    for (const Outcome outcome : {Outcome::hung, Outcome::corrupt}) {
        Search search(cluster_of(5, 1).fabric, {});
        int rounds = 0;
        for (Round round = search.plan(); !round.experiments.empty(); round = search.plan()) {
            std::vector<Observation> seen;
            ++rounds;
            for (const Experiment& each : round.experiments) {
                EXPECT_TRUE(rounds <= 2 || !includes(each, {4, 0}));
                seen.push_back({rounds == 2 && includes(each, {4, 0}) ? outcome : Outcome::measured, 10, 10});
            }
            EXPECT_THAT(search.diagnose().good_hosts, IsEmpty());
            search.observe(seen);
            if (rounds == 2) search.mark_lost(4);
        }
        const Diagnosis diagnosis = search.diagnose();
        EXPECT_THAT(diagnosis.bad_hosts, ElementsAre(4));
        EXPECT_EQ(diagnosis.faults.size(), outcome == Outcome::hung ? 1U : 2U);
        EXPECT_EQ(diagnosis.good_hosts.size(), outcome == Outcome::hung ? 4U : 3U);
    }
}

TEST(Failure, TheFindingsOfLostHostsFoldIntoOne) {
    Search search(cluster_of(6, 2).fabric, {});
    search.mark_lost(1);
    search.mark_lost(4);
    std::vector<Finding> findings;
    for (const Fault& fault : search.diagnose().faults) findings.push_back(explain(fault, {search.fabric(), {}, {}}));
    EXPECT_THAT(fold_findings(findings), ElementsAre(testing::Field(&Finding::text, HasSubstr("h1 and h4 was lost"))));
}

TEST(Failure, AHostWhoseExperimentsNeverRanIsReportedAsNotTested) {
    const Explained explained = search_and_explain(failing(cluster_of(6, 1), Outcome::not_run, touching({2, 0})));
    EXPECT_THAT(explained.texts, ElementsAre(StartsWith("host h2 (rank 2) was not tested")));
    EXPECT_THAT(explained.diagnosis.good_hosts, ElementsAre(0, 1, 3, 4, 5));
}

}  // namespace
}  // namespace rollcall::search
