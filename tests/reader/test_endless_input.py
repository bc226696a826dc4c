"""What rollcall does with a line that has no end, and with a log whose rows it cannot read."""

from programs import ProgramTest

PAST_THE_LIMIT = 65 << 20


class EndlessInputTest(ProgramTest):
    def test_every_reader_refuses_dev_zero(self):
        for arguments in (
            ["import"],
            ["logs"],
            ["hosts", "--hostfile"],
            ["hosts", "--hosts", "a", "--exclude"],
            ["run", "allreduce", "--dry-run", "--env-profile"],
        ):
            with self.subTest(arguments):
                self.assert_tool_refuses("/dev/zero has a line that has not ended", *arguments, "/dev/zero")
        self.assert_tool_refuses("is larger than 256 KiB", "matrix", "--dry-run", "/dev/zero")

    def test_a_line_of_text_is_refused_too(self):
        (self.folder / "a.log").write_bytes(b"x" * PAST_THE_LIMIT)
        self.assert_tool_refuses("a.log has a line that has not ended after 64 MiB", "import", "a.log")

    def test_a_core_dump_in_a_folder_of_logs_is_passed_over(self):
        logs = self.folder / "logs"
        logs.mkdir()
        (logs / "rank.log").write_text("ash:5:9 [0] NCCL INFO Using network IB\n")
        with (logs / "core").open("wb") as core:
            core.truncate(PAST_THE_LIMIT)
        self.assertIn("core has a line that has not ended", self.rollcall("logs", "logs").stderr)

    def test_a_log_whose_rows_are_all_lost_is_not_stored_as_an_empty_run(self):
        lines = [
            "# nThread 1 nGpus 1 minBytes 8 maxBytes 8 step: 2(factor)",
            "# size count type redop root time algbw busbw #wrong time algbw busbw #wrong",
            "8 2 float sum -1 9,0 0,1 0,1 0 9,0 0,1 0,1 0",
            "# Out of bounds values : 0 OK",
        ]
        (self.folder / "a.log").write_text("\n".join(lines))
        self.assert_tool_refuses("the first at line 3, but none can be read", "import", "a.log")
        self.assertFalse(self.file.exists())

    def test_a_run_whose_rows_are_lost_is_not_stored_beside_a_readable_run(self):
        lines = [
            "# nThread 1 nGpus 1 minBytes 8 maxBytes 8 step: 2(factor)",
            "# size count type redop root time algbw busbw #wrong time algbw busbw #wrong ",
            "8 2 float sum -1 9.0 0.1 0.1 0 9.0 0.1 0.1 0",
            "# Out of bounds values : 0 OK",
        ]
        (self.folder / "a.log").write_text("\n".join(lines + [line + '",' for line in lines]))
        self.assert_tool_refuses("1 run whose rows cannot be read, the first at line 7", "import", "a.log")
        self.assertFalse(self.file.exists())
        kept = self.rollcall("import", "a.log", "--keep-going", expect=3)
        self.assertIn("Stored 1 run ", kept.stdout)
