#include "programs/fabric/cluster.hpp"

#include <gmock/gmock.h>

#include "core/bytes.hpp"
#include "core/gpu_events.hpp"
#include "programs/fabric/host_statuses.hpp"
#include "programs/fabric/search_summary.hpp"
#include "programs/fabric/sizing.hpp"
#include "support/scratch.hpp"

namespace rollcall::fabric {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::EndsWith;
using ::testing::Field;
using ::testing::FieldsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::SizeIs;

std::vector<Rank> a_gpu_on_each(const std::vector<std::string>& hosts) {
    std::vector<Rank> ranks;
    for (const std::string& host : hosts) {
        const int rank = static_cast<int>(ranks.size());
        ranks.push_back({.rank = rank, .host = host, .device = 0, .uuid = host, .model = "H100", .process = rank});
    }
    return ranks;
}

TEST(Kinds, ADegradedOrDownPortDoesNotChangeAHostsIdentity) {
    const testing::Scratch sysfs;
    for (const auto& [name, id] : {std::pair("a", "0x1021"), std::pair("b", "0x1021"), std::pair("c", "0x101d")}) {
        const std::string folder = std::string("sys/class/infiniband/") + name;
        sysfs.write(std::string("sys/class/infiniband_verbs/uverbs") + name + "/ibdev", name);
        sysfs.write(std::string("dev/infiniband/uverbs") + name, "");
        sysfs.write(folder + "/device/vendor", "0x15b3\n");
        sysfs.write(folder + "/device/device", id);
        sysfs.write(folder + "/ports/1/state", "1: DOWN\n");
        sysfs.write(folder + "/ports/1/rate", "10 Gb/sec (4X SDR)\n");
    }
    const HostIdentity identity = read_host_identity({{"SLURMD_NODENAME", "n7"}}, sysfs.path() / "sys");
    EXPECT_EQ(identity.adapter, "0x15b3:0x1021");
    EXPECT_EQ(identity.node, "n7");
}

TEST(Kinds, AHostThatShowsNoNicGetsTheMostCommonKindWithItsGpus) {
    std::vector<Rank> ranks = a_gpu_on_each({"a", "b", "c", "d", "e"});
    ranks[4].model = "A100";
    const auto hosts =
        cluster_of(ranks, {{"a", "", "new"}, {"b", "", "new"}, {"c", "", "old"}, {"d"}, {"e", "", "new"}}).fabric.hosts;
    EXPECT_EQ(hosts[0].kind, hosts[1].kind);
    EXPECT_EQ(hosts[0].kind, hosts[3].kind);
    EXPECT_NE(hosts[0].kind, hosts[2].kind);
    EXPECT_NE(hosts[0].kind, hosts[4].kind);
}

constexpr Memory idle{80 * GiB, 80 * GiB};

TEST(Sizing, TheDefaultShrinksToFitAndAnAskedSizeDoesNot) {
    const std::vector<Rank> ranks = a_gpu_on_each({"a", "b"});
    EXPECT_THAT(choose_size({}, ranks, {idle, std::nullopt}, 10), FieldsAre(256 * MiB, IsEmpty(), IsEmpty(), 10));
    const Memory small{200 * MiB, 256 * MiB};
    EXPECT_THAT(choose_size({}, ranks, {idle, small}, 10), FieldsAre(8 * MiB, SizeIs(1), IsEmpty(), ::testing::Gt(1)));
    const Memory nearly_full{200 * MiB, 80 * GiB};
    EXPECT_THAT(choose_size({}, ranks, {nearly_full, nearly_full}, 10).bytes, 32 * MiB);
    EXPECT_THAT(choose_size(GiB, ranks, {idle, small}, 10).findings, ElementsAre(Field(&Finding::host, "b")));
}

TEST(Sizing, OneGpuThatAnotherProgramFillsDoesNotStopTheRest) {
    const Memory full{MiB, 80 * GiB, 80 * GiB, 79 * GiB};
    EXPECT_THAT(choose_size(GiB, a_gpu_on_each({"a", "b", "c"}), {idle, full, idle}, 10),
                FieldsAre(GiB, ElementsAre(HasSubstr("rank 1 on b")), IsEmpty(), 7));
    EXPECT_THAT(choose_size(GiB, a_gpu_on_each({"a", "b", "c"}), {full, full, idle}, 10).findings, SizeIs(1));
}

TEST(NodeNames, ANameThatSeveralHostsGiveIsIgnored) {
    const RunRecord record{.facts = node_name_facts({{"a", "n1"}, {"b", "n1"}, {"c", "n3"}, {"d", "d"}})};
    EXPECT_THAT(node_names_in(record), ElementsAre(FieldsAre("c", "n3")));
}

TEST(HostStatuses, OnlyAHangThatEndsTheJobMakesAHostBad) {
    RunRecord record{.facts = node_name_facts({{"a", "n1"}})};
    set_host_statuses(record, {{"a", "", true}, {"b", "", true}});
    finalize_host_statuses(record, {{Verdict::hung, 0, "a", "gone"}, {Verdict::error, 1, "c", "odd"}, {Verdict::hung}});
    EXPECT_THAT(host_statuses_in(record), ElementsAre(HostStatus{"b", "", true}, HostStatus{"a", "n1", false, "lost"}));
}

TEST(HostStatuses, AGpusHardwareErrorMakesItsHostBadAndALinksErrorLeavesItUndecided) {
    RunRecord record{.gpu_events = {{"a", "", 79, "", GpuEvent::hardware},
                                    {"b", "", 74, "", gpu_link_cause},
                                    {"c", "", 31, "", GpuEvent::application}}};
    set_host_statuses(record, {{"a", "", true}, {"b", "", true}, {"c", "", true}});
    finalize_host_statuses(record, {});
    EXPECT_THAT(host_statuses_in(record), ElementsAre(HostStatus{"c", "", true}, HostStatus{"a", "", false, "Xid 79"}));
}

TEST(SearchSummary, AddsPortCountersToTheFindingAndReplacesThePreviousSummary) {
    const TestedHosts cluster = cluster_of(a_gpu_on_each({"a", "b", "c", "d", "e"}), {});
    const std::vector<PortChange> risen{{"mlx5_0:1", true, {{"symbol_error", 12}}}};
    const HostEvidence evidence{
        .ranks = cluster.ranks, .suspect_hosts = {"e"}, .port_changes = {{"b", risen}, {"c", risen}}};
    search::Search search(cluster.fabric, {});
    RunRecord record{.findings = {{Verdict::error, -1, "", "from elsewhere"}}};
    RunRecord earlier;
    for (search::Round round; !(round = search.plan()).experiments.empty();) {
        std::vector<search::Observation> seen;
        seen.reserve(round.experiments.size());
        for (const auto& [a, b] : round.experiments)
            seen.push_back({search::Outcome::measured, a.node == 1 || b.node == 1 ? 20.0 : 40.0, 40});
        search.observe(seen);
        const RunRecord latest = search_summary(search, nullptr, evidence, false);
        replace_search_summary(record, std::exchange(earlier, latest), latest);
    }
    EXPECT_THAT(host_statuses_in(search_summary(search, nullptr, evidence, false)),
                ElementsAre(HostStatus{"b", "", false, "rail 0 slow"}));
    search::GroupSearch groups(cluster.fabric, search.diagnose(), {});
    for (search::GroupRound round; !(round = groups.plan()).empty();) {
        std::vector<search::GroupObservation> seen;
        for (const search::GroupExperiment& group : round)
            seen.emplace_back().results.assign(group.collectives.size(), {search::Outcome::measured, 40});
        groups.observe(seen);
    }
    replace_search_summary(record, earlier, search_summary(search, &groups, evidence, true));

    EXPECT_THAT(record.findings, ElementsAre(Field(&Finding::text, "from elsewhere"),
                                             Field(&Finding::text, EndsWith("mlx5_0:1 symbol_error +12."))));
    EXPECT_THAT(record.facts, Contains(Field(&Fact::value, HasSubstr("rose on c, although no fault was found there"))));
    EXPECT_THAT(record.facts, ::testing::Not(Contains(Field(&Fact::value, HasSubstr("did not finish")))));
    EXPECT_THAT(host_statuses_in(record),
                ElementsAre(HostStatus{"b", "", false, "rail 0 slow"}, HostStatus{"a", "", true},
                            HostStatus{"c", "", true}, HostStatus{"d", "", true}));
}

}  // namespace
}  // namespace rollcall::fabric
