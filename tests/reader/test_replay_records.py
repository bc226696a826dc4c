"""The records of replay_test in the results file, the reports and the exports."""

import csv
import io
import json
import re
import shutil
from pathlib import Path

from made_up import HOSTILE, HOSTILE_SHOWN, write_results
from made_up_replay import made_up_replay
from programs import BIN, MPIEXEC, ProgramTest
from prometheus_client.parser import text_string_to_metric_families

WORKLOAD = """name: small
layout: tp=2
step:
  - {call: allreduce, group: tp, count: 4096, type: float}
  - {call: allgather, group: tp, count: 1024, type: float}
"""


class ReplayRecords(ProgramTest):
    def exported(self, form):
        return self.rollcall("export", "--format", form).stdout

    def report(self, form):
        return self.rollcall("report", "--format", form).stdout

    def step_metrics(self):
        families = text_string_to_metric_families(self.exported("prometheus"))
        samples = next(each for each in families if each.name == "rollcall_replay_step_seconds").samples
        return {sample.labels["workload"]: sample.value for sample in samples}

    def test_a_real_run_joins_a_file_of_the_first_release_and_exports_what_it_stored(self):
        shutil.copyfile(Path(__file__).parent / "old_files/format-1-first.h5", self.file)
        old = self.table("results")
        (self.folder / "job.yaml").write_text(WORKLOAD)
        self.start([MPIEXEC, "-np", "2", BIN / "replay_test", self.folder / "job.yaml", "--backend", "mpi"], 0, {})
        self.assertEqual(self.table("results")[list(old.dtype.names)].tolist(), old.tolist())
        rows = self.table("replay")
        self.assertEqual(self.table("runs")["replay_count"][-1], len(rows))
        self.assertEqual(set(rows["call"]), {b"step", b"allreduce", b"allgather"})
        runs = json.loads(self.exported("json"))["runs"]
        self.assertEqual(runs[0]["replay_rows"], [])
        for row, each in zip(rows, runs[-1]["replay_rows"], strict=True):
            stored = {name: row[name].decode() if isinstance(row[name], bytes) else row[name] for name in each}
            self.assertEqual(stored, each)
        self.assertNotRegex(self.rollcall("report", "--run", "last").stdout, "measured nothing|not verified")

    def test_show_gives_the_step_and_then_the_largest_share_first(self):
        write_results(self.file, [made_up_replay(1, slow=2)])
        shown = self.shown("last")
        self.assertIn("# Workload job (digest 0123abcd), layout tp=2\n", shown)
        self.assertEqual(len(re.findall(r"# Period \d: 0.3 ms", shown)), 3)
        self.assertIn("# Time of one step: 0.3 ms (median of 30 steps;", shown)
        self.assertRegex(shown, r"66.7% +allreduce +tp +2 MiB .*\n.*33.3% .* 200.0 on ranks 4-5 SLOW\n")
        self.assertNotRegex(shown, "out-of-place|Avg bus bandwidth")

    def test_a_large_job_gives_a_short_table_and_a_small_page_that_keep_the_slow_group(self):
        write_results(self.file, [made_up_replay(1, groups=1000, kinds=50, periods=1, slow=700)])
        table = self.shown("last").partition("Time of one step")[2]
        self.assertLess(table.count("\n"), 40)
        self.assertRegex(table, "(?s)on ranks 1400-1401 SLOW.*Not shown: 26 more kinds")
        page = self.report("html")
        self.assertLess(len(page), 1_000_000)
        self.assertRegex(page, r"SLOW: 200 µs</span> <small>ranks 1400-1401")

    def test_the_report_shows_where_the_time_goes(self):
        write_results(self.file, [made_up_replay(1, slow=2)])
        replay = json.loads(self.report("json"))["details"][0]["replay"]
        self.assertEqual((replay["step"]["time_us"], len(replay["periods"])), (300, 3))
        self.assertEqual([round(kind["all"]["share_percent"]) for kind in replay["kinds"]], [67, 33])
        self.assertEqual(replay["kinds"][1]["groups"][0], {"members": "4-5", "time_us": 200, "is_slow": True})
        page = self.report("html")
        self.assertEqual(re.findall(r'<i style="width:([\d.]+)%', page), ["66.7", "33.3"])
        self.assertIn("slower than the others", page)

    def test_a_trend_keeps_to_one_digest(self):
        write_results(self.file, [made_up_replay(1), made_up_replay(2, kinds=3, digest="ffff"), made_up_replay(3)])
        (trend,) = json.loads(self.report("json"))["trends"]
        self.assertEqual([point["check"]["value"] for point in trend["points"]], [300, 300])
        self.assertNotRegex(self.report("md"), "nothing measured|measured nothing|not verified")

    def test_each_export_has_the_times(self):
        write_results(self.file, [made_up_replay(1), made_up_replay(2, kinds=3, text="other")])
        lines = list(csv.DictReader(io.StringIO(self.exported("csv"))))
        self.assertEqual([float(line["replay_time_us"]) for line in lines], list(self.table("replay")["time_us"]))
        self.assertIn("step: median 600 µs", self.exported("junit"))
        self.assertEqual(self.step_metrics(), {"job": 300e-6, "other": 600e-6})

    def test_a_comparison_is_a_page_too(self):
        write_results(self.file, [made_up_replay(1), made_up_replay(2)])
        sides = [f"{self.file}:2026010{day}" for day in (1, 2)]
        page = self.start([BIN / "rollcall", "compare", *sides, "--format", "html"], 0, {}).stdout
        self.assertRegex(page, r"(?s)the whole step.*allreduce in tp \(bfloat16 sum\)")

    def test_any_text_is_escaped_and_any_figure_is_survived(self):
        run = made_up_replay(1, text=HOSTILE, periods=1)
        for nth, figure in enumerate(map(float, ("nan", "inf", "-5", "1e300"))):
            run["replay"][1 + nth]["time_us"] = run["replay"][1 + 5 * (nth % 2)]["share_percent"] = figure
        run["replay"][7]["members"] = HOSTILE
        run["replay"][8]["members"] = "0-2000000000"
        write_results(self.file, [run])
        self.assertNotRegex(self.report("html"), r'<img|[=:]"?-?(nan|inf)')
        self.assertNotRegex(re.sub(r"(?m)\\.|^    .*", "", self.report("md")), r"[<>\[\]&]")
        self.assertEqual(set(self.step_metrics()), {HOSTILE_SHOWN})
        write_results(self.file, [made_up_replay(1, text="a\x1b[2J")])
        self.assertNotIn("\x1b", self.shown("last"))
