"""rollcall matrix on this host alone, in host memory."""

import json
import re
import signal
import subprocess
import time
from pathlib import Path

from programs import BIN, ProgramTest

MATRICES = Path(__file__).parents[2] / "jobs/matrices"


class Matrix(ProgramTest):
    def write(self, tests):
        text = f"sizes: 1K\nflags: -n 2\nlayouts: [{{processes_per_node: 2}}]\ntests: {tests}\n"
        (self.folder / "m.yaml").write_text(text)

    def printed_path(self, done, label):
        return self.folder / re.search(rf"(?m)^{label}: (.*)$", done.stdout)[1]

    def outcomes(self, report):
        return [(case["test"], case["verdict"]) for case in json.loads(report)["matrices"][0]["cases"]]

    def test_the_smoke_matrix_passes_and_its_file_gives_the_same_report(self):
        done = self.rollcall("matrix", CONFIG_FILE=str(MATRICES / "smoke.yaml"), OUT_DIR="out put", FORMAT="")
        self.assertNotIn("fabric", done.stdout)
        report = self.printed_path(done, "Report")
        self.assertRegex(str(report), r"/out put/smoke-\d{8}-\d{6}\.md$")
        self.assertIn("# PASS: smoke, 4 of 4 cases passed", report.read_text())
        self.file = self.printed_path(done, "Results")
        self.assertEqual(self.rollcall("report", self.file).stdout, report.read_text())
        for choice in (["--run", "last"], ["--tag", "matrix=smoke"]):
            self.assertIn("4 of 4 cases passed", self.rollcall("report", self.file, *choice).stdout)
        tests = [b"preflight", b"allreduce", b"allreduce", b"alltoall", b"alltoall", b"matrix"]
        self.assertEqual(list(self.table("runs")["test"]), tests)

    def test_the_file_needs_no_flag_and_show_names_the_cases(self):
        layouts = "[{name: L, processes_per_node: 2}]"
        (self.folder / "m.yaml").write_text(f"sizes: 1K\nlayouts: {layouts}\ntests: [reduce, gather]\n")
        self.assert_tool_refuses("Give only one", "matrix", "m.yaml", "--config", "m.yaml")
        results = self.printed_path(self.rollcall("matrix", "m.yaml", "--no-preflight"), "Results")
        self.assert_tool_refuses("reports/NAME-DATE-TIME.h5", "show")
        cases = [line.split(maxsplit=7)[7] for line in self.rollcall("show", results).stdout.splitlines()]
        self.assertEqual(cases, ["case", "L reduce 1 KiB", "L gather 1 KiB", "-"])

    def test_failures_stop_no_other_case_and_the_worst_is_the_exit_code(self):
        self.write(
            "{reduce: {min_busbw: 1e9}, gather: {flags: --no-such-flag}, scatter: {flags: -n 3},"
            " pair: {test: commgroups, flags: --layout tp=2}}"
        )
        done = self.rollcall("matrix", "--config", "m.yaml", "--no-preflight", "--format", "json", expect=4)
        outcomes = self.outcomes(self.printed_path(done, "Report").read_text())
        self.assertEqual(outcomes, [("reduce", "SLOW"), ("gather", "ERROR"), ("scatter", "PASS"), ("pair", "PASS")])
        self.assertIn("--no-such-flag", done.stdout)
        self.file = self.printed_path(done, "Results")
        self.assertEqual(list(self.table("runs")["iterations"][[0, 2]]), [2, 3])

    def test_a_slow_matrix_points_to_the_search(self):
        self.write("{reduce: {min_busbw: 1e9}}")
        done = self.rollcall("matrix", "--config", "m.yaml", "--no-preflight", expect=1)
        finding = r"Finding: reduce 1 KiB on all hosts with 2 processes each ran too slowly \(SLOW\)\..*"
        self.assertRegex(done.stdout, rf"Verdict: SLOW\n{finding}\nNote: .*`rollcall run fabric`")

    def test_a_preflight_that_cannot_start_gives_no_warning_about_nics(self):
        (self.folder / "m.yaml").write_text("sizes: 1K\nlayouts: [{nodes: 2}]\ntests: {reduce: {min_busbw: 5}}\n")
        hosts = ("--hosts", "localhost,127.0.0.1", "--bin-dir", "/absent")
        done = self.rollcall("matrix", "--config", "m.yaml", "--preflight-only", *hosts, expect=4)
        self.assertEqual(done.stdout.count("Finding: "), 1)
        self.assertEqual(done.stderr, "")

    def test_an_interrupted_case_is_incomplete_and_the_report_is_written(self):
        self.write("{reduce: {flags: -N 0}, gather: }")
        command = [BIN / "rollcall", "matrix", "--config", "m.yaml", "--no-preflight", "--format", "json"]
        with subprocess.Popen(
            command,
            cwd=self.folder,
            env=self.environment({}),
            stdout=subprocess.DEVNULL,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # noqa: PLW1509
        ) as running:
            try:
                while not any("float" in log.read_text() for log in self.folder.glob("reports/*/001-*")):
                    self.assertIsNone(running.poll())
                    time.sleep(0.05)
                self.assert_tool_refuses("is still running", *command[1:], "--resume")
            finally:
                running.send_signal(signal.SIGINT)
        self.assertEqual(running.returncode, 130)
        cases = json.loads(next(self.folder.glob("reports/*.json")).read_text())["matrices"][0]["cases"]
        states = [(case["verdict"], case["is_finished"], bool(case["run_id"])) for case in cases]
        self.assertEqual(states, [("INCOMPLETE", False, True), ("INCOMPLETE", False, False)])

    def test_a_dry_run_and_a_refusal_write_nothing(self):
        flags = ["matrix", "--config", MATRICES / "h100-2node.yaml"]
        done = self.rollcall(*flags, "--dry-run", "--hosts", "a,b", "--launcher", "mpirun")
        heading = r"# \[7/8\] allreduce 16 GiB on 2 hosts with 8 GPUs each\n"
        self.assertRegex(done.stdout, heading + r"(#.*\n)*.*mpirun .*--min-busbw 491\.84")
        on_one_host = self.rollcall(*flags, "--dry-run", expect=4)
        self.assertIn("needs 2 hosts, but the matrix has only 1", on_one_host.stdout)
        self.assert_tool_refuses("'pdf' is not md, json or html", *flags, "--format", "pdf")
        self.assert_tool_refuses("combined with --no-preflight", *flags, "--preflight-only", "--no-preflight")
        self.assert_tool_refuses("absent.yaml", "matrix", "--config", "absent.yaml")
        self.assertEqual(list(self.folder.iterdir()), [])
