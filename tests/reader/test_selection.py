"""The filters that choose among a file's runs, and files that no subcommand can read."""

import h5py
import numpy as np
from programs import ProgramTest

RUNS = {
    "a1": ("allreduce", "2025-12-31T23:59:59Z", {"rack": "r1"}),
    "a2": ("allgather", "2026-01-01T00:00:00Z", {"rack": "r2", "cable": "x=y"}),
    "b3": ("allreduce", "2026-01-31T12:00:30Z", {"rack": "r2"}),
    "b4": ("broadcast", "2026-02-01T00:00:00Z", {}),
    "undated": ("allgather", "", {}),
}


def table_of(columns, rows):
    return np.array(rows, [(name, h5py.string_dtype()) for name in columns])


class Filters(ProgramTest):
    def setUp(self):
        super().setUp()
        tags = [(run, f"tag.{key}", value) for run, (_, _, tags) in RUNS.items() for key, value in tags.items()]
        with h5py.File(self.file, "w") as file:
            file.attrs["format_version"] = 1
            file["runs"] = table_of(["run_id", "test", "started"], [(run, *rest[:2]) for run, rest in RUNS.items()])
            file["facts"] = table_of(["run_id", "key", "value"], [*tags, ("b4", "rack", "r2")])

    def assert_listed(self, expected, *filters):
        lines = self.rollcall("show", *filters).stdout.splitlines()[1:]
        self.assertEqual(" ".join(line.split()[0] for line in lines), expected, filters)

    def test_a_test_is_selected_by_any_of_its_names(self):
        self.assert_listed("a1 b3", "--test", "all_reduce_perf")
        self.assert_listed("a1 b3 b4", "--test", "allreduce_test", "--test", "Broadcast")

    def test_each_key_of_a_tag_must_have_one_of_its_values(self):
        self.assert_listed("a2 b3", "--tag", "rack=r2")
        self.assert_listed("a1 a2 b3", "--tag", "rack=r1", "--tag", "rack=r2")
        self.assert_listed("a2", "--tag", "rack=r2", "--tag", "cable=x=y")

    def test_both_dates_include_all_of_the_time_that_they_name(self):
        self.assert_listed("a2 b3 b4", "--since", "2026")
        self.assert_listed("a1 a2 b3", "--until", "2026-01")
        self.assert_listed("b3", "--since", "2026-01-31", "--until", "2026-01-31 12:00")
        self.assert_listed("a1", "--since", "2025-12-31T23:59:59Z", "--until", "2025-12-31T23:59:59Z")

    def test_a_bad_date_is_refused(self):
        for date in ("", "today", "2026-1-5", "2026-02-29", "2026-01-31T24", "20260131", "2026-01-31T12:00:00+01"):
            self.assert_tool_refuses(f"--since: '{date}' is not a date", "show", "--since", date)

    def test_a_run_must_pass_the_other_filters_too(self):
        self.assertIn("run b3 ", self.rollcall("show", "--run", "last", "--test", "allreduce").stdout)
        self.assertIn("run a1 ", self.rollcall("show", "--run", "last", "--tag", "rack=r1").stdout)
        self.assert_tool_refuses("5 runs, but none", "show", "--run", "a1", "--tag", "rack=r2")
        self.assert_tool_refuses("5 runs, but none", "show", "--run", "last", "--since", "2027")
        self.assert_tool_refuses("--run", "show", "--run", "a1", "--run", "a2")

    def test_filters_that_match_nothing_say_so_but_an_empty_file_is_an_empty_list(self):
        self.assert_tool_refuses("5 runs, but none", "show", "--test", "reduce")
        self.assert_tool_refuses("not KEY=VALUE", "show", "--tag", "rack")
        self.file.write_bytes(b"")
        self.assert_listed("")
        self.assert_listed("", "--test", "reduce")


class Unreadable(ProgramTest):
    def assert_all_refuse(self, cause):
        before = self.file.read_bytes()
        name = self.file.name
        for command in (["show"], ["recover"], ["report"], ["export", "--format", "csv"], ["compare", name]):
            self.assert_tool_refuses(cause, *command, name)
        self.assertEqual(self.file.read_bytes(), before)
        self.assertEqual(list(self.folder.iterdir()), [self.file])

    def test_each_subcommand_names_the_cause_and_leaves_the_file(self):
        with h5py.File(self.file, "w") as file:
            file["weights"] = [1.0]
        self.assert_all_refuse("not one of Rollcall's")
        with h5py.File(self.file, "r+") as file:
            file.attrs["format_version"] = 2
        self.assert_all_refuse("format_version is 2")
        self.file.write_bytes(self.file.read_bytes()[:-1])
        self.assert_all_refuse("it is truncated")

    def test_a_table_that_claims_more_rows_than_the_file_could_hold_is_refused(self):
        with h5py.File(self.file, "w") as file:
            file.attrs["format_version"] = 1
            file.create_dataset("runs", (10**12,), [("run_id", h5py.string_dtype())], chunks=(64,))
        self.assert_tool_refuses("too many rows", "show")
