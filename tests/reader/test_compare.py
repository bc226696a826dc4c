"""`rollcall compare`, on copies of one real run whose times and facts are set through h5py."""

import json
import re
import shutil

import h5py
import numpy
from programs import ProgramTest


class Compare(ProgramTest):
    def make_runs(self, file, runs):
        """Each run is its id, its day of January, its facts, and a factor on the time of the largest size."""
        shutil.copy(self.folder / "real.h5", self.folder / file)
        with h5py.File(self.folder / file, "r+") as stored:
            real = {name: stored[name][:] for name in ("runs", "ranks", "results", "facts")}
            made = {name: [] for name in real}
            for run_id, day, facts, factor in runs:
                own = {name: rows.copy() for name, rows in real.items()}
                extra = numpy.array([(run_id, "", *fact) for fact in facts.items()], dtype=own["facts"].dtype)
                own["facts"] = numpy.concatenate([own["facts"], extra], dtype=extra.dtype)
                own["runs"]["started"] = f"2026-01-{day:02}T12:00:00Z"
                own["results"]["time_us"] = numpy.random.default_rng(day).normal(100, 1, len(own["results"]))
                own["results"]["time_us"][own["results"]["bytes"] == 1024] *= factor
                for name in ("ranks", "results", "facts"):
                    own["runs"][f"{name}_offset"] = sum(len(rows) for rows in made[name])
                    own["runs"][f"{name}_count"] = len(own[name])
                for name, rows in own.items():
                    rows["run_id"] = run_id
                    made[name].append(rows)
            for name, parts in made.items():
                del stored[name]
                stored[name] = numpy.concatenate(parts, dtype=real[name].dtype)

    def test_files_runs_and_filters(self):
        self.allreduce("--results", "real.h5")
        old = [(f"old{day}", day, {"transport.gdr": "on", "tag.driver": "old"}, 1) for day in (1, 2, 3)]
        new = [(f"new{day}", day, {"transport.gdr": "off", "tag.driver": "<\x1b[2J>"}, 1.5) for day in (4, 5)]
        self.make_runs("before.h5", old)
        self.make_runs("after:1.h5", new)
        self.make_runs("results.h5", old + new)

        with self.subTest("the regression is shown with its cause"):
            text = self.rollcall("compare", "before.h5", "after:1.h5", expect=1).stdout
            self.assertRegex(text, r"transport +GPUDirect RDMA +on -> off")
            self.assertRegex(text, r"1 KiB +out +[\d.]+ +1[45]\d\.\d +\+[45]\d\.\d% +\d\.\d% +\+\d+\.\d% +SLOWER")
            self.assertEqual(text.count("SLOWER"), 2)
            self.assertRegex(text, r"# Verdict: SLOW\n# Finding: .* at 1 KiB\. .*GPUDirect RDMA was on and is off\. If")
            self.assertNotIn("\x1b", text)

        with self.subTest("the page has the same verdict, marks the slower sizes, and keeps the users' text as text"):
            self.assertEqual(self.rollcall("compare", "before.h5", "after:1.h5", "-o", "c.html", expect=1).stdout, "")
            page = (self.folder / "c.html").read_text()
            self.assertIn("<title>SLOW: Slower than the baseline in 2 cases", page)
            self.assertRegex(page, r"<td>GPUDirect RDMA</td><td>transport</td><td>on</td><td>off</td>")
            self.assertEqual(page.count("<figure>"), 2)
            self.assertEqual(len(re.findall(r'href="#alarm"[^>]* data-at="1 KiB" data-value="\+[45]\d', page)), 2)
            self.assertIn("&lt;", page)
            self.assertNotIn("\x1b", page)
            page = self.rollcall("compare", "results.h5:old1", "old2", "--format", "html").stdout
            self.assertIn("<title>PASS: Nothing is slower", page)
            self.assert_tool_refuses("HDF5", "compare", "before.h5", "after:1.h5", "--format=html", "-o", "before.h5")

        for arguments, base_runs, new_runs, code in [
            (["before.h5", "results.h5"], "old1 old2 old3", "new4 new5", 1),
            (["--base-tag", "driver=old", "--new-since", "2026-01-05"], "old1 old2 old3", "new5", 1),
            (
                ["results.h5", "--base-until", "2026-01-02", "--until", "2026-01-02", "--new-run", "old2"],
                "old1",
                "old2",
                0,
            ),
            (["before.h5", "before.h5:last", "--test", "all_reduce_perf"], "old1 old2", "old3", 0),
            (["old1", "last", "--tolerance", "10"], "old1", "new5", 1),
            (["before.h5:old1", "after:1.h5:new4", "--tolerance", "60%"], "old1", "new4", 0),
        ]:
            with self.subTest(arguments):
                document = json.loads(self.rollcall("compare", *arguments, "--format", "json", expect=code).stdout)
                (setup,) = document["setups"]
                self.assertEqual(document["verdict"], "SLOW" if code else "PASS")
                self.assertEqual((setup["base_runs"], setup["new_runs"]), (base_runs.split(), new_runs.split()))
                slower = {case["bytes"] for case in setup["cases"] if case["outcome"] == "slower"}
                self.assertEqual(slower, {1024} if code else set())

        with self.subTest("a real repeat differs in nothing but its sizes"):
            self.allreduce("--results", "short.h5", "-b", "16")
            done = self.rollcall("compare", "real.h5", "short.h5", "--tolerance", "1e9", expect=3)
            self.assertIn("No recorded version, setting or transport changed.", done.stdout)
            self.assertRegex(done.stdout, r" 8 B +in .* MISSING\n")

        with self.subTest("bad input"):
            (self.folder / "notes.txt").write_text("no results")
            self.assert_tool_refuses("the same runs", "compare", "before.h5", "./before.h5")
            self.assert_tool_refuses("the same runs", "compare", "new5", "last")
            self.assert_tool_refuses("gone.h5: there is no such file", "compare", "gone.h5", "before.h5")
            self.assert_tool_refuses("not an HDF5 file", "compare", "before.h5", "notes.txt")
            self.assert_tool_refuses("holds no run zz", "compare", "before.h5:zz", "last")
            self.assert_tool_refuses("names no run", "compare", "before.h5:", "last")
            self.assert_tool_refuses("none matches the filters", "compare", "--new-tag", "driver=none")
            self.assert_tool_refuses("--tolerance: 'ten'", "compare", "old1", "last", "--tolerance", "ten")
            self.assert_tool_refuses("--format: 'xml'", "compare", "old1", "last", "--format", "xml")
            self.file.unlink()
            self.assert_tool_refuses("give FILE:last", "compare", "before.h5", "last")
