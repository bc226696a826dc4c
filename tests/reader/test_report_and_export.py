"""`rollcall report` and `rollcall export`, through readers that share no code with them."""

import csv
import io
import json
import math
import os
import re
from xml.etree import ElementTree

import numpy
from made_up import HOSTILE, HOSTILE_SHOWN, SIZES, made_up_run, time_us, write_results
from programs import BIN, ProgramTest
from prometheus_client.parser import text_string_to_metric_families

VERDICTS = ["PASS", "SKIPPED", "SLOW", "INCOMPLETE", "ERROR", "HUNG", "CORRUPT"]


def strict_json(text):
    def refuse(word):
        raise ValueError(f"{word} is not JSON")

    return json.loads(text, parse_constant=refuse)


def run_on(hosts, day, verdict="PASS"):
    run = made_up_run(day, verdict, measures=verdict != "SKIPPED")
    for rank in run["ranks"]:
        rank["host"] = hosts[rank["rank"] // 2]
    return run


class DocumentTest(ProgramTest):
    def exported(self, form):
        return self.rollcall("export", "--format", form).stdout

    def metrics(self):
        """By name. No series may come twice, and an empty label is no label."""
        families = list(text_string_to_metric_families(self.exported("prometheus")))
        series = [
            (sample.name, *sorted(label for label in sample.labels.items() if label[1]))
            for family in families
            for sample in family.samples
        ]
        self.assertEqual(len(series), len(set(series)))
        self.assertEqual(len(families), len({family.name for family in families}))
        return {family.name: family.samples for family in families}

    def test_exports_of_a_real_run_match_the_results_file(self):
        self.allreduce("--tag", "rack=7", "--min-busbw", "1e6", expect=1)
        results, run = self.table("results"), self.table("runs")[0]
        lines = list(csv.DictReader(io.StringIO(self.exported("csv"))))
        self.assertEqual(len(lines), len(results))
        for line, row in zip(lines, results, strict=True):
            self.assertEqual(line["tags"], "rack=7")
            self.assertEqual((line["channels"], row["channels"]), ("", 0))
            for stored in (row, run):
                for name in stored.dtype.names:
                    if not re.search(r"_(offset|count)$|^(partial|channels)$", name):
                        value = stored[name]
                        cell = line[f"run_{name}" if stored is run and name.endswith("calls") else name]
                        read = cell.encode() if isinstance(value, bytes) else json.loads(cell)
                        self.assertEqual(read, value if isinstance(value, bytes) else value.item(), name)

        (record,) = strict_json(self.exported("json"))["runs"]
        times = [time for row in record["rows"] for time in row["rank_times_us"]]
        self.assertEqual(times, list(self.table("timings")["time_us"]))

        report = strict_json(self.rollcall("report", "--format", "json").stdout)
        self.assertEqual((report["format"], report["format_version"]), ("rollcall-report", 1))
        self.assertEqual(report["verdict"], "SLOW")
        slowest = min((results["busbw"] * results["time_us"] / results["time_max_us"])[-2:])
        check = report["runs"][0]["cases"][0]["busbw"]
        self.assertAlmostEqual(check.pop("value") / slowest, 1, places=12)
        self.assertEqual(check, {"bytes": 1024, "limit": 1e6, "standing": "missed"})

    def test_csv_has_a_line_for_a_run_without_rows(self):
        write_results(self.file, [made_up_run(1), made_up_run(2, "HUNG", measures=False)])
        heading, *lines = csv.reader(io.StringIO(self.exported("csv")))
        self.assertEqual(len(lines), 2 * len(SIZES) + 1)
        last = dict(zip(heading, lines[-1], strict=True))
        cells = [last[name] for name in ("verdict", "tags", "bytes", "busbw", "wrong", "calls")]
        self.assertEqual(cells, ["HUNG", "rack=a", "", "", "", ""])

    def test_the_calls_of_a_row_and_of_its_run_have_separate_columns(self):
        run = made_up_run(1, calls=numpy.int64(440), verified_calls=numpy.int64(400))
        for row in run["results"]:
            row.update(calls=numpy.int64(22), verified_calls=numpy.int64(20))
        write_results(self.file, [run])
        heading, line, *_ = csv.reader(io.StringIO(self.exported("csv")))
        self.assertEqual(len(heading), len(set(heading)))
        at = heading.index("tags") + 1
        self.assertEqual(heading[at : at + 4], ["calls", "verified_calls", "run_calls", "run_verified_calls"])
        self.assertEqual(line[at : at + 4], ["22", "20", "440", "400"])
        (record,) = strict_json(self.exported("json"))["runs"]
        counts = [(each["calls"], each["verified_calls"]) for each in (record["run"], record["rows"][0])]
        self.assertEqual(counts, [(440, 400), (22, 20)])

    def test_junit_passes_only_what_passed(self):
        write_results(self.file, [made_up_run(day + 1, verdict) for day, verdict in enumerate(VERDICTS)])
        root = ElementTree.fromstring(self.exported("junit"))
        cases = root.findall("testsuite/testcase")
        outcomes = ["system-out", "skipped", "failure", "error", "error", "error", "failure"]
        self.assertEqual([case[0].tag for case in cases], outcomes)
        self.assertEqual([root.get(name) for name in ("tests", "failures", "errors")], ["7", "2", "3"])
        self.assertEqual(sum(int(suite.get("errors")) for suite in root), 3)
        self.assertEqual(len({case.get("name") for case in cases}), 7)
        self.assertEqual((cases[5].get("time"), cases[5][0].get("message")), ("7", "why it is HUNG"))

    def test_prometheus_gives_the_latest_run_and_counts_the_rest(self):
        runs = [made_up_run(3), made_up_run(2, "SLOW"), made_up_run(4, test="reduce")]
        write_results(self.file, [*runs, made_up_run(5, "ERROR", measures=False, test="reduce")])
        metrics = self.metrics()
        passed = {sample.labels["test"]: sample.value for sample in metrics["rollcall_run_passed"]}
        self.assertEqual(passed, {"allreduce": 1, "reduce": 0})
        self.assertEqual([sample.value for sample in metrics["rollcall_runs"]], [1, 1, 1, 1])
        times = metrics["rollcall_time_seconds"]
        self.assertEqual(len(times), 2 * len(SIZES))
        for sample in times:
            slowness = 1.25 if sample.labels["in_place"] == "true" else 1
            self.assertAlmostEqual(sample.value * 1e6, time_us(int(sample.labels["bytes"])) * slowness)
            self.assertEqual((sample.labels["test"], sample.labels["tag_rack"]), ("allreduce", "a"))

    def passed_by_host(self, *runs):
        write_results(self.file, runs)
        return {sample.labels["host"]: sample.value for sample in self.metrics()["rollcall_run_passed"]}

    def test_prometheus_shows_a_failure_until_each_of_its_hosts_has_run_again(self):
        failed = run_on("ab", 1, "CORRUPT")
        failed["results"][0]["wrong"] += 3
        runs = [failed, run_on("cd", 2)]
        for more, expected, wrong in [([], "0011", 3), ([run_on("ac", 3)], "1011", 3), ([run_on("bd", 4)], "1111", 0)]:
            runs += more
            self.assertEqual(self.passed_by_host(*runs), dict(zip("abcd", map(int, expected), strict=True)))
            self.assertEqual(max(sample.value for sample in self.metrics()["rollcall_wrong_elements"]), wrong)

    def test_prometheus_clears_a_failure_to_start_only_on_its_own_host(self):
        failed = {**made_up_run(1, "ERROR", measures=False, ranks=0), "ranks": []}
        failed["findings"][0]["host"] = "a"
        self.assertEqual(self.passed_by_host(failed, run_on("cd", 2)), {"a": 0, "c": 1, "d": 1})
        self.assertEqual(self.passed_by_host(failed, run_on("ad", 2, "SKIPPED")), {"a": 0})
        self.passed_by_host(failed, run_on("ad", 2))
        self.assertEqual([sample.value for sample in self.metrics()["rollcall_run_passed"]], [1, 1])

    def test_prometheus_counts_a_skipped_run_as_neither_a_pass_nor_a_recovery(self):
        self.assertEqual(self.passed_by_host(run_on("ab", 1), run_on("ab", 2, "SKIPPED")), {})
        self.assertEqual({sample.labels["verdict"] for sample in self.metrics()["rollcall_run_info"]}, {"SKIPPED"})
        self.assertEqual(self.passed_by_host(run_on("ab", 1, "SLOW"), run_on("ab", 2, "SKIPPED")), {"a": 0, "b": 0})

    def test_prometheus_has_one_series_for_all_nights(self):
        nights = [run_on("ab", 1, "SLOW"), run_on("ab", 2)]
        for job, night in enumerate(nights):
            night["facts"][0].update(key=b"tag.nightly", value=str(job))
        write_results(self.file, nights)
        samples = self.metrics()["rollcall_run_passed"]
        self.assertEqual([(sample.labels["tag_nightly"], sample.value) for sample in samples], [("true", 1)] * 2)

    def test_every_format_escapes_any_bytes_and_leaves_out_nan(self):
        run = made_up_run(1, "ERROR", HOSTILE)
        run["results"][0]["busbw"] = math.nan
        write_results(self.file, [run])

        line = next(csv.DictReader(io.StringIO(self.exported("csv"))))
        self.assertEqual((line["command"], line["busbw"]), ("'" + HOSTILE_SHOWN, ""))
        (record,) = strict_json(self.exported("json"))["runs"]
        self.assertEqual(record["run"]["command"], HOSTILE.decode(errors="backslashreplace"))
        self.assertIsNone(record["rows"][0]["busbw"])
        self.assertEqual(ElementTree.fromstring(self.exported("junit")).find(".//error").get("message"), HOSTILE_SHOWN)
        samples = self.metrics()["rollcall_busbw_bytes_per_second"]
        self.assertEqual((len(samples), samples[0].labels["model"]), (2 * len(SIZES) - 1, HOSTILE_SHOWN))

        markdown = self.rollcall("report").stdout
        self.assertIn(f"| {HOSTILE_SHOWN} |", re.sub(r"\\(.)", r"\1", markdown))
        self.assertIn(f"\n\n    {HOSTILE_SHOWN}\n\n", markdown)
        self.assertNotIn("\n\n\n", markdown)
        markup = re.sub(r"(?m)\\.|^    .*", "", markdown)
        self.assertNotRegex(markup, r"[<>\[\]&]")
        for table in re.findall(r"(?m)(?:^\|.*\n)+", markup):
            self.assertEqual(len({line.count("|") for line in table.splitlines()}), 1, table)

    def test_the_suffix_chooses_the_format_and_filters_select_the_runs(self):
        write_results(self.file, [made_up_run(1, "HUNG"), made_up_run(2), made_up_run(3, "SLOW", test="reduce")])
        for command, name, start in [
            ("report", "a.HTML", "<!DOCTYPE html>"),
            ("report", "a.md", "# PASS: allreduce"),
            ("export", "a.xml", "<?xml"),
            ("export", "a.prom", "# HELP"),
        ]:
            done = self.rollcall(command, "-o", name, "--since", "2026-01-02", "--test", "allreduce")
            text = (self.folder / name).read_text()
            self.assertEqual((done.stdout, text[: len(start)]), ("", start))
            self.assertNotRegex(text, "HUNG|SLOW")
        self.assert_tool_refuses("Add --format md|json|html", "report", "-o", "a.pdf")
        self.assert_tool_refuses("not one of csv|json|junit|prometheus", "export", "--format", "html")

    def test_results_are_never_overwritten_and_no_partial_file_is_left(self):
        write_results(self.file, [made_up_run(1)])
        before = self.file.read_bytes()
        (self.folder / "other.csv").write_bytes(before)
        (self.folder / "link.md").symlink_to("results.h5")
        (self.folder / "old.csv").write_text("old")
        names = sorted(os.listdir(self.folder))

        self.assert_tool_refuses("it is the results file", "report", "-o", "link.md")
        self.assert_tool_refuses("it is an HDF5 file", "export", "-o", "other.csv")
        self.assert_tool_refuses("No such file", "export", "-o", "absent/a.csv")
        self.assert_tool_refuses("none matches the filters", "export", "-o", "old.csv", "--tag", "a=b")
        short_of_room = "trap '' XFSZ; ulimit -f 1; exec \"$0\" export -o old.csv"
        self.assertIn(
            "cannot write 'old.csv'", self.start(["bash", "-c", short_of_room, BIN / "rollcall"], 4, {}).stderr
        )

        self.assertEqual(sorted(os.listdir(self.folder)), names)
        self.assertEqual((self.file.read_bytes(), (self.folder / "old.csv").read_text()), (before, "old"))
