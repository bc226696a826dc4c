"""The `rollcall` program."""

from programs import BIN, ProgramTest


class CommandLine(ProgramTest):
    def test_list_names_the_test_programs(self):
        names = [line.split()[0] for line in self.rollcall("list").stdout.splitlines()]
        self.assertIn("allreduce_test", names)
        self.assertCountEqual(names, [program.name for program in BIN.glob("*_test")])

    def test_the_version_is_printed(self):
        self.assertRegex(self.rollcall("--version").stdout, r"\Arollcall \d+\.\d+\.\d+\n\Z")

    def test_each_help_has_examples(self):
        for subcommand in ([], ["list"], ["show"]):
            self.assertIn("Example", self.rollcall(*subcommand, "--help").stdout)

    def test_bad_input_gets_one_line(self):
        self.assert_tool_refuses("name a subcommand")
        self.assert_tool_refuses("shwo", "shwo")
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

    def test_a_run_is_chosen_by_its_id_before_the_start_of_anothers(self):
        self.allreduce()
        self.allreduce()
        self.rename_runs("night", "nightly")
        self.assertIn("run night ", self.shown("night"))
        self.assertIn("run nightly ", self.shown("nightl"))
        self.assert_tool_refuses("2 runs: night and nightly", "show", "--run", "ni")
        self.assert_tool_refuses("no run day", "show", "--run", "day")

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
