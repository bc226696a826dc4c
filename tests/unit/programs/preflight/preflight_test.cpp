#include "programs/preflight/preflight.hpp"

#include <gmock/gmock.h>

#include "core/bytes.hpp"
#include "core/fold_findings.hpp"
#include "made_up_hosts.hpp"

namespace rollcall::preflight {
namespace {

using ::testing::AllOf;
using ::testing::Contains;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::StartsWith;

TEST(HostChecks, HealthyHostsPassEveryCheckAsOneGroup) {
    const PreflightResult outcome = judge_hosts(cluster(3), true);
    EXPECT_THAT(outcome.findings, IsEmpty());
    for (const Fact& fact : outcome.facts) {
        EXPECT_EQ(fact.host, "");
        EXPECT_TRUE(fact.key.starts_with("host.") || fact.value.starts_with("OK: ")) << fact.key << ' ' << fact.value;
    }
}

TEST(HostChecks, APluginOnOnlySomeHostsIsANoteAndFailsNoHost) {
    auto hosts = cluster(3);
    hosts[2].software["net_plugin"] = "/opt/libnccl-net.so";
    EXPECT_THAT(findings_of(hosts, true), IsEmpty());
    EXPECT_THAT(facts_of(hosts, "host.net_plugin"),
                ElementsAre("node2|/opt/libnccl-net.so", "node0|none", "node1|none"));
    EXPECT_THAT(facts_of(hosts, "check.software"), ElementsAre(StartsWith("|note: the hosts differ in net_plugin")));
}

TEST(HostChecks, ADriverThatDiffersIsLeftToTheNoteThatEveryProgramGives) {
    auto hosts = cluster(3);
    hosts[2].system.driver = "580";
    EXPECT_THAT(facts_of(hosts, "check.software"), ElementsAre(StartsWith("|OK")));
    hosts[2].gpus.pop_back();
    EXPECT_THAT(facts_of(hosts, "check.software"), ElementsAre(StartsWith("|note: the hosts differ in driver")));
}

TEST(HostChecks, AFindingNamesThePartThenTheHostThenTheFix) {
    const std::tuple<Change, const char*, const char*> faults[] = {
        {[](Host h) { h.limits.locked_bytes = {8 * MiB}; }, "node1: locked memory is limited to 8 MiB", "memlock"},
        {[](Host h) { h.limits.shm_free_bytes = {0}; }, "node1: /dev/shm", "--shm-size"},
        {[](Host h) { h.gpus[1].health.used_percent = {80}; }, "GPU bus1 on node1: 80%", "nvidia-smi"},
        {[](Host h) { h.gpus[1].health.remap_has_failed = {1}; }, "GPU bus1 on node1: a bad row", "replaced"},
        {[](Host h) { h.gpus[1].health.clock_reasons = {0x89}; }, "GPU bus1 on node1: the power brake", "supplies"},
        {[](Host h) { h.gpus[1].health.active_nvlinks = {.is_absent = true}; }, "GPU bus1 on node1: 0 NVLinks up",
         "Reset"},
        {[](Host h) { h.gpus[1].pcie.link.width = 8; }, "GPU bus1 on node1: the PCIe link runs at x8 instead of x16",
         "Reseat"},
        {[](Host h) { h.system.ports[1].pcie.link.width = 8; }, "port mlx5_1:1 on node1: the PCIe link", "Reseat"},
        {[](Host h) { h.gpus[1].pcie.redirecting_ports = {1}; }, "GPU bus1 on node1: ACS", "BIOS"},
        {[](Host h) { h.system.ports[1].state = "INIT"; }, "port mlx5_1:1 on node1: the port is INIT",
         "subnet manager"},
        {[](Host h) { h.system.ports[1].rate_gbps = 200; }, "port mlx5_1:1 on node1: the port runs at 200 Gb/s",
         "cable"},
        {[](Host h) { h.system.has_peer_memory = false; }, "node1: GPUDirect", "modprobe"},
        {[](Host h) { h.system.ports.clear(); }, "node1: the host has no RDMA device", "lspci"},
        {[](Host h) { h.settings["NCCL_IB_HCA"] = "=mlx5"; }, "node1: NCCL_IB_HCA==mlx5", "mlx5_0:1"},
        {[](Host h) { h.settings["NCCL_SOCKET_IFNAME"] = "ens"; }, "node1: NCCL_SOCKET_IFNAME=ens", "eth0"},
        {[](Host h) {
             h.gpus.clear();
             h.gpu_problem = "cudaGetDeviceCount: system not yet initialized";
         },
         "node1: CUDA is waiting for the NVSwitches", "fabricmanager"}};
    for (const auto& [change, what, fix] : faults) {
        auto hosts = cluster(3);
        change(hosts[1]);
        EXPECT_THAT(findings_of(hosts),
                    ElementsAre(AllOf(StartsWith(std::string("ERROR|node1|") + what), HasSubstr(fix))));
    }
}

TEST(HostChecks, AStateThatMayBeByDesignFailsNoHost) {
    const std::tuple<Change, const char*, const char*> variations[] = {
        {[](Host h) { h.gpus[0].health.clock_reasons = {1}; }, "throttling", "note"},
        {[](Host h) { h.gpus[0].health.clock_reasons = {0x200}; }, "throttling", "for another reason"},
        {[](Host h) { h.gpus[0].health.clock_reasons = {0x401}; }, "throttling", "for another reason"},
        {[](Host h) { h.gpus[0].pcie.link.speed_gts = 2.5; }, "pcie", "idle"},
        {[](Host h) { h.gpus[0].pcie.link.width = h.gpus[0].pcie.link.full_width = 8; }, "pcie", "OK"},
        {[](Host h) {
             h.gpus[0].health.used_percent = {99};
             h.gpus[0].is_assigned = false;
         },
         "gpu_memory", "note"},
        {[](Host h) { h.gpus[0].unreachable_peers = {2}; }, "peer_access", "note"},
        {[](Host h) {
             h.gpus[0].health.is_mig = {1};
             h.gpus[0].health.active_nvlinks = {0};
         },
         "gpus", "MIG"},
        {[](Host h) {
             h.gpus[0].health.active_nvlinks = {0};
             h.system.has_nvswitch = false;
             for (GpuState& gpu : h.gpus) gpu.health.fabric = {.is_absent = true};
         },
         "nvlink", "bridge"},
        {[](Host h) {
             h.gpus.resize(1);
             h.system.bus_gpus.resize(1);
             h.gpus[0].health.fabric = {fabric_waiting};
         },
         "fabric_manager", "note"},
        {[](Host h) {
             h.gpus[0].pcie.redirecting_ports = {1};
             h.system.is_virtual = true;
         },
         "acs", "virtual"},
        {[](Host h) {
             h.gpus.clear();
             h.system.bus_gpus.clear();
             h.system.expects_gpus = false;
         },
         "ecc", "n/a"},
        {[](Host h) {
             h.system.ports.push_back({"mlx5_9", 1, "DOWN", "Ethernet"});
         },
         "rdma_ports", "not in use"},
        {[](Host h) {
             h.system.ports[0].state = "DOWN";
             h.settings["NCCL_IB_HCA"] = "^mlx5_0";
         },
         "rdma_ports", "not in use"},
        {[](Host h) {
             h.settings["NCCL_IB_DISABLE"] = "1";
             h.limits.locked_bytes = {65536};
         },
         "locked_memory", "n/a"},
        {[](Host h) {
             h.system.ports = {{"rdmap79s0", 1, "ACTIVE", "Unknown", 100, "", {{"efa0", "efa", 8, 8}}}};
         },
         "ib_hca", "n/a"},
        {[](Host h) {
             h.system.has_peer_memory = false;
             h.system.driver_is_open = true;
         },
         "gpudirect", "DMA-BUF"},
        {[](Host h) { h.limits.stack_bytes = {unlimited}; }, "stack", "2 MiB"},
        {[](Host h) { h.limits.descriptors = {1024}; }, "descriptors", "note"},
        {[](Host h) { h.limits.shm_free_bytes = {64 * MiB}; }, "shm", "note"}};
    for (const auto& [change, check, word] : variations) {
        auto hosts = cluster(3);
        for (HostState& host : hosts) {
            change(host);
            EXPECT_THAT(findings_of(hosts, true), IsEmpty()) << check;
            EXPECT_THAT(facts_of(hosts, std::string("check.") + check), Contains(HasSubstr(word)));
        }
    }
}

TEST(HostChecks, AStateThatAllHostsShareBlamesNoHost) {
    auto hosts = cluster(3);
    for (HostState& host : hosts) {
        host.gpus[0].pcie = {{"bus0", "gpu", 8, 16, 32, 32}, {}, {1}};
        host.system.ports[0].rate_gbps = 100;
        host.system.has_peer_memory = false;
    }
    EXPECT_THAT(findings_of(hosts), IsEmpty());
    hosts[0].gpus.push_back(hosts[0].gpus.back());  // this host now has no peer
    EXPECT_THAT(findings_of(hosts), IsEmpty());
    for (HostState& host : hosts) host.limits.locked_bytes = {65536};
    EXPECT_THAT(findings_of(hosts), ElementsAre(StartsWith("ERROR||every host: locked memory")));
}

TEST(HostChecks, ANoteNamesThePortOrTheEntryThatItIsAbout) {
    auto hosts = cluster(1);
    hosts[0].system.ports[2].state = "DOWN";
    hosts[0].settings["NCCL_IB_HCA"] = "=mlx5_0,mlx5_7";
    EXPECT_THAT(facts_of(hosts, "check.rdma_ports"),
                ElementsAre("|note: port mlx5_2:1: DOWN, and not in use", "|OK: 1 active port for NCCL"));
    EXPECT_THAT(facts_of(hosts, "check.ib_hca"),
                ElementsAre("|note: NIC 'mlx5_7': NCCL_IB_HCA names it, but this host has no such device"));
}

TEST(HostChecks, RemapsThatMigHidesAreNotChecked) {
    auto hosts = cluster(1);
    for (GpuState& gpu : hosts[0].gpus) gpu.health.remap_is_pending = gpu.health.remap_has_failed = {.is_absent = true};
    EXPECT_THAT(facts_of(hosts, "check.row_remaps"), ElementsAre("|n/a: this model does not remap memory"));
    for (GpuState& gpu : hosts[0].gpus) gpu.health.is_mig = {1};
    EXPECT_THAT(facts_of(hosts, "check.row_remaps"),
                ElementsAre("|not checked: NVML does not report remapped rows in MIG mode"));
}

TEST(HostChecks, TheSameBrokenPartOnEveryHostIsStoredForEachAndFoldsIntoOneFinding) {
    auto hosts = cluster(2);
    for (HostState& host : hosts) host.gpus[0].health.remap_has_failed = {1};
    EXPECT_THAT(findings_of(hosts), ElementsAre(StartsWith("ERROR|node0|GPU bus0 on node0: "),
                                                StartsWith("ERROR|node1|GPU bus0 on node1: ")));
    EXPECT_THAT(fold_findings(judge_hosts(hosts, false).findings),
                ElementsAre(::testing::Field(&Finding::text, StartsWith("GPU bus0 on node0 and node1: a bad row"))));
}

TEST(HostChecks, AGpuOnTheBusThatCudaLacksFailsEvenASingleHost) {
    const std::pair<Change, const char*> losses[] = {{[](Host) {}, "CUDA does not show it"},
                                                     {[](Host h) {
                                                          h.system.bus_gpus[2].driver = "";
                                                          h.chooses_gpus = true;
                                                      },
                                                      "no driver is bound to it"},
                                                     {[](Host h) {
                                                          h.system.bus_gpus[2].is_unresponsive = true;
                                                          h.gpus.clear();
                                                      },
                                                      "fallen off"}};
    for (const auto& [change, what] : losses) {
        auto hosts = cluster(1);
        hosts[0].gpus.pop_back();
        change(hosts[0]);
        EXPECT_THAT(findings_of(hosts), ElementsAre(AllOf(StartsWith("ERROR|node0|GPU bus2 on node0: "),
                                                          HasSubstr(what), HasSubstr("dmesg"))));
    }
}

TEST(HostChecks, AGpuThatIsHiddenFromTheJobIsOnlyANote) {
    const Change reasons[] = {[](Host h) { h.chooses_gpus = true; }, [](Host h) { h.system.permitted_gpus = 2; },
                              [](Host h) { h.gpus[0].health.is_mig = {1}; },
                              [](Host h) { h.system.bus_gpus[2].driver = "vfio-pci"; },
                              [](Host h) {
                                  h.system.bus_gpus[2] = {"bus2", "an old display card", ""};
                              }};
    for (const Change change : reasons) {
        auto hosts = cluster(1);
        hosts[0].gpus.pop_back();
        change(hosts[0]);
        EXPECT_THAT(findings_of(hosts, true), IsEmpty());
        EXPECT_THAT(facts_of(hosts, "check.gpu_count"), ElementsAre(StartsWith("|note: GPU bus2: on the PCI bus")));
    }
}

TEST(HostChecks, AnUnreadableDriverVersionIsNotChecked) {
    auto hosts = cluster(3);
    hosts[1].system.driver.clear();
    EXPECT_THAT(facts_of(hosts, "check.software"), ElementsAre(StartsWith("node1|not checked")));
    EXPECT_THAT(findings_of(hosts), IsEmpty());
    EXPECT_THAT(findings_of(hosts, true), ElementsAre(StartsWith("INCOMPLETE|node1|node1: software")));
}

TEST(HostChecks, APortThatIsDownEverywhereFailsOnlyIfNcclIbHcaNamesIt) {
    auto hosts = cluster(2);
    for (HostState& host : hosts) host.system.ports[2].state = "DOWN";
    EXPECT_THAT(findings_of(hosts), IsEmpty());
    hosts[1].settings["NCCL_IB_HCA"] = "mlx5_0,mlx5_1,mlx5_2";
    EXPECT_THAT(findings_of(hosts), ElementsAre(AllOf(StartsWith("ERROR|node1|"), HasSubstr("NCCL_IB_HCA names it"))));
}

TEST(HostChecks, AGpuIsBusyByWhatProcessesHoldAndNotByItsPageCache) {
    auto hosts = cluster(1);
    GpuHealth& health = hosts[0].gpus[0].health;
    health.cache_percent = {90};
    EXPECT_THAT(findings_of(hosts, true), IsEmpty());
    EXPECT_THAT(facts_of(hosts, "check.gpu_memory"), ElementsAre(AllOf(StartsWith("|note"), HasSubstr("page cache"))));
    health.cache_percent = {0};
    health.used_percent = {90};
    EXPECT_THAT(findings_of(hosts), ElementsAre(HasSubstr("It may be in another container")));
    health.processes = {1};
    EXPECT_THAT(findings_of(hosts), ElementsAre(HasSubstr("in use by another process")));
}

TEST(HostChecks, NcclIbHcaFailsAHostWithoutNicsOnlyIfAnotherHostHasSome) {
    auto hosts = cluster(2);
    hosts[1].system.ports.clear();
    EXPECT_THAT(findings_of(hosts), ElementsAre(StartsWith("ERROR|node1|")));
    hosts[0].system.ports.clear();
    EXPECT_THAT(findings_of(hosts), IsEmpty());
}

TEST(HostChecks, AMissingNicThatNcclIbHcaNamesFailsItsHost) {
    auto hosts = cluster(3);
    for (HostState& host : hosts) host.settings["NCCL_IB_HCA"] = "=mlx5_0,mlx5_2,mlx5_7";
    hosts[1].system.ports.pop_back();
    EXPECT_THAT(findings_of(hosts),
                ElementsAre(StartsWith("ERROR|node1|NIC nic2 (mlx5_2 on other hosts) on node1: the NIC is missing")));
    hosts[1].system.ports.push_back(hosts[0].system.ports.back());
    hosts[1].system.ports.back().device = "mlx5_7";
    EXPECT_THAT(findings_of(hosts), ElementsAre(StartsWith("ERROR|node1|NIC 'mlx5_2' on node1: the NIC is missing")));
}

TEST(HostChecks, WhatCannotBeReadIsNeverOkayAndFailsOnlyWhenStrict) {
    const std::pair<Change, const char*> gaps[] = {
        {[](Host h) { h.gpus[1].health.uncorrected_errors.problem = "no NVML"; }, "ecc"},
        {[](Host h) { h.gpus[1].pcie.redirecting_ports.problem = "not root"; }, "acs"},
        {[](Host h) { h.gpus[1].pcie.link.width = 0; }, "pcie"},
        {[](Host h) { h.gpus.clear(); }, "nvlink"},
        {[](Host h) { h.gpus.clear(); }, "pcie"},
        {[](Host h) { h.gpus.clear(); }, "gpu_count"},
        {[](Host h) { h.system.bus_gpus.clear(); }, "gpu_count"},
        {[](Host h) { h.system.ports[0].state = ""; }, "rdma_ports"},
        {[](Host h) { h.system.rdma_problem = "no sysfs"; }, "gpudirect"},
        {[](Host h) { h.system.interfaces.clear(); }, "socket_ifname"}};
    for (const auto& [change, check] : gaps) {
        auto hosts = cluster(1);
        change(hosts[0]);
        EXPECT_THAT(facts_of(hosts, std::string("check.") + check), ElementsAre(StartsWith("|not checked: ")));
        EXPECT_THAT(findings_of(hosts), IsEmpty());
        EXPECT_THAT(findings_of(hosts, true), AllOf(Contains(HasSubstr(check)), Each(StartsWith("INCOMPLETE|node0|"))));
    }
}

TEST(HostChecks, SayWhetherAFailureNeedsRepairOrOnlyAnotherSetting) {
    const std::pair<Change, std::string> cases[] = {
        {[](Host host) { host.gpus[1].health.uncorrected_errors = {2}; }, "part: uncorrected ECC error"},
        {[](Host host) { host.gpus[1].health.lost_reason = "GPU is lost"; }, "part: lost, or needs a reset"},
        {[](Host host) { host.gpus[1].health.active_nvlinks = {12}; }, "part: NVLinks are down"},
        {[](Host host) { host.gpus[1].pcie.link.width = 8; }, "part: PCIe link at x8 instead of x16"},
        {[](Host host) { host.system.ports[1].state = "DOWN"; }, "part: port is DOWN"},
        {[](Host host) { host.system.ports.pop_back(); }, "part: a NIC is missing"},
        {[](Host host) { host.gpus[1].health.used_percent = {90}; }, "busy: another process uses the GPU"},
        {[](Host host) { host.limits.locked_bytes = {64 * KiB}; }, "setup: too little locked memory for RDMA"},
        {[](Host host) { host.limits.shm_free_bytes = {0}; }, "setup: /dev/shm is full"},
        {[](Host host) { host.system.has_peer_memory = false; }, "setup: no GPUDirect RDMA"},
        {[](Host host) { host.settings["NCCL_IB_HCA"] = "mlx4"; }, "setup: NCCL_IB_HCA selects no usable port"}};
    for (const auto& [change, expected] : cases) {
        auto hosts = cluster(3);
        change(hosts[1]);
        std::vector<std::string> found;
        for (const Finding& finding : judge_hosts(hosts, false).findings)
            found.push_back(finding.diagnosis.cause + ": " + finding.diagnosis.symptom);
        EXPECT_THAT(found, ElementsAre(expected));
    }
}

TEST(HostChecks, ALoneHostIsNotFaultyWhenAllItsPortsWaitForASubnetManager) {
    auto hosts = cluster(1);
    hosts[0].settings["NCCL_IB_HCA"] = "=mlx5_0,mlx5_1,mlx5_2";
    const auto has_faulty_part = [&] {
        const std::vector<Finding> findings = judge_hosts(hosts, false).findings;
        EXPECT_FALSE(findings.empty());
        return std::ranges::any_of(findings,
                                   [](const Finding& each) { return each.diagnosis.cause == Diagnosis::faulty_part; });
    };
    hosts[0].system.ports[0].state = "INIT";
    EXPECT_TRUE(has_faulty_part());
    for (RdmaPort& port : hosts[0].system.ports) port.state = "INIT";
    EXPECT_FALSE(has_faulty_part());
}

}  // namespace
}  // namespace rollcall::preflight
