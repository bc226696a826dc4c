"""The `rollcall` program."""

import os
import subprocess

from programs import BIN, ProgramTest


class CommandLine(ProgramTest):
    def test_list_names_the_test_programs(self):
        names = [line.split()[0] for line in self.rollcall("list", "--all").stdout.splitlines()]
        self.assertIn("allreduce_test", names)
        self.assertCountEqual(names, [program.name for program in BIN.glob("*_test")])
        collectives = [line.split()[0] for line in self.rollcall("list").stdout.splitlines()]
        diagnostics = ("preflight_test", "commgroups_test", "replay_test", "fabric_test", "burn_test")
        self.assertEqual(collectives, [name for name in names if name not in diagnostics])

    def test_the_version_is_printed(self):
        self.assertRegex(self.rollcall("--version").stdout, r"\Arollcall \d+\.\d+\.\d+\n\Z")

    def test_each_help_has_examples(self):
        names = "run matrix hosts list show history report compare accept export import logs recover"
        for subcommand in ([], *([name] for name in names.split())):
            example = " ".join(["rollcall", *subcommand])
            self.assertRegex(self.rollcall(*subcommand, "--help").stdout, rf"Examples?:\n +{example}")

    def test_bad_input_gets_one_line(self):
        self.assert_tool_refuses("name a subcommand")
        self.assert_tool_refuses("'shwo' is not a subcommand", "shwo")
        self.assert_tool_refuses("--colour", "show", "--colour")
        self.assert_tool_refuses("--run", "show", "--run")
        self.assert_tool_refuses("--run is empty", "show", "--run", "")
        self.assert_tool_refuses("results.h5: there is no such file", "show")
        self.assert_tool_refuses("two\\x0alines", "show", "two\nlines")
        self.assert_tool_refuses("directory", "show", ".")

    def test_it_links_neither_mpi_nor_cuda_nor_nccl(self):
        libraries = self.start(["ldd", BIN / "rollcall"], 0, {}).stdout
        self.assertIn("libc.so", libraries)
        self.assertNotRegex(libraries, r"lib(mpi|cuda|nccl)")


class Show(ProgramTest):
    def rename_runs(self, *run_ids):
        runs = self.table("runs")
        runs["run_id"] = run_ids
        self.replace_table("runs", runs)

    def test_runs_are_listed_and_printed_as_the_test_printed_them(self):
        printed = [self.printed_run("--tag", "k=v"), self.printed_run("--min-busbw", "1000000", expect=1)]
        first, second = self.run_ids()
        listed = [line.split() for line in self.rollcall("show").stdout.splitlines()[1:]]
        self.assertEqual(
            [[line[0], *line[2:]] for line in listed],
            [[first, "allreduce", "mpi", "2", "1", "PASS"], [second, "allreduce", "mpi", "2", "1", "SLOW"]],
        )
        self.assertEqual([self.shown(first), self.shown("last")], printed)

    def test_a_whole_id_wins_over_a_prefix_of_another(self):
        self.allreduce()
        self.allreduce()
        self.rename_runs("night", "nightly")
        self.assertIn("run night ", self.shown("night"))
        self.assertIn("run nightly ", self.shown("nightl"))
        self.assert_tool_refuses("2 runs: night and nightly", "show", "--run", "ni")
        self.assert_tool_refuses("no run day", "show", "--run", "day")

    def test_a_run_may_be_named_instead_of_the_file(self):
        printed = [self.printed_run(), self.printed_run()]
        first, _ = self.run_ids()
        operands = (first, f"results.h5:{first}", "last")
        self.assertEqual([self.rollcall("show", each).stdout for each in operands], [printed[0], *printed])
        self.assert_tool_refuses("absent: there is no such file", "show", "absent", "--run", "last")
        self.assert_tool_refuses("absent.h5: there is no such file", "show", "absent.h5")
        self.file.rename(self.folder / "last")
        self.assertIn("verdict", self.rollcall("show", "last").stdout.splitlines()[0])

    def test_the_argument_overrides_the_variable_which_overrides_the_default(self):
        self.allreduce("--results", "named.h5")
        self.assertIn("PASS", self.rollcall("show", ROLLCALL_RESULTS="named.h5").stdout)
        self.assertIn("PASS", self.rollcall("show", "named.h5", ROLLCALL_RESULTS="absent.h5").stdout)

    def test_an_empty_file_has_no_last_run(self):
        self.file.touch()
        self.assert_tool_refuses("no runs", "show", "--run", "last")

    def test_text_from_the_file_cannot_drive_the_terminal(self):
        self.allreduce()
        self.rename_runs("red\x1b[31m\nline")
        for output in (self.rollcall("show").stdout, self.shown("last")):
            self.assertIn("red\\x1b[31m\\x0aline", output)


