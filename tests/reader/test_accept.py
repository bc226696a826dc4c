"""`rollcall accept`, on made-up runs, with the file checked through h5py."""

import json
import re
import shlex

import h5py
from made_up import made_up_run, write_results
from programs import TABLES, ProgramTest


def timed_run(day, factor, verdict="PASS", **columns):
    run = made_up_run(day, verdict, **columns)
    for row in run["results"]:
        row["time_us"] *= factor
    return run


class Accept(ProgramTest):
    def values(self, file):
        """Every stored value that the made-up runs gave, whatever the order of the rows."""
        with h5py.File(self.folder / file) as stored:
            return {
                (name, row["run_id"], column, row[column])
                for name in TABLES
                if name in stored
                for row in stored[name][:]
                for column in row.dtype.names
                if not column.endswith(("_offset", "_count"))
            }

    def offered(self, *arguments):
        return shlex.split(re.search("`rollcall (.*)`", self.rollcall("compare", *arguments, expect=1).stdout)[1])

    def test_the_printed_command_ends_the_finding_and_changes_no_value(self):
        runs = [timed_run(day, 1 if day < 6 else 1.4, "SLOW" if day == 9 else "PASS") for day in range(1, 11)]
        write_results(self.file, [*runs, timed_run(11, 1, test="reduce")])
        before = self.values("results.h5")
        nightly = ("results.h5", "last", "--test", "allreduce")
        (setup,) = json.loads(self.rollcall("compare", *nightly, "--format", "json", expect=1).stdout)["setups"]
        self.assertEqual((setup["slower_since"], setup["runs_needed"]), ("20260106-120000-00000006", None))

        command = self.offered(*nightly)
        for _ in range(2):
            self.assertIn("starts at run 20260106-120000-00000006, and has 5 runs", self.rollcall(*command).stdout)
            self.rollcall("compare", *nightly)
        self.assertEqual(before - self.values("results.h5"), set())
        self.assertEqual(len(self.run_ids()), 11)
        self.assertEqual(list(self.table("facts")["key"]).count(b"baseline.accepted_from"), 1)

        with self.subTest("the old level can still be asked for, and then there is nothing to accept"):
            sides = ("--base-until", "2026-01-05", "--new-since", "2026-01-06", "--test", "allreduce")
            self.assertNotIn("accept", self.rollcall("compare", *sides, expect=1).stdout)

    def test_runs_of_another_file_are_copied(self):
        write_results(self.folder / "good runs.h5", [timed_run(day, 1) for day in (1, 2, 3)])
        write_results(self.file, [timed_run(day, 1.4) for day in (4, 5)])
        untouched = self.file.read_bytes()

        self.assertIn("Store 3 more runs", self.rollcall(*self.offered("good runs.h5", "results.h5")).stdout)
        self.rollcall("compare", "good runs.h5", "results.h5")
        self.assertEqual(self.file.read_bytes(), untouched)
        self.assertEqual(self.values("results.h5") - self.values("good runs.h5"), set())

    def test_a_run_without_dates_stays_whole(self):
        write_results(self.file, [timed_run(1, 1, started="", finished="")])
        self.rollcall("accept", "last")
        self.assertFalse(self.table("runs")["partial"][0])

    def test_bad_input_changes_nothing(self):
        write_results(self.file, [timed_run(1, 1), timed_run(2, 1, "CORRUPT"), made_up_run(3, measures=False)])
        (self.folder / "notes.txt").write_text("no results")
        untouched = self.file.read_bytes()
        self.assert_tool_refuses("names no run", "accept", "results.h5")
        self.assert_tool_refuses("holds no run zz", "accept", "zz")
        self.assert_tool_refuses("it ended CORRUPT", "accept", "20260102")
        self.assert_tool_refuses("it has no times", "accept", "last")
        self.assert_tool_refuses("there is no file typo.h5", "accept", "20260101", "--baseline", "typo.h5")
        self.assert_tool_refuses("not an HDF5 file", "accept", "20260101", "--baseline", "notes.txt")
        self.assertEqual(self.file.read_bytes(), untouched)
