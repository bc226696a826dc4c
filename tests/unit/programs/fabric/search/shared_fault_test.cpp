#include <limits>

#include "cases.hpp"

namespace rollcall::search {
namespace {

/// One host with one rail for each entry of `leaves`, under that leaf switch. One switch is above all the leaves.
Cluster hosts_under(const std::vector<int>& leaves) {
    Cluster cluster = cluster_of(static_cast<int>(leaves.size()), 1);
    const int count = std::ranges::max(leaves) + 1;
    for (int leaf = 0; leaf < count; ++leaf) cluster.fabric.switches.push_back({"leaf" + std::to_string(leaf), count});
    cluster.fabric.switches.push_back({"top"});
    for (std::size_t host = 0; host < leaves.size(); ++host) cluster.fabric.hosts[host].leaf = leaves[host];
    return cluster;
}

void oversubscribe(Cluster& cluster) {
    cluster.inject_fault = [hosts = cluster.fabric.hosts](const Experiment& each, Observation& seen) {
        const int leaf = hosts[each.a.node].leaf;
        if (leaf < 0 || leaf != hosts[each.b.node].leaf) slow_down(seen, 0.6);
    };
}

/// Runs a search in which the `lost` hosts are lost before the first round.
Diagnosis after_losing(const Fabric& fabric, const std::vector<int>& lost, Outcome outcome = Outcome::measured) {
    Search search(fabric, {});
    for (const int host : lost) search.mark_lost(host);
    for (Round round = search.plan(); !round.experiments.empty(); round = search.plan())
        search.observe(std::vector(round.experiments.size(), Observation{outcome, 10, 10}));
    return search.diagnose();
}

TEST(SharedFault, TheOnlyNeighbourOfASlowHostIsNotDrainedForTheUplink) {
    Cluster cluster = hosts_under({0, 0, 1, 1, 1, 1, 1});
    cluster.noise = 0.01;
    oversubscribe(cluster);
    cluster.losses[{0, 0}] = 0.5;
    const Explained explained = search_and_explain(cluster);
    EXPECT_THAT(explained.diagnosis.bad_hosts, Not(testing::Contains(1)));
    EXPECT_THAT(explained.texts,
                testing::Contains(
                    AllOf(HasSubstr("host h1"), HasSubstr("Before you drain a host, check the uplink of leaf0"))));
}

TEST(SharedFault, AHostIsNotDrainedForLackingANeighbourOfItsKindOrAPlaceInTheTopology) {
    for (const int leaf : {-1, 2}) {
        Cluster cluster = hosts_under({leaf, 0, 0, 0, 0, 1, 1, 1, 1, 2, 2, 2, 2});
        for (int host = 9; host < 13; ++host) cluster.fabric.hosts[host].kind = "other";
        oversubscribe(cluster);
        const Explained explained = search_and_explain(cluster);
        EXPECT_THAT(explained.diagnosis.bad_hosts, IsEmpty()) << leaf;
        EXPECT_THAT(explained.diagnosis.good_hosts, Not(testing::Contains(0))) << leaf;
    }
}

TEST(SharedFault, ASlowSwitchIsOneFindingAndDrainsNobody) {
    Cluster cluster = hosts_under({0, 0, 0, 1, 1, 1, 1, 2, 2, 2, 2});
    for (const int host : {0, 1, 2}) cluster.losses[{host, 0}] = 0.5;
    const Explained explained = search_and_explain(cluster);
    EXPECT_THAT(explained.texts, ElementsAre(AllOf(testing::ContainsRegex("^rail 0 on h0, h1 and h2 is [0-9]+% slower"),
                                                   HasSubstr("check the uplink of leaf0 and that switch itself"))));
    EXPECT_THAT(explained.diagnosis.bad_hosts, IsEmpty());
}

TEST(SharedFault, WithAllPairsAnUplinkThatIsDownDrainsNobodyAndANicThatIsDownDoes) {
    Cluster cluster = hosts_under({1, 0, 0, 0, 2, 2, 1, 1, 2});
    cluster.inject_fault = [hosts = cluster.fabric.hosts](const Experiment& each, Observation& seen) {
        if ((hosts[each.a.node].leaf == 1) != (hosts[each.b.node].leaf == 1)) seen = {Outcome::hung};
    };
    EXPECT_THAT(search_and_explain(cluster, {.all_pairs = true}).diagnosis.bad_hosts, IsEmpty());
    cluster.inject_fault = [](const Experiment& each, Observation& seen) {
        if (includes(each, {0, 0})) seen = {Outcome::hung};
    };
    EXPECT_THAT(search_and_explain(cluster, {.all_pairs = true}).diagnosis.bad_hosts, ElementsAre(0));
}

TEST(SharedFault, ALimitNearTheUsualRateDrainsNobodyByChance) {
    for (std::uint64_t seed = 0; seed < 10; ++seed) {
        const Explained explained = search_and_explain(cluster_of(16), {.min_busbw = 47}, seed);
        EXPECT_THAT(explained.texts, ElementsAre(HasSubstr("This may be noise, so do not drain any host"))) << seed;
        EXPECT_EQ(explained.verdict, Verdict::slow);
        EXPECT_THAT(explained.diagnosis.bad_hosts, IsEmpty());
    }
}

TEST(SharedFault, ARouteThatHangsInEveryHostIsACommonCause) {
    Cluster cluster = cluster_of(5, 4);
    cluster.inject_fault = [](const Experiment& each, Observation& seen) {
        if (is_inside(each) && each.a.rail == 0 && each.b.rail == 3) seen = {Outcome::hung};
    };
    const Explained explained = search_and_explain(cluster);
    EXPECT_THAT(explained.texts, ElementsAre(HasSubstr("This has a common cause")));
    EXPECT_THAT(explained.diagnosis.bad_hosts, IsEmpty());
    EXPECT_THAT(explained.diagnosis.good_hosts, IsEmpty());
}

TEST(SharedFault, ASlowPairOfGpusThatNoOtherHostMeasuredIsNotBlamed) {
    Cluster cluster = cluster_of(2);
    cluster.noise = 0.01;
    cluster.inject_fault = [](const Experiment& each, Observation& seen) {
        const auto [a, b] = std::pair(each.a.rail, each.b.rail);
        if (is_inside(each)) slow_down(seen, a / 2 == b / 2 ? 3 : a / 4 == b / 4 ? 1 : 0.6);
        if (includes(each, {0, 6})) seen = {Outcome::hung};
    };
    EXPECT_THAT(search_and_explain(cluster).diagnosis.bad_hosts, ElementsAre(0));
}

TEST(SharedFault, AFailureOnAllHostsButALostOneIsStillACommonCause) {
    EXPECT_THAT(after_losing(cluster_of(3, 4).fabric, {2}, Outcome::failed).bad_hosts, ElementsAre(2));
}

TEST(SharedFault, TheLossOfMostHostsIsACommonCause) {
    const Fabric fabric = cluster_of(6, 1).fabric;
    EXPECT_THAT(after_losing(fabric, {1, 2, 3}).bad_hosts, ElementsAre(1, 2, 3));
    const Diagnosis diagnosis = after_losing(fabric, {1, 2, 3, 4, 5});
    EXPECT_THAT(diagnosis.bad_hosts, IsEmpty());
    EXPECT_THAT(diagnosis.good_hosts, IsEmpty());
    EXPECT_THAT(explain(diagnosis.faults.at(0), {fabric, {}, {}}).text, HasSubstr("5 of the 6 hosts were lost"));
}

TEST(UncertainResult, TwoHostsThatAreLeftOfThreeAreNotGood) {
    const Diagnosis diagnosis = after_losing(cluster_of(3, 2).fabric, {1});
    EXPECT_THAT(diagnosis.bad_hosts, ElementsAre(1));
    EXPECT_THAT(diagnosis.good_hosts, IsEmpty());
}

TEST(UncertainResult, OneFastSwitchShowsThatTheHostsUnderTheOthersAreSlow) {
    Cluster cluster = hosts_under({0, 0, 0, 0, 0, 0, 0, 0, 1, 1});
    cluster.noise = 0.01;
    for (int host = 0; host < 8; ++host) cluster.losses[{host, 0}] = 0.5;
    const Explained explained = search_and_explain(cluster);
    EXPECT_THAT(explained.texts,
                ElementsAre(AllOf(HasSubstr("This has a common cause"),
                                  HasSubstr("One other pair reached the higher rate"), Not(HasSubstr("h8")))));
    EXPECT_THAT(explained.diagnosis.good_hosts, ElementsAre(8, 9));
}

TEST(UncertainResult, AnUnconfirmedSlownessHasItsFiguresAndIsNotCalledNoise) {
    Cluster cluster = hosts_under({0, 0, 0, 1, 1, 1, 2, 2, 2});
    cluster.noise = 0;
    for (const int host : {0, 1, 2}) cluster.losses[{host, 0}] = 0.5;
    EXPECT_THAT(search_and_explain(cluster).texts, AllOf(Not(IsEmpty()), testing::Each(HasSubstr("50% slower"))));
}

TEST(UncertainResult, AnUnusableRateIsAFailure) {
    using Limits = std::numeric_limits<double>;
    for (const double rate : {0.0, -1.0, Limits::quiet_NaN(), Limits::infinity()}) {
        Cluster cluster = cluster_of(5, 1);
        cluster.inject_fault = [=](const Experiment& each, Observation& seen) {
            if (includes(each, {2, 0})) seen.b_to_a = rate;
        };
        EXPECT_THAT(
            search_and_explain(cluster, {.min_busbw = 10}).texts,
            ElementsAre(AllOf(StartsWith("host h2 (rank 2) failed. "), HasSubstr("its timer gave no usable rate"))));
    }
}

TEST(UncertainResult, ASlowHostThatWasAlsoPairedWithOtherKindsHasItsFigures) {
    for (int slow = 0; slow < 4; ++slow) {
        Cluster cluster = cluster_of(7, 1);
        for (int host = 4; host < 7; ++host) cluster.fabric.hosts[host].kind = std::to_string(host);
        cluster.losses[{slow, 0}] = 0.5;
        const std::vector<Fault> faults = search_and_explain(cluster, {.all_pairs = true}).diagnosis.faults;
        const auto fault = std::ranges::find(faults, Symptom::slow, &Fault::symptom);
        ASSERT_NE(fault, faults.end()) << slow;
        EXPECT_THAT(fault->ports, ElementsAre(Port{slow, 0}));
        EXPECT_NEAR(fault->rate, simulation::rail_rate / 2, 2);
        EXPECT_THAT(fault->evidence, Not(IsEmpty()));
    }
}

}  // namespace
}  // namespace rollcall::search
