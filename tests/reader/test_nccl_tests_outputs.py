"""The JSON file, per-iteration times and groups, as Python's own readers find them."""

import json
import os
import signal
import subprocess
import time

import numpy as np
from programs import BIN, MPIEXEC, ProgramTest


class Json(ProgramTest):
    def document(self, name="out.json"):
        return json.loads((self.folder / name).read_text())

    def test_it_has_the_layout_and_the_printed_values(self):
        printed = self.allreduce("-b", "512", "-J", "out.json").stdout
        document = self.document()
        self.assertEqual(
            " ".join(document),
            "version start_time args env nccl_version config results out_of_bounds average_bus_bandwidth"
            " calls verified_calls errors end_time",
        )
        self.assertEqual(
            " ".join(document["config"]),
            "nthreads ngpus minimum_bytes maximum_bytes step_factor warmup_iters iterations aggregated_iterations"
            " validation graph blocking_collectives per_iter_timing per_iter_skip parallel_init devices",
        )
        self.assertEqual([device["rank"] for device in document["config"]["devices"]], [0, 1])
        self.assertEqual(document["args"][-2:], ["-J", "out.json"])
        self.assertEqual(document["out_of_bounds"], {"count": 0, "okay": "true"})
        self.assertEqual(document["average_bus_bandwidth"]["okay"], "unchecked")
        self.assertEqual(document["errors"], [""])
        lines = [line.split() for line in printed.splitlines() if not line.startswith("#")]
        for line, result in zip(lines, document["results"], strict=True):
            self.assertEqual((result["size"], result["root"]), (int(line[0]), "    -1"))
            self.assertEqual(" ".join(result["in_place"]), "time alg_bw bus_bw nwrong algo proto channels")
            self.assertAlmostEqual(result["in_place"]["time"], float(line[9]), delta=0.5)

    def test_it_holds_only_the_variables_that_may_be_shared(self):
        variables = {"NCCL_DEBUG": "WARN", "NCCL_TOKEN": "hidden", "AWS_SECRET": "hidden", "PET": "hidden"}
        self.start([BIN / "allreduce_test", "--backend", "mpi", "-e", "8", "-J", "out.json"], 0, variables)
        self.assertIn("NCCL_DEBUG=WARN", self.document()["env"])
        self.assertNotIn("hidden", (self.folder / "out.json").read_text())

    def test_no_earlier_file_is_lost(self):
        (self.folder / "out.json").write_text("mine")
        (self.folder / "out.json.0").symlink_to("absent")
        printed = self.allreduce("-J", "out.json", "-c", "0", "--min-busbw", "1e9", "--results", "none", expect=1)
        self.assertIn("# Writing JSON output to out.json.1\n", printed.stdout)
        self.assertEqual((self.folder / "out.json").read_text(), "mine")
        self.assertCountEqual(os.listdir(self.folder), ["out.json", "out.json.0", "out.json.1"])
        document = self.document("out.json.1")
        self.assertEqual(document["average_bus_bandwidth"]["okay"], "false")
        self.assertIn("under the limit", document["errors"][0])
        self.assertIsNone(document["results"][0]["in_place"]["nwrong"])

    def test_a_killed_run_leaves_a_whole_document_that_is_not_okay(self):
        command = [BIN / "allreduce_test", "--backend", "mpi", "-N", "0", "--results", "none", "-J", "out.json"]
        settings = {**os.environ, **self.mpi_settings}
        with subprocess.Popen(command, cwd=self.folder, env=settings, stdout=subprocess.DEVNULL) as process:
            file = self.folder / "out.json"
            while process.poll() is None and not (file.exists() and '"size"' in file.read_text()):
                time.sleep(0.05)
            process.send_signal(signal.SIGKILL)
        document = self.document()
        self.assertEqual(document["results"][0]["size"], 8)
        self.assertEqual(document["out_of_bounds"]["okay"], "false")
        self.assertNotIn("end_time", document)

    def test_per_iteration_times_agree_between_the_table_the_json_and_the_results_file(self):
        printed = self.printed_run("-b", "1K", "-n", "120", "-I", "1", "-K", "7", "-S", "1", "-M", "1", "-m", "2")
        self.assertEqual(self.shown("last"), printed)
        self.allreduce("-b", "1K", "-n", "120", "-I", "1", "-K", "7", "-J", "out.json")
        row = self.table("results")[-1]
        timings = self.table("timings")[row["timings_offset"] :][: row["timings_count"]]
        times = timings[timings["iteration"] >= 0]["time_us"].reshape(2, 120)
        np.testing.assert_allclose(times.mean(axis=1), timings[timings["iteration"] < 0]["time_us"])

        figures = self.document()["results"][0]["in_place_per_iter"]
        self.assertEqual(figures["per_process_max_times_us"], times.tolist())
        self.assertEqual(figures["times_us"], times.max(axis=0).tolist())
        kept = times.max(axis=0)[7:]
        wanted = [kept.min(), kept.max(), kept.mean(), np.median(kept), np.sort(kept)[111], kept.std()]
        stated = [figures[f"{key}_us"] for key in ("min", "max", "avg", "p50", "p99", "stdev")]
        np.testing.assert_allclose(stated, wanted)


class Groups(ProgramTest):
    def test_each_groups_figures_are_stored(self):
        program = [MPIEXEC, "-np", "5", BIN / "allgather_test", "--backend", "mpi", "--size", "1K", "-N", "2"]
        self.start(program, 0, {"NCCL_TESTS_SPLIT": "MOD 2"})
        self.assertEqual(self.table("ranks")["group"].tolist(), [0, 1, 0, 1, 0])
        self.assertEqual(self.table("results")["cycle"].tolist(), [0, 0, 1, 1])
        groups = self.table("groups")
        self.assertEqual(
            groups[["result", "group", "ranks", "bytes", "wrong"]].tolist(),
            [(result, *group) for result in range(4) for group in ((0, 3, 1008, 0), (1, 2, 1024, 0))],
        )
        times = self.table("timings")["time_us"].reshape(4, 5)
        np.testing.assert_allclose(groups["time_us"][1::2], times[:, 1::2].mean(axis=1))
        np.testing.assert_allclose(groups["busbw"][1::2], 1024 / groups["time_us"][1::2] / 1e3 / 2)
