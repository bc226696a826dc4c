"""Files that users, or other versions, have made or changed."""

import h5py
import numpy as np
from programs import ProgramTest


def with_columns(rows, columns):
    """A copy of `rows` with just `columns`, a list of (name, type). The new ones are left blank."""
    changed = np.zeros(len(rows), columns)
    for name in set(changed.dtype.names) & set(rows.dtype.names):
        changed[name] = rows[name]
    return changed


def columns_of(rows, without=()):
    return [(name, rows.dtype[name]) for name in rows.dtype.names if name not in without]


class Kept(ProgramTest):
    def test_added_columns_attributes_and_objects_survive_an_append(self):
        printed = self.printed_run()
        rows = self.table("results")
        rows = with_columns(rows, [("remark", h5py.string_dtype()), *reversed(columns_of(rows)), ("watts", "f4")])
        rows["remark"], rows["watts"] = "checked", 700
        self.replace_table("results", rows)
        with h5py.File(self.file, "r+") as file:
            file.attrs["site"] = "north"
            file["results"].attrs["units"] = ["us", "GB/s"]
            file["mine/curve"] = [1, 2, 3]

        self.allreduce()
        self.assertEqual(
            self.table("results")[["remark", "watts"]].tolist(),
            [(b"checked", 700)] * len(rows) + [(b"", 0)] * len(rows),
        )
        with h5py.File(self.file) as file:
            self.assertEqual(file.attrs["site"], "north")
            self.assertEqual(list(file["results"].attrs["units"]), ["us", "GB/s"])
            self.assertEqual(list(file["mine/curve"]), [1, 2, 3])
        self.assertEqual(self.shown(self.run_ids()[0]), printed)

    def test_secrets_that_an_earlier_version_stored_are_not_shown(self):
        self.allreduce("--tag", "a=placeholder", "--min-busbw", "1000000", expect=1)
        for table, column in (("runs", "command"), ("facts", "value"), ("findings", "text")):
            rows = self.table(table)
            rows[column] = [text.replace(b"placeholder", b"u?sig=hush") for text in rows[column]]
            if table == "findings":
                rows[column] = b"Repeat with: env NCCL_URL=u?sig=hush t"
            self.replace_table(table, rows)

        self.assertIn("a=u?sig=REDACTED", self.shown("last"))
        for command in ("show last", "export --format json", "export --format junit", "report --format html"):
            self.assertNotIn("hush", self.rollcall(*command.split()).stdout)

    def test_missing_columns_and_tables_are_read_and_then_added(self):
        printed = self.printed_run()
        for name, missing in (("results", ["root"]), ("runs", ["results_offset", "results_count", "command"])):
            rows = self.table(name)
            self.replace_table(name, with_columns(rows, columns_of(rows, without=missing)))
        with h5py.File(self.file, "r+") as file:
            del file["findings"]
        self.assertEqual(self.shown("last"), printed)

        self.allreduce("--min-busbw", "1000000", expect=1)
        self.assertEqual(set(self.table("results")["root"]), {-1})
        self.assertEqual([b"--min-busbw" in command for command in self.table("runs")["command"]], [False, True])
        self.assertEqual(set(self.table("findings")["kind"]), {b"SLOW"})
        self.assertEqual(self.shown(self.run_ids()[0]), printed)

    def test_a_file_from_before_the_table_of_experiments_is_read_and_added_to(self):
        printed = self.printed_run()
        runs = self.table("runs")
        old = columns_of(runs, without=["experiments_offset", "experiments_count"])
        self.replace_table("runs", with_columns(runs, old))
        with h5py.File(self.file, "r+") as file:
            del file["experiments"]
        self.assertEqual(self.shown("last"), printed)

        self.allreduce()
        self.assertEqual((len(self.table("runs")), len(self.table("experiments"))), (2, 0))
        self.assertEqual(self.shown(self.run_ids()[0]), printed)
        with h5py.File(self.file) as file:
            self.assertEqual(file.attrs["format_version"], 1)

    def test_a_run_is_found_after_an_earlier_ones_rows_were_deleted(self):
        self.allreduce("-b", "512")
        printed = self.printed_run()
        self.allreduce()
        first, second, _ = self.run_ids()
        for name in ("runs", "ranks", "results", "timings", "facts"):
            rows = self.table(name)
            self.replace_table(name, rows[rows["run_id"] != first.encode()])
        self.assertEqual(self.shown(second), printed)


class Refused(ProgramTest):
    def assert_refused(self, cause):
        before = self.file.read_bytes()
        done = self.allreduce("--results", self.file.name, expect=2)
        self.assertEqual(done.stderr.count(cause), 1, done.stderr)
        self.assertNotIn("HDF5-DIAG", done.stderr)
        self.assert_tool_refuses(cause, "show", "--run", "last")
        self.assertEqual(self.file.read_bytes(), before)
        self.assertEqual(list(self.folder.iterdir()), [self.file])

    def test_a_foreign_hdf5_file(self):
        with h5py.File(self.file, "w") as file:
            file["weights"] = [1.0]
        self.assert_refused("not one of Rollcall's")

    def test_a_foreign_file_that_uses_our_names(self):
        with h5py.File(self.file, "w") as file:
            file.attrs["format_version"] = 1
            file.create_group("runs")
        self.assert_refused("not a table of Rollcall's")

    def test_a_newer_format(self):
        with h5py.File(self.file, "w") as file:
            file.attrs["format_version"] = 2
        self.assert_refused("format_version is 2")

    def test_a_column_that_would_cut_strings_short(self):
        self.allreduce()
        rows = self.table("results")
        self.replace_table("results", with_columns(rows, [*columns_of(rows, without=["op"]), ("op", "S3")]))
        self.assert_refused("column op in /results")

    def test_a_file_whose_tables_an_append_would_leave_unreadable(self):
        creation = h5py.h5p.create(h5py.h5p.FILE_CREATE)
        creation.set_sizes(8, 4)
        with h5py.File(h5py.h5f.create(bytes(self.file), fcpl=creation)) as file:
            file.attrs["format_version"] = 1
            file["runs"] = np.array([("old",)], [("run_id", h5py.string_dtype())])
        before = self.file.read_bytes()
        self.assertIn("lengths of 4 bytes", self.allreduce("--results", self.file.name, expect=2).stderr)
        self.assertEqual(self.file.read_bytes(), before)
        self.assertIn("old", self.rollcall("show").stdout)

    def test_a_file_that_h5py_is_writing(self):
        self.allreduce()
        with h5py.File(self.file, "r+"):
            self.assert_refused("open for writing")

    def test_a_run_is_kept_for_later_while_h5py_writes_the_default_file(self):
        self.allreduce()
        with h5py.File(self.file, "r+"):
            self.assertIn("open for writing", self.allreduce(expect=3).stdout)
        self.rollcall("recover")
        self.assertEqual(list(self.table("runs")["results_count"]), [16, 16])