class Recover(ProgramTest):
    def killed_run(self):
        """Returns the log of a run that was killed after its first row."""
        command = [BIN / "allreduce_test", "--backend", "mpi", "--results", self.file, "-e", "64M", "-i", "1K"]
        variables = {**os.environ, **self.mpi_settings, "OMPI_MCA_ess_singleton_isolated": "1"}
        with subprocess.Popen(command, env=variables, stdout=subprocess.PIPE, text=True) as job:
            next(line for line in job.stdout if not line.startswith("#") and line.strip())
            job.kill()
        (log,) = self.folder.glob("results.h5.rows.*")
        return log

    def test_a_killed_job_is_stored_once(self):
        self.killed_run()
        self.assertRegex(self.rollcall("recover").stdout, r"\AStored run .* allreduce, \d+ rows?, INCOMPLETE\.\n\Z")
        self.assertIn("Nothing to recover", self.rollcall("recover").stdout)
        self.assertEqual(list(self.table("runs")["partial"]), [True])

    def test_a_killed_job_is_seen_before_it_is_stored(self):
        self.allreduce()
        log = self.killed_run()
        before = self.file.read_bytes()
        self.assertIn("# INCOMPLETE: 1 of 2 runs", self.rollcall("report").stdout)
        self.assertIn('errors="1"', self.rollcall("export", "--format", "junit", "--run", "last").stdout)
        self.assertIn("ended early", self.rollcall("compare", "results.h5", "last", expect=3).stdout)
        self.assertEqual(self.file.read_bytes(), before)

        log = log.rename(self.folder / "results.h5.rows.node07_1_1_1_0000000001")
        done = self.rollcall("report")
        self.assertIn("# PASS", done.stdout)
        self.assertRegex(done.stderr, r"\Awarning: .* on node07.*--assume-dead")

        rows = log.read_bytes()
        self.rollcall("recover", "--assume-dead")
        log.write_bytes(rows)
        os.utime(log, (0, 0))
        self.assertIn("# INCOMPLETE: 1 of 2 runs", self.rollcall("report").stdout)

    def test_a_first_job_that_was_killed_is_seen_though_there_is_no_file(self):
        log = self.killed_run()
        for command in (["show"], ["show", "last"], ["report"], ["export"]):
            self.assertIn("INCOMPLETE", self.rollcall(*command).stdout)
        log.rename(self.folder / "results.h5.rows.node07_1_1_1_0000000001").touch()
        self.assertRegex(self.rollcall("show", expect=2).stderr, r"\Awarning: .* on node07")
        self.allreduce()
        self.assertRegex(self.rollcall("show").stderr, r"\Awarning: .* on node07")

    def killed_caller(self):
        """Returns the pending-run file of a `rollcall run` that was killed after its job's first row."""
        (self.folder / "scratch").mkdir()
        command = [BIN / "rollcall", "run", "allreduce", "--hosts", "localhost", "--launcher", "local", "--tag", "a=b"]
        command += ["--ranks-per-node", "1", "--scratch-dir", self.folder / "scratch"]
        command += ["--", "--backend", "mpi", "-e", "64M", "-i", "1K"]
        variables = self.environment({"OMPI_MCA_ess_singleton_isolated": "1"})
        with subprocess.Popen(command, cwd=self.folder, env=variables, stdout=subprocess.PIPE, text=True) as caller:
            next(line for line in caller.stdout if not line.startswith("#") and line.strip())
            self.assertRegex(self.rollcall("recover").stdout, r"\ALeft results.h5.away.*is running")
            caller.kill()
        (pending,) = self.folder.glob("results.h5.away.*")
        return pending

    def test_the_run_of_a_killed_caller_is_seen_and_then_fetched(self):
        pending = self.killed_caller()
        self.assertRegex(self.rollcall("show", "--tag", "a=b").stdout, r" allreduce .*INCOMPLETE\n\Z")
        self.assertRegex(self.rollcall("report").stdout, r"(?s)# INCOMPLETE.*rollcall recover")
        self.assertRegex(self.rollcall("recover").stdout, r"\AStored run .* allreduce, [1-9]\d* rows?, \w+\.\n\Z")
        self.assertEqual(len(self.rollcall("show").stdout.splitlines()), 2)
        self.assertEqual((pending.exists(), os.listdir(self.folder / "scratch")), (False, []))

    def test_a_run_that_its_hosts_have_lost_is_stored_as_incomplete(self):
        self.killed_caller()
        (self.folder / "scratch").rename(self.folder / "gone")
        self.assertRegex(self.rollcall("recover").stdout, r"\AStored run .* allreduce, 0 rows, INCOMPLETE\.\n\Z")
        self.assertIn("no longer in", self.shown("last"))

    def test_a_job_on_another_host_is_left_until_it_is_assumed_dead(self):
        self.killed_run().rename(self.folder / "results.h5.rows.node07_1_1_1_0000000001")
        self.assertRegex(self.rollcall("recover").stdout, r"\ALeft .* on node07 may be alive.*--assume-dead")
        self.assertFalse(self.file.exists())
        self.assertIn("Stored run", self.rollcall("recover", self.file, "--assume-dead").stdout)

    def test_a_wrong_name_is_refused(self):
        self.assert_tool_refuses("there is no typo.h5", "recover", "typo.h5")
        self.file.write_text("not HDF5")
        self.assert_tool_refuses("not an HDF5 file", "recover")
