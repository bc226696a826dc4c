#include "cases.hpp"

namespace rollcall::search {
namespace {

TEST(Speed, AHealthyClusterPassesWithEveryRailInSeveralPairings) {
    for (const int hosts : {3, 4, 7, 16}) {
        const Explained explained = search_and_explain(cluster_of(hosts));
        EXPECT_THAT(explained.texts, IsEmpty());
        EXPECT_EQ(std::ssize(explained.diagnosis.good_hosts), hosts);
        std::map<Port, std::set<int>> partners;
        for (const Trial& trial : explained.trials) {
            if (trial.scope != Scope::rails) continue;
            partners[trial.experiment.a].insert(trial.experiment.b.node);
            partners[trial.experiment.b].insert(trial.experiment.a.node);
        }
        ASSERT_EQ(std::ssize(partners), 8 * hosts);
        for (const auto& [port, met] : partners) EXPECT_GE(met.size(), 2U);
    }
}

TEST(Speed, OneNicAtHalfRateAmongEightHostsIsNamedWithItsFigures) {
    Cluster cluster = cluster_of(8);
    cluster.noise = 0;
    cluster.losses[{5, 3}] = 0.5;
    const Explained explained = search_and_explain(cluster);
    EXPECT_THAT(
        explained.texts,
        ElementsAre(testing::MatchesRegex(
            "rail 3 on h5 \\(rank 43\\) is 50% slower than its peers: 24 GB/s, against 48. Drain the host, and check "
            "the NIC, its cable and its switch port. This was seen in rounds [0-9,-]+ with [3-6] partners, which "
            "worked normally with others. In round [0-9]+, it sent at 24 GB/s and received at 24 GB/s.")));
    EXPECT_EQ(explained.findings[0].host, "h5");
    EXPECT_EQ(explained.findings[0].rank, 43);
    EXPECT_EQ(explained.findings[0].blamed, "h5/");
    EXPECT_EQ(explained.verdict, Verdict::slow);
    EXPECT_THAT(explained.diagnosis.bad_hosts, ElementsAre(5));
    EXPECT_THAT(explained.diagnosis.good_hosts, ElementsAre(0, 1, 2, 3, 4, 6, 7));
}

TEST(Speed, AFaultInOneDirectionIsNamedWithThatDirection) {
    Cluster cluster = cluster_of(6);
    cluster.noise = 0;
    cluster.inject_fault = [](const Experiment& experiment, Observation& seen) {
        if (!is_inside(experiment) && includes(experiment, {2, 0}))
            (experiment.a.node == 2 ? seen.a_to_b : seen.b_to_a) = 12;
    };
    EXPECT_THAT(search_and_explain(cluster).texts,
                ElementsAre(AllOf(HasSubstr("on h2"), HasSubstr("sent at 12 GB/s and received at 48"))));
}

TEST(Speed, SlowHostsAreNamedInSmallClustersOfOneRail) {
    for (const auto& [hosts, slow] : {std::pair{3, 1}, {4, 1}, {4, 2}, {5, 2}, {6, 1}, {6, 2}}) {
        for (std::uint64_t seed = 0; seed < 30; ++seed) {
            Cluster cluster = cluster_of(hosts, 1);
            std::mt19937_64 random(seed);
            plant(cluster, slow, 0.75, true, random);
            const Explained explained = search_and_explain(cluster, {}, seed);
            EXPECT_TRUE(explained.names_every_fault(cluster)) << slow << " of " << hosts << ", seed " << seed;
            EXPECT_FALSE(explained.blames_healthy_part(cluster)) << slow << " of " << hosts << ", seed " << seed;
        }
    }
}

TEST(Speed, EvenHalfOfSixHostsAreNamed) {
    for (std::uint64_t seed = 0; seed < 30; ++seed) {
        Cluster cluster = cluster_of(6, 1);
        std::mt19937_64 random(seed);
        plant(cluster, 3, 0.5, true, random);
        const Explained explained = search_and_explain(cluster, {}, seed);
        EXPECT_TRUE(explained.names_every_fault(cluster)) << seed;
        EXPECT_FALSE(explained.blames_healthy_part(cluster)) << seed;
    }
}

TEST(Speed, FifteenPercentIsFoundThroughHeavyTails99TimesIn100) {
    int named = 0;
    for (std::uint64_t seed = 0; seed < 200; ++seed) {
        Cluster cluster = cluster_of(16);
        cluster.tail_share = 0.02;
        std::mt19937_64 random(seed);
        plant(cluster, 2, 0.15, seed % 2 == 0, random);
        simulation::Result result = simulate(cluster, seed);
        named += result.names_every_fault(cluster) && !result.blames_healthy_part(cluster) ? 1 : 0;
        EXPECT_LE(result.rounds[Scope::rails], 6);
    }
    EXPECT_GE(named, 198);
}

// With this seed, one rail's estimate moves after it was found slow, so that only two of its results still support it.
TEST(Speed, ARailThatWasFoundSlowStaysSoWhileOtherPairsAreTested) {
    Cluster cluster = cluster_of(1024);
    std::seed_seq seeds{1024, 0, 2, 15, 75, 400};
    std::mt19937_64 random(seeds);
    plant(cluster, 103, 0.15, false, random);
    EXPECT_TRUE(simulate(cluster, random()).names_every_fault(cluster));
}

TEST(Speed, PartsWithinTheToleranceAreNotBlamedHoweverQuietTheCluster) {
    Cluster cluster = cluster_of(32);
    cluster.noise = 0.001;
    cluster.variety = 0.045;
    EXPECT_THAT(search_and_explain(cluster).texts, IsEmpty());

    cluster.variety = 0;
    cluster.losses[{4, 4}] = 0.09;
    EXPECT_THAT(search_and_explain(cluster).diagnosis.bad_hosts, ElementsAre(4));
    EXPECT_THAT(search_and_explain(cluster, {.tolerance = 0.1}).texts, IsEmpty());
}

TEST(Speed, TooMuchNoiseIsIncompleteAndBlamesNoHost) {
    Cluster cluster = cluster_of(6);
    cluster.noise = 0.2;
    const Explained explained = search_and_explain(cluster);
    EXPECT_EQ(explained.verdict, Verdict::incomplete);
    EXPECT_THAT(explained.texts, testing::Contains(HasSubstr("measurements vary by")));
    EXPECT_THAT(explained.diagnosis.bad_hosts, IsEmpty());
}

TEST(Speed, HostsOfDifferentKindsAreNotCompared) {
    Cluster cluster = cluster_of(9);
    for (const int host : {1, 4, 6}) {
        cluster.fabric.hosts[host].kind = "older";
        for (int rail = 0; rail < 8; ++rail) cluster.losses[{host, rail}] = 0.5;
    }
    EXPECT_THAT(search_and_explain(cluster).texts, IsEmpty());
    cluster.losses[{4, 2}] = 0.75;
    EXPECT_THAT(search_and_explain(cluster).blamed(), ElementsAre(Port{4, 2}));
}

TEST(Speed, AHostOfAKindOfItsOwnIsTestedButNeverGood) {
    Cluster cluster = cluster_of(5);
    cluster.fabric.hosts[2].rails = 7;
    const Explained explained = search_and_explain(cluster);
    EXPECT_THAT(explained.texts, ElementsAre(StartsWith("the rails of h2 could not be judged for speed")));
    EXPECT_THAT(explained.diagnosis.good_hosts, ElementsAre(0, 1, 3, 4));
    EXPECT_THAT(search_and_explain(cluster, {.min_busbw = 30}).texts, IsEmpty());
}

TEST(Speed, WithTwoHostsNeitherIsBlamed) {
    Cluster cluster = cluster_of(2);
    EXPECT_EQ(search_and_explain(cluster).verdict, Verdict::incomplete);
    EXPECT_EQ(search_and_explain(cluster, {.min_busbw = 30}).verdict, Verdict::pass);
    cluster.losses[{1, 6}] = 0.5;
    const Explained explained = search_and_explain(cluster);
    EXPECT_THAT(explained.texts, testing::Contains(AllOf(HasSubstr("rail 6"), HasSubstr("cannot tell which end"))));
    EXPECT_THAT(explained.diagnosis.bad_hosts, IsEmpty());
    EXPECT_THAT(explained.diagnosis.good_hosts, IsEmpty());
}

TEST(Speed, OneOrTwoHealthyHostsAreGoodIfNoPeersAreAllowed) {
    for (const int hosts : {1, 2}) {
        const Explained explained = search_and_explain(cluster_of(hosts), {.allows_no_peers = true});
        EXPECT_THAT(explained.texts, IsEmpty());
        EXPECT_THAT(explained.diagnosis.good_hosts, testing::SizeIs(hosts));
        EXPECT_TRUE(explained.diagnosis.had_no_peers);
    }
}

TEST(Speed, AllowingNoPeersClearsNeitherASlowRailNorAHostThatDiffers) {
    Cluster slow = cluster_of(2);
    slow.losses[{1, 6}] = 0.5;
    EXPECT_THAT(search_and_explain(slow, {.allows_no_peers = true}).diagnosis.good_hosts, IsEmpty());
    for (const int hosts : {2, 5}) {
        Cluster cluster = cluster_of(hosts);
        cluster.fabric.hosts[1].rails = 7;
        const Explained explained = search_and_explain(cluster, {.allows_no_peers = true});
        EXPECT_EQ(explained.verdict, Verdict::incomplete);
        EXPECT_THAT(explained.diagnosis.good_hosts, testing::Not(testing::Contains(1)));
    }
}

TEST(Speed, OneHostHasItsGpusTestedAndItsRailsNotCovered) {
    Cluster cluster = cluster_of(1);
    EXPECT_THAT(search_and_explain(cluster).texts, ElementsAre(StartsWith("the rails of h0 were not tested")));
    for (const int gpus : {4, 8}) {
        cluster = cluster_of(1, gpus);
        cluster.inject_fault = [](const Experiment& each, Observation& seen) {
            slow_down(seen, includes(each, {0, 2}) ? 0.6 : 1);
        };
        EXPECT_THAT(search_and_explain(cluster).blamed(), ElementsAre(Port{0, 2}));
    }
}

TEST(Speed, AHostThatIsSlowInsideIsOneFinding) {
    Cluster cluster = cluster_of(4);
    cluster.inject_fault = [](const Experiment& each, Observation& seen) {
        slow_down(seen, is_inside(each) && each.a.node == 3 ? 0.2 : 1);
    };
    const Explained explained = search_and_explain(cluster);
    EXPECT_THAT(explained.texts,
                ElementsAre(testing::ContainsRegex("^GPUs 0-7 on h3 \\(ranks 24-31\\) are [0-9]+% slower")));
    EXPECT_THAT(explained.diagnosis.bad_hosts, ElementsAre(3));
}

TEST(Speed, PairsOfGpusThatAreSlowerOnEveryHostAreNoFault) {
    for (const int hosts : {2, 3, 12}) {
        Cluster cluster = cluster_of(hosts);
        cluster.noise = 0.01;
        cluster.inject_fault = [](const Experiment& each, Observation& seen) {
            if (is_inside(each) && each.a.rail / 2 != each.b.rail / 2)
                slow_down(seen, each.a.rail / 4 == each.b.rail / 4 ? 0.1 : 0.05);
        };
        EXPECT_THAT(search_and_explain(cluster, {.min_busbw = 30}).texts, IsEmpty()) << hosts;
    }
}

TEST(Speed, ARailThatIsSlowOnEveryHostIsACommonCause) {
    for (const int hosts : {4, 64}) {
        Cluster cluster = cluster_of(hosts);
        for (int host = 0; host < hosts; ++host) cluster.losses[{host, 5}] = 0.4;
        const Explained explained = search_and_explain(cluster);
        EXPECT_THAT(
            explained.texts,
            ElementsAre(AllOf(HasSubstr("This has a common cause"),
                              StartsWith(hosts == 4 ? "rail 5 on h0, h1, h2 and h3 is " : "rail 5 on h[0-63] is "))));
        EXPECT_THAT(explained.diagnosis.bad_hosts, IsEmpty());
    }
}

TEST(Speed, AllEquallyFarUnderTheLimitIsACommonCause) {
    const Explained explained = search_and_explain(cluster_of(8), {.min_busbw = 90});
    EXPECT_THAT(explained.texts,
                ElementsAre(AllOf(HasSubstr("do not drain any host"), HasSubstr("under the limit of 90"))));
    EXPECT_EQ(explained.verdict, Verdict::slow);
    EXPECT_THAT(explained.diagnosis.bad_hosts, IsEmpty());
    EXPECT_THAT(explained.diagnosis.good_hosts, IsEmpty());
}

TEST(Speed, ARailUnderTheLimitIsNamedThoughItIsWithinTheTolerance) {
    Cluster cluster = cluster_of(8);
    cluster.noise = 0.001;
    cluster.losses[{2, 1}] = 0.04;
    const Explained explained = search_and_explain(cluster, {.min_busbw = 47});
    EXPECT_THAT(explained.texts,
                ElementsAre(StartsWith("rail 1 on h2 (rank 17) is under the limit of 47 GB/s, at 46.1 GB/s. ")));
}

TEST(Speed, AllPairsAreTestedOnceAndASlowLinkIsThenConfirmed) {
    for (const int hosts : {8, 9}) {
        Cluster cluster = cluster_of(hosts, 2);
        cluster.noise = 0.01;
        Explained explained = search_and_explain(cluster, {.all_pairs = true});
        EXPECT_EQ(explained.rounds[Scope::rails], hosts - 1 + hosts % 2);
        std::set<std::pair<Port, Port>> pairs;
        for (const Trial& trial : explained.trials) {
            if (trial.scope == Scope::rails) pairs.insert(std::minmax(trial.experiment.a, trial.experiment.b));
        }
        EXPECT_EQ(std::ssize(pairs), hosts * (hosts - 1));

        cluster.inject_fault = [](const Experiment& each, Observation& seen) {
            slow_down(seen, includes(each, {2, 1}) && includes(each, {6, 1}) ? 0.5 : 1);
        };
        explained = search_and_explain(cluster, {.all_pairs = true});
        EXPECT_THAT(
            explained.texts,
            ElementsAre(AllOf(StartsWith("the link between rail 1 on h2 (rank 5) and rail 1 on h6 (rank 13) is "),
                              HasSubstr("% slower"))));
        EXPECT_THAT(explained.diagnosis.bad_hosts, IsEmpty());
    }
}

}  // namespace
}  // namespace rollcall::search
