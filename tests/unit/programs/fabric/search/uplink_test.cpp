#include "cases.hpp"

namespace rollcall::search {
namespace {

/// `leaves` leaf switches with `each` hosts. The leaves are spread over `spines` switches, which are under one core.
Cluster tree_of(int leaves, int each, int spines = 1) {
    Cluster cluster = cluster_of(leaves * each, 2);
    for (int leaf = 0; leaf < leaves; ++leaf)
        cluster.fabric.switches.push_back({"leaf" + std::to_string(leaf), leaves + leaf % spines});
    for (int spine = 0; spine < spines; ++spine)
        cluster.fabric.switches.push_back({"spine" + std::to_string(spine), leaves + spines});
    cluster.fabric.switches.push_back({"core"});
    for (int host = 0; host < leaves * each; ++host) cluster.fabric.hosts[host].leaf = host / each;
    return cluster;
}

/// Halves the rate of traffic into and out of the ports that `is_behind` selects.
void throttle(Cluster& cluster, const std::function<bool(const Port&)>& is_behind) {
    cluster.inject_fault = [=](const Experiment& each, Observation& seen) {
        if (!is_inside(each) && is_behind(each.a) != is_behind(each.b)) slow_down(seen, 0.5);
    };
}

TEST(Uplink, AnOversubscribedTreePassesAndIsTestedAcross) {
    Cluster cluster = tree_of(4, 4);
    cluster.inject_fault = [](const Experiment& each, Observation& seen) {
        slow_down(seen, each.a.node / 4 != each.b.node / 4 ? 0.5 : 1);
    };
    Explained explained = search_and_explain(cluster);
    EXPECT_THAT(explained.texts, IsEmpty());
    EXPECT_GE(explained.rounds[Scope::uplinks], 3);
}

TEST(Uplink, ASlowUplinkIsBlamedInsteadOfTheHostsUnderIt) {
    for (const bool all_pairs : {false, true}) {
        for (const int each : {2, 3, 8}) {
            Cluster cluster = tree_of(5, each);
            throttle(cluster, [=](const Port& port) { return port.node / each == 2; });
            const Explained explained = search_and_explain(cluster, {.all_pairs = all_pairs});
            EXPECT_THAT(explained.texts,
                        ElementsAre(AllOf(StartsWith("the uplink of leaf2 (rails 0-1) is "), HasSubstr("% slower"))))
                << each << all_pairs;
            EXPECT_THAT(explained.diagnosis.bad_hosts, IsEmpty());
            EXPECT_EQ(std::ssize(explained.diagnosis.good_hosts), 4 * each);
        }
    }
}

TEST(Uplink, OneSlowRailOfAnUplinkAndASlowHostAreBothFound) {
    Cluster cluster = tree_of(4, 4);
    throttle(cluster, [](const Port& port) { return port.node / 4 == 1 && port.rail == 1; });
    cluster.losses[{13, 0}] = 0.3;
    const Explained explained = search_and_explain(cluster);
    EXPECT_THAT(explained.texts,
                testing::UnorderedElementsAre(HasSubstr("the uplink of leaf1 (rail 1)"), HasSubstr("on h13")));
}

TEST(Uplink, ASlowSpineIsBlamedInsteadOfItsLeaves) {
    Cluster cluster = tree_of(9, 3, 3);
    throttle(cluster, [](const Port& port) { return port.node / 3 % 3 == 1; });
    EXPECT_THAT(search_and_explain(cluster).texts, ElementsAre(HasSubstr("the uplink of spine1")));
}

TEST(Uplink, WithOnlyTwoSwitchesNeitherUplinkIsBlamed) {
    Cluster cluster = tree_of(2, 4);
    EXPECT_THAT(search_and_explain(cluster).texts, IsEmpty());
    throttle(cluster, [](const Port& port) { return port.node < 4; });
    EXPECT_THAT(search_and_explain(cluster).texts,
                ElementsAre(AllOf(HasSubstr("leaf0"), HasSubstr("leaf1"), HasSubstr("cannot tell which"))));
}

TEST(Uplink, AHostAloneUnderItsSwitchIsNotDrainedForSlowness) {
    Cluster cluster = tree_of(4, 3);
    cluster.fabric.hosts.resize(10);
    throttle(cluster, [](const Port& port) { return port.node == 9; });
    const Explained explained = search_and_explain(cluster);
    EXPECT_THAT(explained.texts, ElementsAre(AllOf(HasSubstr("host h9"), HasSubstr("check the uplink of leaf3"))));
    EXPECT_THAT(explained.diagnosis.bad_hosts, IsEmpty());
}

TEST(Uplink, AnUplinkThatIsDownIsNamed) {
    Cluster cluster = tree_of(4, 4);
    cluster.inject_fault = [](const Experiment& each, Observation& seen) {
        if ((each.a.node < 4) != (each.b.node < 4)) seen = {Outcome::hung};
    };
    EXPECT_THAT(search_and_explain(cluster).texts, ElementsAre(HasSubstr("the uplink of leaf0 (rails 0-1) hung.")));
}

}  // namespace
}  // namespace rollcall::search
