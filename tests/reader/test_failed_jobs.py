"""`rollcall logs` on the files of a training job."""

import gzip
import json
import os
import pickle
import subprocess
import unittest
from pathlib import Path

from failed_job import dump_of, nccl_lines, timeout_lines, write_healthy_job, write_hung_job, write_job
from programs import BIN, ProgramTest

SAMPLES = Path(__file__).parents[3] / "shared/samples/torch"
FELL_OFF = "kernel: NVRM: Xid (PCI:0000:2b:00): 79, pid='<unknown>', name=<unknown>, GPU has fallen off the bus.\n"


def traceback(rank, exception):
    lines = ["Traceback (most recent call last):", '  File "train.py", line 3, in <module>', exception]
    return "".join(f"[rank{rank}]: {line}\n" for line in lines)


def crash(rank, host):
    return (
        f"Root Cause (first observed failure):\n[0]:\n  time      : 2026-03-05_11:50:00\n  host      : {host}\n"
        f"  rank      : {rank} (local_rank: 0)\n  exitcode  : -11 (pid: 7)\n==========\n"
    )


class FailedJobTest(ProgramTest):
    def setUp(self):
        super().setUp()
        self.job = self.folder / "job"

    def text(self, *paths):
        return self.rollcall("logs", *(paths or ["job"])).stdout

    def report(self, *paths):
        return json.loads(self.rollcall("logs", *(paths or ["job"]), "--format", "json").stdout)

    def culprits(self, *paths):
        return [(each["rank"], each["host"], each["reason"]) for each in self.report(*paths)["culprits"]]

    def write(self, name, text):
        self.job.mkdir(exist_ok=True)
        (self.job / name).write_text(text)

    def hosts_when_pasted(self, command):
        """`rollcall hosts` reads --hosts as `rollcall check` does, and contacts nobody."""
        self.assertTrue(command.startswith("rollcall check --hosts "), command)
        script = command.replace("rollcall check", "rollcall hosts", 1) + " --format json"
        done = self.start(["sh", "-c", script], 0, {"PATH": f"{BIN}:{os.environ['PATH']}"})
        return [host["name"] for host in json.loads(done.stdout)["hosts"]]

    def test_the_first_lines_give_rank_host_call_cause_and_command(self):
        write_hung_job(self.job)
        first = self.text().split("\n\n")[0].splitlines()
        self.assertRegex(first[0], r"^Culprit: rank 2 on node02 never made all_reduce #5 .*tp")
        self.assertRegex(first[1], r"^Waiting: .*Rank 1 waits for other waiting ranks")
        self.assertRegex(first[2], r"^Likely cause: \w")
        self.assertEqual(first[-1], "  rollcall check --hosts node02")
        self.assertEqual(self.culprits(), [(2, "node02", "call_not_made")])
        self.assertNotIn("no error", self.text())

    def test_a_healthy_job_has_no_culprit_and_no_command(self):
        write_healthy_job(self.job)
        self.write("node02.dmesg", "[ 12.500000] " + FELL_OFF)
        self.write("caught.log", "Traceback (most recent call last):\n  File x\nValueError: retrying\n")
        report = self.report()
        self.assertEqual((report["culprits"], report["outcome"], report["check_command"]), ([], "no_hang", None))
        self.assertNotIn("rollcall check", self.text())
        self.assertEqual(self.report("job/train.log")["culprits"], [])

    def test_files_are_recognised_by_content_in_any_order(self):
        write_hung_job(self.job)
        before = self.text()
        (self.job / "rank_0").write_text(json.dumps(dump_of(0, 9, 1), indent=1))
        (self.job / "rank_2").write_bytes(gzip.compress((self.job / "rank_2").read_bytes()))
        log = self.job / "train.log"
        log.write_bytes(log.read_text().replace("\n", "\r\n").encode("utf-16"))
        log.rename(self.job / "rank_7.json")
        self.assertEqual(self.text(), before)
        self.assertEqual(self.text(*sorted(self.job.iterdir(), reverse=True)), before)

    def test_the_standard_input_is_read_beside_files(self):
        write_hung_job(self.job)
        before = self.text()
        command = [BIN / "rollcall", "logs", "-", *self.job.glob("rank_*")]
        piped = subprocess.run(command, input=(self.job / "train.log").read_bytes(), capture_output=True, check=True)
        self.assertEqual(piped.stdout.decode(), before)

    def test_a_damaged_dump_is_named_and_its_rank_did_not_leave_none(self):
        write_hung_job(self.job)
        whole = (self.job / "rank_3").read_bytes()
        for damaged in (whole[:200], b"", gzip.compress(whole)[:100], pickle.dumps(Path("x"), protocol=2)):
            with self.subTest(damaged[:20]):
                (self.job / "rank_3").write_bytes(damaged)
                self.assertRegex(self.rollcall("logs", "job").stderr, r"\Awarning: .*job/rank_3")
                self.assertEqual([each["file"] for each in self.report()["unreadable_files"]], ["job/rank_3"])
                self.assertEqual(self.culprits(), [(2, "node02", "call_not_made")])

    def test_a_rank_that_left_no_dump_is_named(self):
        write_hung_job(self.job)
        (self.job / "rank_2").unlink()
        self.assertEqual(self.culprits(), [(2, "node02", "no_dump")])
        (self.job / "rank_2").write_bytes(b"")
        self.assertNotIn("no_dump", [reason for _, _, reason in self.culprits()])

    def test_a_rank_that_timed_out_elsewhere_is_not_blamed_for_its_silence(self):
        write_hung_job(self.job)
        self.assertEqual(self.culprits("job/train.log"), [(2, "node02", "no_report")])
        (self.job / "rank_2").unlink()
        self.write("more.log", traceback(2, "torch.distributed.DistStoreError: wait timeout after 600000ms"))
        self.assertEqual(self.culprits(), [])

    def test_a_ranks_own_error_comes_before_what_followed_from_it(self):
        closed = "node01:700:710 [0] misc/socket.cc:50 NCCL WARN Connection closed by remote peer node02<4000>\n"
        self.write(
            "a.log", "".join(map(nccl_lines, range(4))) + closed + timeout_lines(0, "3", 5) + timeout_lines(3, "2", 5)
        )
        self.write("b.log", traceback(1, "torch.distributed.DistNetworkError: failed to recv, got 0 bytes"))
        self.write("c.log", traceback(2, "torch.OutOfMemoryError: CUDA out of memory."))
        self.assertEqual(self.culprits(), [(2, "node02", "own_error")])
        text = self.text()
        for later in ("timed out", "DistNetworkError", "Connection closed"):
            self.assertLess(text.index("out of memory"), text.index(later))

    def test_ranks_inside_one_call_are_not_blamed_and_the_error_of_nccl_explains_it(self):
        write_job(self.job, [(8, 1)] * 4)
        self.assertEqual((self.culprits(), self.report()["outcome"]), ([], "same_call"))
        warning = "NET/IB: Got completion from peer 192.0.2.2<4000> with status=12 opcode=0 len=0 vendor err 129"
        self.write("nccl.log", f"node01:700:710 [0] transport/net_ib.cc:1 NCCL WARN {warning}\n")
        first = self.text().split("\n\n")[0]
        self.assertRegex(first, r"(?s)\ANo culprit.*NCCL on node01 reported: NET/IB.*--hosts node01,node02\Z")

    def test_only_a_hardware_xid_at_the_time_of_the_hang_blames_its_rank(self):
        write_job(self.job, [(8, 1)] * 4)
        self.write(
            "syslog", "Feb  2 11:50:00 node02 " + FELL_OFF + "Mar  5 11:50:00 node01 " + FELL_OFF.replace("79", "13")
        )
        self.assertEqual(self.culprits(), [])
        self.write("syslog", "Mar  5 11:50:01 node02 " + FELL_OFF)
        self.assertEqual(self.culprits(), [(3, "node02", "own_error")])

    def test_a_kernel_log_by_itself_gives_the_hosts_to_test(self):
        self.write(
            "syslog", "Mar  5 11:50:01 node02 " + FELL_OFF + "Mar  5 11:50:01 node07 " + FELL_OFF.replace("79", "45")
        )
        self.assertRegex(self.text(), r"(?s)\AGPU 0000:2b:00 on node02 reported Xid 79.*--hosts node02\n")

    def test_a_ras_report_names_a_dead_rank_whatever_the_order_of_its_keys(self):
        alive = {"rank": 0, "host": "192.0.2.1", "pid": 7, "status": {}, "collective_counts": {"AllReduce": 3}}
        dead = {"rank": 1, "host": "192.0.2.2", "pid": 7, "status": {"considered_dead": True}}
        communicator = {"hash": "0xab", "size": 2, "ranks": [alive], "missing_ranks": [dead]}
        keys = [("nccl_version", "2.29.1"), ("communicators", [communicator]), ("ras", {"timeouts_count": 0})]
        for first in range(len(keys)):
            self.write("ras", json.dumps(dict(keys[first:] + keys[:first]), indent=2))
            self.assertEqual(self.culprits(), [(1, "192.0.2.2", "own_error")])
        self.assertEqual(self.hosts_when_pasted(self.report()["check_command"]), ["192.0.2.2"])

    def test_pytorchs_last_error_gets_its_cause(self):
        self.write(
            "a.log",
            "torch.distributed.DistBackendError: NCCL error in: NCCLUtils.cpp:93, unhandled system error\n"
            "ncclSystemError: System call failed.\nLast error:\n"
            "Error while creating shared memory segment /dev/shm/nccl-x\n",
        )
        self.assertRegex(self.text().split("\n\n")[0], r"Likely cause: .*/dev/shm")
        self.assertEqual([error["kind"] for error in self.report()["errors"]], ["shared-memory"])

    def test_an_exception_with_no_rank_gets_its_cause_and_blames_nobody(self):
        self.write("a.log", "RuntimeError: CUDA error: uncorrectable ECC error encountered\n")
        self.assertRegex(self.text(), r"\AA rank that no file names raised: .*ECC.*\nLikely cause: ")
        self.assertEqual(self.culprits(), [])

    def test_the_command_names_the_same_hosts_when_it_is_pasted(self):
        hosts = [f"gpu-{number:02}" for number in range(12)]
        self.write("a.log", "".join(crash(8 * i, host) for i, host in enumerate(hosts)) + timeout_lines(1, "4", 5))
        command = self.report()["check_command"]
        self.assertEqual(self.hosts_when_pasted(command), hosts)
        self.assertIn(f"\n  {command}\n", self.text())

    def test_a_name_that_is_no_host_stays_out_of_the_command(self):
        for name in ("a;touch${IFS}made", "$(true)", "--exclude=b", "a,b", "a[1-9]", "me@a", "localhost"):
            with self.subTest(name):
                self.write("a.log", crash(0, name) + crash(8, "node02"))
                self.assertEqual(self.report()["check_command"], "rollcall check --hosts node02")

    def test_the_text_stays_short_for_many_ranks(self):
        ranks = range(0, 16384, 8)
        self.write("a.log", "".join(crash(rank, f"ip-{rank * 7919 % 100003}-x") for rank in ranks[:300]))
        self.write("b.log", "".join(traceback(rank + 1, f"Shard{'abcdefg'[rank % 7]}Error: {rank}") for rank in ranks))
        self.write(
            "c.log", "".join(timeout_lines(3, "2", rank + 1).replace("rank3", f"rank{rank + 2}") for rank in ranks)
        )
        lines = self.text().splitlines()
        self.assertLess(len(lines), 40)
        self.assertLess(max(map(len, lines)), 600)

    def test_files_of_no_use_are_refused(self):
        write_hung_job(self.job)
        self.assert_tool_refuses("cannot read job/typo", "logs", "job/train.log", "job/typo")
        (self.folder / "notes").write_text("nothing\n")
        self.assert_tool_refuses("no line of NCCL's log is in notes", "logs", "notes")
        (self.folder / "rank_1").write_bytes(pickle.dumps(Path("x"), protocol=2))
        self.assert_tool_refuses("rank_1", "logs", "rank_1")

    def test_a_log_that_is_cut_off_cannot_pass_the_count_of_communicators(self):
        write_healthy_job(self.job)
        self.rollcall("logs", "job", "--expect-communicators", "1")
        (self.job / "more.gz").write_bytes(gzip.compress(nccl_lines(0).encode())[:-9])
        self.assertIn("more.gz", self.rollcall("logs", "job", "--expect-communicators", "1", expect=3).stdout)

    def test_the_workload_replaces_no_other_file(self):
        write_healthy_job(self.job)
        workload = self.folder / "my step.yaml"
        self.rollcall("logs", "job/train.log", "--workload-out", workload, expect=2)
        self.assertFalse(workload.exists())
        for _ in range(2):
            self.assertIn("Wrote the workload", self.text("job", "--workload-out", workload))
        self.assertIn("name: my_step", workload.read_text())
        edited = workload.read_text().replace("count: 131072", "count: 262144")
        workload.write_text(edited)
        self.assert_tool_refuses("would replace", "logs", "job", "--workload-out", str(workload))
        self.assertEqual(workload.read_text(), edited)
        self.assert_tool_refuses("would replace", "logs", "job", "--workload-out", "job/rank_0")
        self.assert_tool_refuses("would replace", "logs", "--workload-out", "job/rank_0", "job/rank_1", "job/rank_2")
        self.assert_tool_refuses("cannot write", "logs", "job", "--workload-out", "nowhere/step.yaml")

    @unittest.skipUnless(SAMPLES.is_dir(), f"there is no {SAMPLES}")
    def test_real_jobs_have_exactly_their_culprits(self):
        for name, expected in {
            "h100-healthy": [],
            "h100-stall": [(2, "vm")],
            "nvrx-gpu_error_2nd": [(9, None), (14, None)],
            "nvrx-lock_gil_1st": [(9, None), (14, None)],
        }.items():
            with self.subTest(name):
                self.assertEqual([culprit[:2] for culprit in self.culprits(SAMPLES / name)], expected)
                self.assertEqual(self.rollcall("logs", SAMPLES / name).stderr, "")
