"""The records of burn_test in the results file, the reports and the exports."""

import csv
import io
import json
import re
import shutil
from pathlib import Path
from xml.etree import ElementTree

import h5py
from made_up import HOSTILE, HOSTILE_SHOWN, made_up_run, write_results
from made_up_burn import WORKS, made_up_burn
from programs import BIN, MPIEXEC, ProgramTest
from prometheus_client.parser import text_string_to_metric_families


class BurnRecords(ProgramTest):
    def exported(self, form):
        return self.rollcall("export", "--format", form).stdout

    def report(self, form):
        return self.rollcall("report", "--format", form).stdout

    def metrics(self):
        """The values of each metric of burn_test, by host, GPU, phase and work."""
        found = {}
        for family in text_string_to_metric_families(self.exported("prometheus")):
            keys = [tuple(filter(None, map(s.labels.get, ("host", "gpu", "phase", "work")))) for s in family.samples]
            if family.name.startswith("rollcall_burn_"):
                self.assertEqual(len(keys), len(set(keys)), family.name)
                found[family.name[14:]] = dict(zip(keys, (sample.value for sample in family.samples), strict=True))
        return found

    def test_a_real_run_joins_a_file_of_the_first_release_and_exports_what_it_stored(self):
        shutil.copyfile(Path(__file__).parent / "old_files/format-1-first.h5", self.file)
        old = self.table("results")
        self.start(
            [MPIEXEC, "-np", "2", BIN / "burn_test", "--backend", "mpi", "--duration", "1", "--max-memory", "64M"],
            0,
            {},
        )
        self.assertEqual(self.table("results")[list(old.dtype.names)].tolist(), old.tolist())
        rows = self.table("burn")
        self.assertEqual((self.table("runs")["burn_count"][-1], set(rows["rank"])), (len(rows), {0, 1}))
        exported = json.loads(self.exported("json"))["runs"][-1]["burn_rows"]
        for row, each in zip(rows, exported, strict=True):
            stored = {name: row[name].decode() if isinstance(row[name], bytes) else row[name] for name in each}
            self.assertEqual(stored, each)
        self.assertNotRegex(self.rollcall("report", "--run", "last").stdout, "measured nothing|not verified|unknown")
        self.assertLessEqual({"patterns", "allreduce"}, {key[-1] for key in self.metrics()["bytes_per_second"]})

    def test_only_the_commands_that_need_telemetry_read_it(self):
        write_results(self.file, [made_up_burn(1)])
        self.assertEqual(len(json.loads(self.exported("json"))["runs"][0]["telemetry"]), 8 * 61)
        rows = self.table("telemetry")
        with h5py.File(self.file, "r+") as file:
            del file["telemetry"]
            place = file.create_dataset("telemetry", data=rows, chunks=rows.shape, fletcher32=True).id.get_chunk_info(0)
        with self.file.open("r+b") as file:
            file.seek(place.byte_offset + 100)
            file.write(b"damage")
        self.assert_tool_refuses("damaged", "export", "--format", "json")
        for form in ("csv", "junit", "prometheus"):
            self.assertIn("bf16", self.exported(form))
        self.assertIn("Verdict: PASS", self.shown("last"))

    def test_the_report_gives_each_gpus_slowest_period_and_what_was_new(self):
        write_results(self.file, [made_up_burn(1, hot=3, corrupt=5, mute=6)])
        burn = json.loads(self.report("json"))["details"][0]["burn"]
        bf16, fp16, *_, overlapped = burn["works"]
        self.assertEqual([bf16[key] for key in ("lowest", "highest", "ranks")], [544, 640, 8])
        self.assertAlmostEqual(bf16["median"], 636.8)
        self.assertEqual((fp16["wrong"], fp16["operations"]), (6, 16000))
        self.assertEqual((bf16["slowdown_percent"], overlapped["slowdown_percent"]), (None, 10))
        gpus = burn["gpus"]
        self.assertEqual([gpu["finding"] for gpu in gpus], [None, None, None, "SLOW", None, "CORRUPT", None, None])
        self.assertEqual((gpus[3]["name"], gpus[3]["peak_temperature_c"]), ("GPU 3 on node01", 88))
        self.assertAlmostEqual(gpus[3]["least_share"], 0.85 / 0.995)
        counts = [gpus[5][key] for key in ("uncorrected_errors", "corrected_errors", "nvlink_errors")]
        self.assertEqual(counts, [2, 0, None])
        events = {event["text"]: event["time_s"] for event in gpus[5]["events"]}
        self.assertEqual(events, {"Xid 48 (an ECC error)": 40, "2 new uncorrected ECC errors": 40})

        markdown = self.report("md")
        self.assertRegex(markdown, r"\| overlap \| allreduce \| 32 MiB \| 300 GB/s \|.* 25.0% \|")
        listed = re.findall(r"(?m)^\| GPU (\d) on node01.* \|$", markdown)
        self.assertEqual("".join(listed), "53012467" * 2 + "55")
        self.assertIn("| GPU 6 on node01 |" + " unknown |" * 6, markdown)
        self.assertIn("| power cap | uncorrected ECC: 2 (NVLink errors: unknown) |", markdown)
        self.assertNotIn("## Telemetry", markdown)

    def test_a_passing_run_is_shown_as_measured_and_verified_and_has_a_trend(self):
        write_results(self.file, [made_up_burn(1, hot=2), made_up_burn(2)])
        self.assertNotRegex(self.report("md"), "nothing measured|measured nothing|not verified|No limit")
        trends = json.loads(self.report("json"))["trends"]
        self.assertEqual([(each["burn"]["phase"], each["burn"]["work"]) for each in trends], [w[:2] for w in WORKS])
        self.assertEqual([round(point["check"]["value"], 1) for point in trends[0]["points"]], [544, 633.6])

    def test_a_large_job_gives_a_small_page_that_starts_with_the_blamed_gpu(self):
        write_results(self.file, [made_up_burn(1, gpus=256, hot=250, samples=100)])
        page = self.report("html")
        self.assertLess(len(page), 1_000_000)
        self.assertIn("This table shows 16 of 256 GPUs", page)
        self.assertIn("16 of these GPUs have charts", page)
        titles = re.findall("<h3>(.*?)</h3>", page.partition('id="telemetry"')[2])
        self.assertEqual(titles[:2], ["GPU 2 on node32", "All 256 GPUs"])

    def test_phases_are_marked_only_where_the_readings_are_close_enough(self):
        for samples, is_marked in ((60, True), (10, False)):
            write_results(self.file, [made_up_burn(1, samples=samples)])
            page = self.report("html")
            self.assertEqual(
                ('<rect class="band"' in page, "phases are not marked" in page), (is_marked, not is_marked)
            )

    def test_csv_and_junit_have_the_rates(self):
        write_results(
            self.file, [made_up_burn(1, corrupt=5), made_up_run(2, measures=False) | {"ranks": [], "findings": []}]
        )
        *lines, other = csv.DictReader(io.StringIO(self.exported("csv")))
        self.assertEqual([float(line["burn_rate"]) for line in lines], list(self.table("burn")["rate"]))
        wrong = {(line["burn_uuid"], line["burn_work"], line["busbw"]) for line in lines if line["burn_wrong"] != "0"}
        self.assertEqual(wrong, {("GPU-00000005", "fp16", "")})
        self.assertEqual((other["test"], other["burn_rate"]), ("allreduce", ""))
        figures = ElementTree.fromstring(self.exported("junit")).find(".//system-out").text.splitlines()
        self.assertEqual(len(figures), len(WORKS))
        self.assertRegex(figures[1], "^compute, fp16 products .* 616.9 TFLOP/s.* 6 wrong of 16000$")

    def test_prometheus_has_each_gpu_of_its_hosts_latest_run(self):
        later = made_up_burn(2, gpus=16, mute=1, last_host="node03")
        write_results(self.file, [made_up_burn(1, gpus=16, hot=3, corrupt=13), later])
        metrics = self.metrics()
        self.assertEqual(len(metrics["blamed"]), 24)
        self.assertEqual([key for key, value in metrics["blamed"].items() if value], [("node02", "5")])
        wrong = {key: value for key, value in metrics["wrong_operations"].items() if value}
        self.assertEqual(wrong, {("node02", "5", "compute", "fp16"): 6})
        self.assertEqual(metrics["flops"]["node01", "3", "compute", "bf16"], 640e12)
        self.assertEqual(metrics["bytes_per_second"]["node01", "0", "memory", "patterns"], 2900e9)
        self.assertEqual(metrics["slowdown_ratio"]["node01", "0", "overlap", "allreduce"], 0.25)
        readings = [metrics[name] for name in ("peak_temperature_celsius", "power_watts", "clock_hertz")]
        self.assertEqual([each["node01", "0"] for each in readings], [70, 690, 1620e6])
        self.assertFalse(any(("node01", "1") in each for each in readings))

    def test_any_text_is_escaped_and_any_figure_is_survived(self):
        run = made_up_burn(1, corrupt=5, last_host=HOSTILE)
        for row in run["burn"][:8] + run["telemetry"][:30]:
            row["phase"] = HOSTILE
        for nth, figure in enumerate(map(float, ("nan", "inf", "-5", "1e300"))):
            run["burn"][nth]["rate"] = run["telemetry"][nth]["time_s"] = figure
        run["burn"][20]["rank"] = run["telemetry"][20]["rank"] = 99
        run["gpu_events"][0]["meaning"] = HOSTILE
        write_results(self.file, [run])
        self.assertNotRegex(self.report("html"), r'<img|="-?(nan|inf)')
        self.assertNotRegex(re.sub(r"(?m)\\.|^    .*", "", self.report("md")), r"[<>\[\]&]")
        self.assertEqual({key[0] for key in self.metrics()["flops"]}, {HOSTILE_SHOWN})
