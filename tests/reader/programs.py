"""Runs the built programs in a scratch folder. ROLLCALL_BIN names their folder and MPIEXEC the launcher."""

import os
import re
import subprocess
import tempfile
import unittest
from pathlib import Path

import h5py

BIN = Path(os.environ.get("ROLLCALL_BIN", Path(__file__).parents[2] / "build/bin")).resolve()
MPIEXEC = os.environ.get("MPIEXEC", "mpirun")

# As any user, on one core, and over shared memory and loopback alone.
OPEN_MPI = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,vader",
    "OMPI_MCA_oob_tcp_if_include": "lo",
}

TABLES = (
    *("runs", "ranks", "results", "timings", "facts", "findings", "groups", "communicators", "experiments"),
    *("parts", "gpu_events", "burn", "telemetry", "hosts", "replay", "tuning"),
)


class ProgramTest(unittest.TestCase):
    def setUp(self):
        scratch = tempfile.TemporaryDirectory(prefix="rollcall-test-")
        self.addCleanup(scratch.cleanup)
        self.folder = Path(scratch.name)
        self.file = self.folder / "results.h5"
        # One mpirun that ends can remove the shared top directory from under one that is starting.
        session = tempfile.TemporaryDirectory(prefix="rollcall-mpi-")
        self.addCleanup(session.cleanup)
        self.mpi_settings = {**OPEN_MPI, "TMPDIR": session.name}

    def environment(self, variables):
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("ROLLCALL_")}
        return {**inherited, **self.mpi_settings, **variables}

    def start(self, command, expect, variables):
        done = subprocess.run(
            command,
            cwd=self.folder,
            env=self.environment(variables),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=120,
            check=False,
        )
        if expect is not None:
            self.assertEqual(done.returncode, expect, done.stdout + done.stderr)
        return done

    def allreduce(self, *arguments, expect=0):
        program = [MPIEXEC, "-np", "2", BIN / "allreduce_test", "--backend", "mpi", "-e", "1K"]
        return self.start([*program, *arguments], expect, {})

    def printed_run(self, *arguments, expect=0):
        """The output of a run, less the line on where it was stored, which is no part of its record."""
        return re.sub(r"(?m)^# Stored in .*\n", "", self.allreduce(*arguments, expect=expect).stdout)

    def rollcall(self, *arguments, expect=0, **variables):
        return self.start([BIN / "rollcall", *arguments], expect, variables)

    def assert_tool_refuses(self, cause, *arguments):
        done = self.rollcall(*arguments, expect=2)
        self.assertEqual(done.stdout, "")
        self.assertRegex(done.stderr, r"\Aerror: [^\n]*\n\Z")
        self.assertIn(cause, done.stderr)

    def table(self, name):
        with h5py.File(self.file) as file:
            return file[name][:]

    def replace_table(self, name, rows):
        """As a user would, which leaves a dataset that cannot grow."""
        with h5py.File(self.file, "r+") as file:
            del file[name]
            file[name] = rows

    def run_ids(self):
        return [run_id.decode() for run_id in self.table("runs")["run_id"]]

    def shown(self, run):
        return self.rollcall("show", "--run", run).stdout
