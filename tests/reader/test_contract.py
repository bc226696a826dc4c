"""What plain h5py finds in the file that a real run leaves."""

import h5py
import numpy as np
from programs import TABLES, ProgramTest

PROMISED_COLUMNS = {
    "runs": "run_id test backend ranks hosts started verdict",
    "ranks": "run_id rank host device uuid pci",
    "results": "run_id bytes count dtype op root in_place time_us time_min_us time_max_us algbw busbw wrong"
    " timings_offset timings_count",
    "timings": "run_id rank iteration time_us",
    "facts": "run_id host key value",
    "findings": "run_id kind rank host text",
}


class Contract(ProgramTest):
    def test_the_tables_are_flat_extendable_and_have_the_promised_columns(self):
        self.allreduce()
        with h5py.File(self.file) as file:
            self.assertEqual(file.attrs["format_version"], 1)
            self.assertCountEqual(file, TABLES)
            for name, columns in PROMISED_COLUMNS.items():
                table = file[name]
                self.assertEqual(table.maxshape, (None,))
                self.assertLessEqual(set(columns.split()), set(table.dtype.names))
                for column in table.dtype.names:
                    self.assertIn(table.dtype[column].kind, "biufO", column)
            self.assertEqual(file["results"].dtype["in_place"], np.bool_)
        self.assertEqual(list(self.folder.iterdir()), [self.file])

    def test_the_stored_values_are_the_printed_ones(self):
        printed = self.allreduce().stdout
        lines = [line.split() for line in printed.splitlines() if not line.startswith("#")]
        results = self.table("results")
        self.assertEqual([int(line[0]) for line in lines], [8 << n for n in range(8)])
        self.assertEqual(results["in_place"].tolist(), [False, True] * len(lines))
        for index, row in enumerate(results):
            line = lines[index // 2]
            case = [row["bytes"], row["count"], row["dtype"].decode(), row["op"].decode(), row["root"]]
            self.assertEqual(line[:5], [str(value) for value in case])
            figures = line[9:] if row["in_place"] else line[5:9]
            for column, text in zip(("time_us", "algbw", "busbw", "wrong"), figures, strict=True):
                self.assertEqual(f"{row[column]:.{len(text.partition('.')[2])}f}", text)

    def test_the_run_its_ranks_and_its_tags_are_stored(self):
        tag = "é" * 5000
        printed = self.allreduce("--tag", f"k={tag}").stdout
        (run,) = self.table("runs")
        self.assertIn(run["run_id"].decode(), printed)
        described = [run[column] for column in ("test", "backend", "ranks", "hosts", "verdict")]
        self.assertEqual(described, [b"allreduce", b"mpi", 2, 1, b"PASS"])
        self.assertEqual(self.table("ranks")["rank"].tolist(), [0, 1])
        self.assertIn((b"tag.k", tag.encode()), self.table("facts")[["key", "value"]].tolist())

    def test_a_failed_run_is_stored_with_its_findings(self):
        printed = self.allreduce("--min-busbw", "1000000", expect=1).stdout
        self.assertEqual(self.table("runs")["verdict"].tolist(), [b"SLOW"])
        finding = self.table("findings")[0]
        self.assertEqual(finding["kind"], b"SLOW")
        self.assertIn(f"# Finding: {finding['text'].decode()}\n", printed)

    def test_offsets_point_at_each_runs_own_rows(self):
        self.allreduce()
        self.allreduce("-b", "256")
        for run in self.table("runs"):
            for name in TABLES[1:]:
                own = np.flatnonzero(self.table(name)["run_id"] == run["run_id"])
                offset = run[f"{name}_offset"]
                self.assertEqual(own.tolist(), list(range(offset, offset + run[f"{name}_count"])), name)
        timings = self.table("timings")
        for row in self.table("results"):
            own = timings[row["timings_offset"] :][: row["timings_count"]]
            self.assertEqual(own[["run_id", "rank", "iteration"]].tolist(), [(row["run_id"], r, -1) for r in (0, 1)])
            self.assertEqual((own["time_us"].min(), own["time_us"].max()), (row["time_min_us"], row["time_max_us"]))

    def test_a_run_is_appended_while_h5py_holds_the_file(self):
        self.allreduce()
        with h5py.File(self.file) as held:
            self.allreduce()
            self.assertEqual(len(held["runs"][:]), 1)
            self.assertIn("Verdict: PASS", self.shown("last"))
        self.assertEqual(len(self.run_ids()), 2)
