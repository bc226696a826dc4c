"""A check of many hosts is condensed in the results file, and no reader draws a conclusion from the missing rows."""

import json
import os
import shutil

from programs import BIN, ProgramTest

HOSTS = 17
SLOW_HOST = "gpu-node00004"


class LargeChecks(ProgramTest):
    def store(self, *nights, hosts=HOSTS):
        self.start([BIN.parent / "tests/reader/store_check", self.file, *map(str, (hosts, *nights))], 0, {})

    def ids_of(self, test):
        return [run["run_id"].decode() for run in self.table("runs") if run["test"].decode() == test]

    def delete_whole_runs(self):
        shutil.rmtree(f"{self.file}.runs")

    def document(self, *arguments):
        return json.loads(self.rollcall(*arguments, "--format", "json").stdout)

    def test_readers_follow_a_stage_to_its_own_file(self):
        self.store(0, 1)
        self.assertEqual([len(self.table(name)) for name in ("hosts", "burn", "timings")], [2 * HOSTS, 0, 0])
        self.assertIn(f"Rates of {8 * HOSTS} ranks", self.shown(self.ids_of("burn")[0]))
        (run,) = self.document("export", "--run", self.ids_of("fabric")[0])["runs"]
        self.assertEqual(len(run["ranks"]), 8 * (HOSTS - 1))
        hosts = self.document("history", "--test", "burn")["hosts"]
        self.assertEqual([host["runs"] for host in hosts], [2] * HOSTS)

        report = self.document("report")
        self.assertEqual(len(report["details"]), 14)
        for detail in report["details"]:
            self.assertEqual(len(detail["ranks"]), detail["run"]["ranks"])
        metrics = self.rollcall("export", "--format", "prometheus").stdout.splitlines()
        self.assertEqual(sum(line.startswith("rollcall_burn_blamed{") for line in metrics), 8 * HOSTS)
        self.assertNotIn(self.ids_of("burn")[0], "".join(metrics))

    def test_history_and_faults_need_no_whole_run(self):
        self.store(0, 1)
        history, faults = self.document("history"), self.document("report")["faults"]
        self.assertEqual({host["host"]: host["blamed"] for host in history["hosts"] if host["blamed"]}, {SLOW_HOST: 2})
        self.assertEqual([host["runs"] for host in history["hosts"]], [2] * HOSTS)
        self.assertEqual(len(faults), 1)
        self.delete_whole_runs()
        self.assertEqual(self.document("history"), history)
        self.assertEqual(self.document("report")["faults"], faults)

    def test_without_its_own_file_a_stage_says_so_and_counts_nothing(self):
        self.store(0)
        self.delete_whole_runs()
        for test in ("burn", "fabric", "allreduce"):
            (run_id,) = self.ids_of(test)
            shown = self.shown(run_id)
            self.assertIn(f"results.h5.runs/{run_id}.h5 is missing", shown)
            self.assertNotRegex(shown, "Rates of|Hosts: |Rank +0|Avg bus")
        self.assertIn(f"GPU 5 on {SLOW_HOST} is 20% slower", self.shown(self.ids_of("burn")[0]))
        page = self.rollcall("report", "--format", "md").stdout
        self.assertIn("is missing", page)
        self.assertNotRegex(page, "nothing measured|measured nothing")
        self.assertEqual([detail["inventory"] for detail in self.document("report")["details"]], [[]] * 7)
        self.assertIn("results.h5.runs are missing", self.rollcall("report", "--host", SLOW_HOST).stdout)

    def test_a_damaged_file_of_one_stage_does_not_stop_the_report(self):
        self.store(0)
        (run_id,) = self.ids_of("burn")
        os.truncate(f"{self.file}.runs/{run_id}.h5", 5000)
        self.assertIn(f"{run_id}.h5 cannot be read", self.rollcall("report").stdout)

    def test_show_names_the_bad_hosts_of_a_check(self):
        self.store(0)
        shown = self.shown(*self.ids_of("matrix"))
        self.assertRegex(shown, f"{SLOW_HOST} is bad: .*slower")
        self.assertNotRegex(shown, "Out of bounds|Avg bus")

    def test_compare_reports_no_change_of_hosts_and_refuses_rates_that_are_missing(self):
        self.store(0)
        self.delete_whole_runs()
        self.store(1)
        (setup,) = self.document("compare", *self.ids_of("allreduce"))["setups"]
        self.assertEqual((len(setup["cases"]), setup["changes"]), (10, []))
        refused = self.rollcall("compare", *reversed(self.ids_of("burn")), expect=2)
        self.assertIn("cannot be compared", refused.stderr)

    def test_larger_checks_give_detail_only_for_the_latest_and_rates_only_for_blamed_gpus(self):
        self.store(0, 1, hosts=66)
        details = self.document("report")["details"]
        self.assertEqual([detail["run"]["started"][:10] for detail in details], ["2026-01-02"] * 7)
        metrics = self.rollcall("export", "--format", "prometheus").stdout.splitlines()
        self.assertEqual(sum(line.startswith("rollcall_burn_blamed{") for line in metrics), 8 * 66)
        rates = [line for line in metrics if line.startswith("rollcall_burn_flops{")]
        self.assertEqual([f'host="{SLOW_HOST}",gpu="5"' in line for line in rates], [True] * 8)
