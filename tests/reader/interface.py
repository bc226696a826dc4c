#!/usr/bin/env python3
"""What the built programs offer to scripts, as names under headings. Run it to add what is new to promised.txt."""

import json
import re
import textwrap
from pathlib import Path

import h5py
from made_up import made_up_run, write_results
from programs import BIN, ProgramTest

PROMISED = Path(__file__).parent / "promised.txt"
ALL_TABLES = Path(__file__).parent / "old_files/format-1-all-tables.h5"

YAML_LEVELS = {
    "top": "{unknown: 1}",
    "layout": "layouts: [{unknown: 1}]",
    "test": "layouts: [{tests: {allreduce: {unknown: 1}}}]",
    "variant": "layouts: [{variants: {one: {unknown: 1}}}]",
}

NCCL_LOG = """\
node01:5:9 [0] NCCL INFO Using network IB
node01:5:9 [0] transport/net_ib.cc:1 NCCL WARN NET/IB: Got completion from peer 127.0.0.2<1> with status=12
"""


def read_promised():
    parts = re.findall(r"(?m)^(\S.*):\n((?: .*\n)+)", PROMISED.read_text())
    return {heading: set(names.split()) for heading, names in parts}


def keys_in(value, path=""):
    """As `runs[].run.verdict`."""
    if isinstance(value, list):
        return {key for item in value for key in keys_in(item, f"{path}[]")}
    if not isinstance(value, dict):
        return set()
    return {f"{path}.{key}"[1:] for key in value}.union(*(keys_in(value[key], f"{path}.{key}") for key in value))


def flags_in(help_text):
    lines = re.findall(r"(?m)^ {1,12}(-[\w-]+(?:, *-[\w-]+)*)", help_text)
    return {flag.strip() for line in lines for flag in line.split(",")}


class Interface(ProgramTest):
    def offered(self):
        parts = (self.commands, self.exit_codes, self.yaml_keys, self.outputs_of_a_test, self.outputs_of_the_tool)
        return {heading: set(names) for part in parts for heading, names in part()}

    def commands(self):
        programs = [*BIN.glob("*_test"), *BIN.parent.glob("compat/*_perf*")]
        yield "programs", [program.name for program in programs]
        flags = {program.name: flags_in(self.start([program, "--help"], 0, {}).stdout) for program in programs}
        for diagnostic in ("preflight_test", "commgroups_test", "replay_test", "fabric_test", "burn_test"):
            yield f"flags of {diagnostic}", flags.pop(diagnostic)
        collectives = self.rollcall("list").stdout.split()
        shared = (names for program, names in flags.items() if program in collectives or "_perf" in program)
        yield "flags of every collective", set.intersection(*shared)

        help_text = self.rollcall("--help").stdout
        yield "flags of rollcall", flags_in(help_text)
        for subcommand in re.findall(r"(?m)^  (\w+)  ", re.search(r"(?is)subcommands:(.*?)\n\n", help_text)[1]):
            yield f"flags of rollcall {subcommand}", flags_in(self.rollcall(subcommand, "--help").stdout)

    def exit_codes(self):
        """A comparison ends as its new run did, or SLOW if that took longer."""
        codes = [f"usage={self.attempt('show', '--unknown').returncode}"]
        write_results(self.folder / "base.h5", [made_up_run(1)])
        for verdict in ("PASS", "SLOW", "INCOMPLETE", "ERROR", "HUNG", "CORRUPT"):
            run = made_up_run(2, verdict)
            for row in run["results"]:
                row["time_us"] *= 3 if verdict == "SLOW" else 1
            write_results(self.folder / "new.h5", [run])
            done = self.attempt("compare", "base.h5", "new.h5", "--format", "json")
            codes.append(f"{json.loads(done.stdout)['verdict']}={done.returncode}")
        yield "exit codes", codes

    def yaml_keys(self):
        for level, text in YAML_LEVELS.items():
            (self.folder / "m.yaml").write_text(text)
            refusal = self.rollcall("matrix", "--config", "m.yaml", expect=2).stderr
            yield f"YAML keys at the {level} level", re.split(", | and ", re.search(r"keys are (.*)\.", refusal)[1])

    def outputs_of_a_test(self):
        printed = self.allreduce("-I", "1", "-S", "1", "--csv", "rows.csv", "-J", "rows.json").stdout
        heading = re.search(r"(?m)^#( +size .*)", printed)[1].split()
        yield "printed columns", [f"{place}={name}" for place, name in enumerate(heading, 1)]
        yield "columns of --csv", (self.folder / "rows.csv").read_text().split()[0].split(",")
        yield "keys of -J", keys_in(json.loads((self.folder / "rows.json").read_text()))
        with h5py.File(self.file) as file:
            for name, table in file.items():
                yield f"columns of /{name}", table.dtype.names

    def outputs_of_the_tool(self):
        (self.folder / "nccl.log").write_text(NCCL_LOG)
        for command in (
            ("report", ALL_TABLES),
            ("export", ALL_TABLES),
            ("compare", ALL_TABLES, "--base-tag", "when=before", "--new-tag", "when=after", "--tolerance", "1"),
            ("hosts", "--hosts", "node01"),
            ("logs", "nccl.log", "--expect-communicators", "1"),
        ):
            yield f"keys of rollcall {command[0]}", keys_in(json.loads(self.attempt(*command, "--format=json").stdout))
        yield "columns of rollcall export", self.rollcall("export", "--format=csv").stdout.split()[0].split(",")
        yield "metrics", re.findall(r"(?m)^# TYPE (\w+)", self.rollcall("export", "--format=prometheus").stdout)

    def attempt(self, *arguments):
        return self.rollcall(*arguments, expect=None)


def add_what_is_new():
    interface = Interface()
    interface.setUp()
    promised = read_promised()
    for heading, names in interface.offered().items():
        promised.setdefault(heading, set()).update(names)
    interface.doCleanups()
    wrapper = textwrap.TextWrapper(120, "    ", "    ", break_long_words=False, break_on_hyphens=False)
    parts = (f"{heading}:\n{wrapper.fill(' '.join(sorted(names)))}\n" for heading, names in promised.items())
    PROMISED.write_text("# Never take a name from this list. docs/compatibility.md says why.\n" + "".join(parts))


if __name__ == "__main__":
    add_what_is_new()
