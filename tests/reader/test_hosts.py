"""rollcall hosts, as a user's script reads it."""

import json
import unittest
from pathlib import Path

from programs import MPIEXEC, ProgramTest

SAMPLES = Path(__file__).parents[3] / "shared/samples/hosts"


class Hosts(ProgramTest):
    def test_json_names_the_master_and_warnings_stay_out_of_it(self):
        flags = ["--hosts", "n[08-11]:2", "--node-range", "1:", "--exclude", "n09", "--exclude", "n7"]
        done = self.rollcall("hosts", *flags, "--format", "json", MASTER_PORT="")
        found = json.loads(done.stdout)
        self.assertEqual((found["source"], found["master_addr"], found["master_port"]), ("hosts", "n10", 29500))
        self.assertEqual([(host["name"], host["slots"]) for host in found["hosts"]], [("n10", 2), ("n11", 2)])
        self.assertEqual(done.stderr, "warning: --exclude: no host is named n7.\n")

    def test_mpirun_takes_the_hostfile(self):
        done = self.rollcall("hosts", "--hosts", "localhost:3", SSH_USER="j.doe")
        (self.folder / "hosts").write_text(done.stdout)
        self.assertEqual(self.start([MPIEXEC, "-hostfile", "hosts", "echo", "up"], 0, {}).stdout, "up\n" * 3)

    def test_a_name_that_a_shell_or_ssh_would_act_on_is_refused(self):
        for name in ("$(id)", "'a'", "-oProxyCommand=id"):
            self.assert_tool_refuses("is not a valid host name", "hosts", f"--hosts={name}")

    @unittest.skipUnless(SAMPLES.is_dir(), f"{SAMPLES} is not there")
    def test_real_hostfiles(self):
        def read(name):
            done = self.rollcall("hosts", "--hostfile", SAMPLES / name, "--format=json", SSH_USER="", GPUS_PER_NODE="")
            return [(host["user"], host["slots"]) for host in json.loads(done.stdout)["hosts"]]

        self.assertEqual(read("deepspeed-fqdn.hostfile"), [(None, 4)] * 2)
        self.assertEqual([slots for _, slots in read("openmpi-doc-example.hostfile")], [10, 5, None, None, 3])
        self.assertEqual([slots for _, slots in read("mpich-doc-example.machinefile")], [None, 2, 4, 1])
        self.assertEqual([user for user, _ in read("mpich-doc-user.machinefile")], ["foo", "bar", "bar", "foo"])
        self.assertEqual(read("mpich-commented.machinefile"), [(None, 4)])
        self.assertEqual(read("pbs-repeated.nodefile"), [(None, 3)])
        self.assertEqual(read("user-at-ip.hostfile"), [("user", None)])
        self.assert_tool_refuses("no host", "hosts", "--hostfile", SAMPLES / "openmpi-default-comments-only.hostfile")
