"""The results files of earlier releases open whole, and take more runs. Never write one of them again."""

import csv
import json
import re
import shutil
from pathlib import Path

import h5py
from programs import TABLES, ProgramTest

OLD_FILES = Path(__file__).parent / "old_files"


def plain(value):
    return value.decode() if isinstance(value, bytes) else value.item()


def rows_in(path):
    with h5py.File(path) as file:
        return {
            name: [{column: plain(row[column]) for column in table.dtype.names} for row in table[:]]
            for name, table in file.items()
        }


def values_of(row):
    """Less the columns that are the store's own, and in no export."""
    return {key: value for key, value in row.items() if not re.fullmatch("run_id|partial|.*_offset|.*_count", key)}


class OldFile:
    def setUp(self):
        super().setUp()
        shutil.copyfile(OLD_FILES / self.name, self.file)
        self.old = rows_in(self.file)
        self.assertEqual([f"{run['test']} {run['verdict']}" for run in self.old["runs"]], self.runs)

    def own(self, table, run):
        return [row for row in self.old.get(table, []) if row["run_id"] == run["run_id"]]

    def assert_holds(self, found, rows):
        for new, old in zip(found, rows, strict=True):
            self.assertEqual({column: new[column] for column in old}, old)

    def assert_exports_every_old_value(self):
        exported = json.loads(self.rollcall("export", "--format", "json").stdout)["runs"]
        for run in self.old["runs"]:
            (found,) = (each for each in exported if each["run"]["run_id"] == run["run_id"])
            self.assert_holds([found["run"]], [values_of(run)])
            for table in ("ranks", "facts", "results", "findings", "communicators", "experiments"):
                self.assert_holds(found[table.replace("results", "rows")], map(values_of, self.own(table, run)))
            times = [time for row in found["rows"] for time in row["rank_times_us"] + row["iteration_times_us"]]
            self.assertCountEqual(times, [row["time_us"] for row in self.own("timings", run)])
            groups = [group["busbw"] for row in found["rows"] for group in row["groups"]]
            self.assertEqual(groups, [row["busbw"] for row in self.own("groups", run)])

    def test_show_prints_each_runs_rows_findings_and_verdict(self):
        listed = self.rollcall("show").stdout
        for run in self.old["runs"]:
            self.assertRegex(listed, rf"{run['run_id']} .*{run['verdict']}")
            shown = self.shown(run["run_id"])
            self.assertIn(f"# Verdict: {run['verdict']}\n", shown)
            for finding in self.own("findings", run):
                self.assertIn(finding["text"], shown)
            sizes = {int(line.split()[0]) for line in shown.splitlines() if line.strip() and line[0] != "#"}
            self.assertEqual(sizes, {row["bytes"] for row in self.own("results", run)})

    def test_every_report_has_every_run(self):
        report = json.loads(self.rollcall("report", "--format", "json").stdout)
        verdicts = {run["run_id"]: run["verdict"] for run in report["runs"] + report["matrices"]}
        self.assertEqual(verdicts, {run["run_id"]: run["verdict"] for run in self.old["runs"]})
        for form in ("md", "html"):
            page = self.rollcall("report", "--format", form).stdout
            for run in self.old["runs"]:
                self.assertIn(run["run_id"], page)

    def test_exports_hold_every_value(self):
        self.assert_exports_every_old_value()
        lines = list(csv.DictReader(self.rollcall("export", "--format", "csv").stdout.splitlines()))
        self.assertEqual({line["run_id"] for line in lines}, {run["run_id"] for run in self.old["runs"]})
        self.assertCountEqual(
            [(line["run_id"], int(line["bytes"]), float(line["busbw"])) for line in lines if line["bytes"]],
            [(row["run_id"], row["bytes"], row["busbw"]) for row in self.old["results"]],
        )

    def test_calls_that_were_not_recorded_read_as_zero(self):
        exported = json.loads(self.rollcall("export", "--format", "json").stdout)["runs"]
        counted = [each for record in exported for each in (record["run"], *record["rows"])]
        self.assertEqual({(each["calls"], each["verified_calls"]) for each in counted}, {(0, 0)})

    def test_compare_sets_the_stored_times_side_by_side(self):
        sides = ("--base-tag", "when=before", "--new-tag", "when=after", "--tolerance", "1000")
        (setup,) = json.loads(self.rollcall("compare", *sides, "--format", "json").stdout)["setups"]
        for key, when in (("base_us", "before"), ("new_us", "after")):
            (tag,) = (fact for fact in self.old["facts"] if (fact["key"], fact["value"]) == ("tag.when", when))
            stored = {(row["bytes"], row["in_place"]): row["time_us"] for row in self.own("results", tag)}
            self.assertEqual(len(setup["cases"]), len(stored))
            for case in setup["cases"]:
                self.assertAlmostEqual(case[key], stored[case["bytes"], case["in_place"]], places=3)

    def test_appending_keeps_every_old_row_and_value(self):
        printed = self.printed_run()
        new = rows_in(self.file)
        self.assertCountEqual(new, TABLES)
        for table, rows in self.old.items():
            self.assert_holds(new[table][: len(rows)], rows)
        self.assertEqual(len(new["runs"]), len(self.runs) + 1)
        self.assertEqual(self.shown("last"), printed)
        self.assert_exports_every_old_value()


class FirstRelease(OldFile, ProgramTest):
    name = "format-1-first.h5"
    runs = ["allreduce PASS"] * 2 + ["allreduce SLOW", "allreduce PASS", "allreduce PASS"]


class AllTables(OldFile, ProgramTest):
    name = "format-1-all-tables.h5"
    runs = [
        "alltoall PASS",
        "matrix PASS",
        "allreduce PASS",
        "allreduce SLOW",
        "allgather PASS",
        "broadcast PASS",
        "commgroups PASS",
        "reducescatter CORRUPT",
        "fabric SLOW",
    ]


class NewerHdf5(OldFile, ProgramTest):
    name = "format-1-hdf5-2.h5"
    runs = ["allreduce PASS"] * 2
