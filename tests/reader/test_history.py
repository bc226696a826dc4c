"""`rollcall history`, and the same figures in the report and in the Prometheus export."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

from made_up import HOSTILE, HOSTILE_SHOWN, made_up_run, write_results
from programs import BIN, ProgramTest
from prometheus_client.parser import text_string_to_metric_families

HOSTS = [f"node{number:02}" for number in range(1, 7)]
SLOW_GPU = "1654922006536"
SLOW = "20% slower in bf16 products"
WRONG = "wrong data in allreduce"


def made_up_check(day, faults, hosts=HOSTS):
    """A check and its stage, with one GPU in each host. `faults` gives the symptom of each faulty host. After day 9,
    the second and the fifth host have swapped their GPUs. The network of the third falls by 1% a day."""
    serials = [f"165492200{number}111" for number in range(len(hosts))]
    serials[1] = SLOW_GPU
    if day > 9:
        serials[1], serials[4] = serials[4], serials[1]
    verdict = "SLOW" if faults else "PASS"
    check_id = f"202601{day:02}-115900-check"
    stage = made_up_run(day, verdict, measures=False, test="burn", program="burn_test", hosts=len(hosts))
    stage["ranks"] = [{"rank": rank, "host": host, "device": 0, "model": "GPU"} for rank, host in enumerate(hosts)]
    stage["parts"] = [
        {"kind": "gpu", "host": host, "name": "GPU 0", "serial": serial, "uuid": f"GPU-{serial}"}
        for host, serial in zip(hosts, serials, strict=True)
    ]
    stage["facts"] = [
        {"host": "", "key": key, "value": value} for key, value in (("matrix.run_id", check_id), ("matrix.case", "1"))
    ]
    stage["findings"] = [
        {
            **{"kind": "SLOW", "rank": -1, "host": host, "text": symptom, "cause": "part", "symptom": symptom},
            "blamed": f"{host}/GPU-{serials[hosts.index(host)]}" if symptom == SLOW else "",
        }
        for host, symptom in faults.items()
    ]
    check = made_up_run(day, verdict, test="matrix", program="rollcall check", run_id=check_id, hosts=len(hosts))
    results = [
        {
            **{"host": host, "status": "bad" if host in faults else "good", "gpus": serials[nth]},
            "compute": 0.8 if faults.get(host) == SLOW else 1 - (day * 3 + nth) % 4 / 300,
            "network": 1 - day / 100 if nth == 2 else 1 - (day + nth) % 3 / 300,
        }
        for nth, host in enumerate(hosts)
    ]
    return [stage, {"runs": check["runs"], "hosts": results}]


def made_up_nights():
    faults = {8: {"node02": SLOW}, 9: {"node02": SLOW}, **{day: {"node04": WRONG} for day in (10, 11, 12)}}
    return [run for day in range(1, 13) for run in made_up_check(day, faults.get(day, {}))]


class HistoryTest(ProgramTest):
    def hosts(self, *arguments):
        return json.loads(self.rollcall("history", "--format", "json", *arguments).stdout)["hosts"]

    def counts(self, *arguments):
        return [(host["host"], host["runs"], host["blamed"]) for host in self.hosts(*arguments)]

    def samples(self):
        text = self.rollcall("export", "--format", "prometheus").stdout
        samples = [sample for family in text_string_to_metric_families(text) for sample in family.samples]
        return {(sample.name, *sample.labels.values()): sample.value for sample in samples}


class Nights(HistoryTest):
    def setUp(self):
        super().setUp()
        write_results(self.file, made_up_nights())

    def test_the_table_has_a_line_for_each_host_with_repeat_offenders_first(self):
        text = self.rollcall("history").stdout
        lines = re.findall(r"(?m)^node.*", text)
        self.assertEqual([line[:6] for line in lines], ["node04", "node05", "node02", "node03", "node01", "node06"])
        self.assertRegex(lines[0], rf"12 +3 in a row +2026-01-09 .* {WRONG}$")
        self.assertRegex(lines[1], rf"12 +0 +2026-01-12 .* now holds GPU {SLOW_GPU}, blamed 2 times in node02")
        self.assertRegex(text, rf"node02 +12 +2 .* GPU 0: {SLOW}\n +GPU {SLOW_GPU} has left, and is in node05")
        self.assertIn(" 88% falling", lines[3])
        self.assertIn("\n12 runs of 6 hosts from 2026-01-01 to 2026-01-12.", text)
        self.assertIn("\nBlamed, and not cleared since: node04.\n", text)
        self.assertLessEqual(max(map(len, text.splitlines())), 120)

    def test_filters_select_the_runs_that_are_counted(self):
        self.assertEqual(self.counts()[0], ("node04", 12, 3))
        self.assertEqual(self.counts("--until", "2026-01-09")[:2], [("node02", 9, 2), ("node03", 9, 0)])
        self.assertEqual(self.counts("--since", "2026-01-11")[0], ("node04", 2, 2))
        self.assertEqual(self.counts("--run", "last")[:2], [("node04", 1, 1), ("node01", 1, 0)])
        self.assertEqual(self.hosts("--test", "matrix"), self.hosts())
        self.assertCountEqual(self.counts("--test", "burn"), self.counts())
        self.assert_tool_refuses("24 runs, but none matches", "history", "--tag", "rack=r9")

    def test_the_report_has_the_same_history(self):
        report = json.loads(self.rollcall("report", "--format", "json").stdout)
        self.assertEqual(report["history"]["hosts"], self.hosts())
        for form in ("md", "html"):
            text = self.rollcall("report", "--format", form).stdout
            for expected in ("3 in a row", "88% falling", f"now holds GPU {SLOW_GPU}", f"GPU {SLOW_GPU} has left"):
                self.assertTrue(expected in text, f"{expected!r} is not in the {form} report")

    def test_prometheus_has_the_same_history(self):
        samples = self.samples()
        for host in self.hosts():
            for metric, key in (
                ("runs", "runs"),
                ("blamed_runs", "blamed"),
                ("blamed_runs_in_a_row", "blamed_in_a_row"),
            ):
                self.assertEqual(samples[f"rollcall_host_{metric}", host["host"]], host[key])
        self.assertEqual(samples["rollcall_host_last_passed_time_seconds", "node04"], 1_767_960_000)
        self.assertNotIn(("rollcall_host_last_blamed_time_seconds", "node01"), samples)
        self.assertEqual(samples["rollcall_host_fault_runs", "node02", "GPU 0", SLOW_GPU, "SLOW", SLOW], 2)
        self.assertEqual(samples["rollcall_host_moved_gpu_blamed_runs", "node05", SLOW_GPU, "node02"], 2)
        self.assertEqual(samples["rollcall_host_peer_ratio", "node03", "network"], 0.88)
        falling = [key[1:] for key, value in samples.items() if key[0] == "rollcall_host_falling" and value]
        self.assertEqual(falling, [("node03", "network")])


class OtherFiles(HistoryTest):
    def test_a_killed_job_counts_as_a_run_that_did_not_test_its_host(self):
        self.allreduce()
        command = [BIN / "allreduce_test", "--backend", "mpi", "--results", self.file, "-e", "64M", "-i", "1K"]
        variables = {**os.environ, **self.mpi_settings, "OMPI_MCA_ess_singleton_isolated": "1"}
        with subprocess.Popen(command, env=variables, stdout=subprocess.PIPE, text=True) as job:
            next(line for line in job.stdout if not line.startswith("#") and line.strip())
            job.kill()
        (host,) = self.hosts()
        self.assertEqual([host[key] for key in ("runs", "blamed", "passed", "untested")], [2, 0, 1, 1])

    def test_the_runs_of_an_earlier_release_count(self):
        shutil.copyfile(Path(__file__).parent / "old_files/format-1-all-tables.h5", self.file)
        self.assertEqual(self.counts(), [("node03", 1, 1), ("node01", 8, 1), ("node02", 1, 0), ("node04", 1, 0)])

    def test_long_host_names_put_the_notes_under_their_line(self):
        hosts = [f"gpu-worker-{number}.training.us-west-2.compute.internal" for number in range(5)]
        write_results(self.file, made_up_check(1, {hosts[1]: SLOW}, hosts))
        text = self.rollcall("history").stdout
        self.assertRegex(text, rf"\n{hosts[1]} .*%\n    GPU 0: {SLOW}\n{hosts[0]}")
        self.assertLessEqual(max(map(len, text.splitlines())), 120)

    def test_any_bytes_in_a_name_stay_text(self):
        run = made_up_run(1, "ERROR", HOSTILE)
        run["findings"][0].update(host=HOSTILE, cause="part", symptom=HOSTILE)
        write_results(self.file, [run])
        text = self.rollcall("history").stdout
        self.assertIn(f"\n{HOSTILE_SHOWN}  1 ", text)
        self.assertNotIn("\x1b", text)
        self.assertEqual(self.counts()[0], (HOSTILE.decode(errors="backslashreplace"), 1, 1))
        self.assertEqual(
            self.samples()["rollcall_host_fault_runs", HOSTILE_SHOWN, "host", "", "ERROR", HOSTILE_SHOWN], 1
        )

    def test_runs_that_name_no_host_give_no_table(self):
        write_results(self.file, [{**made_up_run(1), "ranks": []}])
        self.assertEqual(self.rollcall("history").stdout, "None of the selected runs names a host.\n")
        self.assertEqual(self.hosts(), [])

    def test_a_missing_empty_or_damaged_file_gets_one_line(self):
        self.assert_tool_refuses("results.h5", "history")
        self.file.write_bytes(b"")
        self.assert_tool_refuses("holds no runs yet", "history")
        self.file.write_text("not results")
        self.assert_tool_refuses("not an HDF5 file", "history")
        write_results(self.file, made_up_nights())
        self.file.write_bytes(self.file.read_bytes()[:5000])
        self.assert_tool_refuses("results.h5", "history", "--format", "json")
        self.assert_tool_refuses("'csv' is not table or json", "history", "--format", "csv")
