"""Which variables a matrix sees, and which of the caller's reach the hosts."""

from programs import ProgramTest


class MatrixVariablesTest(ProgramTest):
    def commands(self, value, *arguments, **variables):
        (self.folder / "m.yaml").write_text(
            f"sizes: [1M]\ntests: [allreduce]\nlayouts: [{{nodes: 2}}]\nenv:\n  NCCL_IB_HCA: {value}\n"
        )
        return self.rollcall("matrix", "m.yaml", "--hosts", "a,b", "--dry-run", *arguments, **variables).stdout

    def test_a_name_has_the_value_of_the_flag_else_the_profile_else_the_shell(self):
        (self.folder / "site.env").write_text("A=profile\nB=profile\n")
        arguments = ["--env-profile", "site.env", "-x", "A=flag"]
        self.assertIn("NCCL_IB_HCA=flag-profile-shell", self.commands("$A-$B-$C", *arguments, A="0", B="0", C="shell"))

    def test_the_callers_rank_in_another_launch_is_not_forwarded(self):
        commands = self.commands("x", NCCL_TESTS_COMM_RANK="1", NCCL_ALGO="Ring")
        self.assertIn("NCCL_ALGO", commands)
        self.assertNotIn("NCCL_TESTS_COMM_RANK", commands)
