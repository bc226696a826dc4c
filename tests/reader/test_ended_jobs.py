"""`rollcall logs` on jobs that Slurm ended, and on logs that hold several runs."""

import json

from failed_job import nccl_lines, timeout_lines
from programs import ProgramTest

START = "".join(map(nccl_lines, range(4)))
ECC = "RuntimeError: CUDA error: uncorrectable ECC error encountered"
LOADER = "RuntimeError: DataLoader worker (pid(s) 9) exited unexpectedly"


def raised(rank, exception):
    return f"[rank{rank}]: Traceback (most recent call last):\n[rank{rank}]: {exception}\n"


def exited(rank, code, time, host="node02"):
    return (
        f"Root Cause (first observed failure):\n[0]:\n  time      : 2026-03-05_{time}\n  host      : {host}\n"
        f"  rank      : {rank} (local_rank: 0)\n  exitcode  : {code} (pid: 7)\n==========\n"
    )


def cancelled(time, why=" DUE TO TIME LIMIT"):
    return f"slurmstepd: error: *** STEP 12.0 ON node01 CANCELLED AT 2026-03-05T{time}{why} ***\n"


def timeouts(ranks, time="12:00:00"):
    return "".join(timeout_lines(rank, "3" if rank % 2 == 0 else "4", 5) for rank in ranks).replace("12:00:00", time)


class EndedJobTest(ProgramTest):
    def text(self, log, *options):
        (self.folder / "job.log").write_text(log)
        return self.rollcall("logs", "job.log", *options).stdout

    def culprits(self, log):
        return [(each["rank"], each["host"]) for each in json.loads(self.text(log, "--format", "json"))["culprits"]]

    def test_what_follows_a_cancellation_blames_nobody(self):
        for result in ("", raised(1, LOADER), exited(2, -9, "12:00:30"), "srun: error: node02: task 1: Bus error\n"):
            with self.subTest(result):
                log = START + cancelled("12:00:00") + result + "srun: error: node01: task 0: Terminated\n"
                self.assertEqual(self.culprits(log), [])
                self.assertRegex(self.text(log), r"(?s)\ANo culprit\. Slurm ended the job.*TIME LIMIT")

    def test_the_failure_before_a_cancellation_still_counts(self):
        for failure in (raised(2, ECC), exited(2, -11, "12:00:00")):
            self.assertEqual(
                self.culprits(START + failure + cancelled("12:00:00", "") + raised(1, LOADER)), [(2, "node02")]
            )

    def test_srun_names_the_host_that_failed(self):
        for line in (
            "node02: task 1: Out Of Memory",
            "Node failure on node02",
            "node02: tasks 2-3: Segmentation fault",
        ):
            with self.subTest(line):
                log = f"{START}srun: error: {line}\n{cancelled('12:00:00', '')}srun: error: node01: task 0: Killed\n"
                self.assertEqual(self.culprits(log), [(None, "node02")])

    def test_an_earlier_runs_error_is_not_put_on_the_host_that_took_over_its_rank(self):
        closing = "W0305 08:00:00.1 7 api.py:897] Sending process 9 closing signal SIGTERM\n"
        for end in (closing, cancelled("11:40:00", " DUE TO JOB REQUEUE"), exited(2, 1, "11:45:00", "node09")):
            with self.subTest(end):
                log = raised(2, ECC) + end + START + timeouts([0, 2]) + exited(2, -6, "12:01:00")
                self.assertEqual(self.culprits(log), [])
                self.assertIn("more than one failure", self.text(log))

    def test_the_timeouts_of_two_runs_are_not_added_up(self):
        self.assertEqual(self.culprits(START + timeouts([0, 1], "11:30:00") + timeouts([0, 3])), [])
        self.assertEqual(self.culprits(START + timeouts([0, 1, 2], "11:30:00") + timeouts([0, 1, 3])), [(2, "node02")])

    def test_a_requeued_job_is_judged_by_its_own_error(self):
        first = START + cancelled("08:00:00", " DUE TO PREEMPTION") + raised(2, LOADER) + raised(1, LOADER)
        second = "2026-03-05 09:00:00 step 1\n" + raised(2, ECC) + exited(2, 1, "12:00:00")
        self.assertEqual(self.culprits(first + second), [(2, "node02")])

    def test_one_failure_stays_whole_until_its_last_timeout(self):
        log = START + raised(2, ECC) + exited(2, 1, "11:50:00") + timeouts([0, 1]) + exited(0, -6, "12:01:00", "node01")
        self.assertEqual(self.culprits(log), [(2, "node02")])
        self.assertNotIn("more than one failure", self.text(log))

    def test_a_rank_whose_own_file_is_missing_is_not_blamed(self):
        for rank in (0, 1, 3):
            (self.folder / f"{rank}.err").write_text(timeouts([rank]))
        self.assertRegex(self.text(START, "0.err", "1.err", "3.err"), r"\AThe culprit is not known")
        (self.folder / "2.err").write_text("[rank2]:[W305 11:00:00.1 Utils.hpp:137] Warning: deprecated\n")
        self.assertRegex(self.text(START, "0.err", "1.err", "2.err", "3.err"), r"\ACulprit: rank 2 on node02")

    def test_the_kernel_names_a_rank_that_it_killed(self):
        killed = "Mar  5 11:50:00 node02 kernel: Memory cgroup out of memory: Killed process 703 (python)\n"
        self.assertEqual(self.culprits(START + timeouts([0, 1]) + killed), [(3, "node02")])
        for other in (killed.replace("703", "9"), killed.replace("node02", "node01"), killed.replace("Mar", "Feb")):
            self.assertEqual(self.culprits(START + timeouts([0, 1]) + other), [])

    def test_an_exit_alone_is_called_a_failure(self):
        self.assertRegex(self.text(START + exited(2, 1, "12:00:00")), r"\AThe culprit is not known\. The job failed")
