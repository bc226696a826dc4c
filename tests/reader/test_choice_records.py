"""NCCL's choices and the candidates of --tune in the results file, the reports, the exports and comparisons."""

import csv
import io
import json
import re

from made_up import HOSTILE, HOSTILE_SHOWN, made_up_run, write_results
from made_up_tuning import GAINS, made_up_choices, made_up_tuning
from programs import ProgramTest

CHOICE = ("algo", "proto", "channels")


def choice_of(row):
    return [row[name] for name in CHOICE]


class ChoiceRecords(ProgramTest):
    def made(self, command, form):
        return self.rollcall(command, "--format", form).stdout

    def compared(self, form, expect=1):
        return self.rollcall("compare", "20260101", "20260102", "--format", form, expect=expect).stdout

    def test_a_run_without_nccl_stores_no_choice_and_keeps_those_of_other_runs(self):
        write_results(self.file, [made_up_tuning(1)])
        before = self.table("tuning")
        self.allreduce("-J", "run.json", "--csv", "run.csv")
        results = self.table("results")[list(CHOICE)].tolist()
        self.assertEqual((results[2], set(results[20:])), ((b"Tree", b"LL", 1), {(b"", b"", 0)}))
        self.assertEqual(self.table("tuning")[list(before.dtype.names)].tolist(), before.tolist())
        figures = json.loads((self.folder / "run.json").read_text())["results"][0]["in_place"]
        self.assertEqual(choice_of(figures), [None] * 3)
        self.assertRegex((self.folder / "run.csv").read_text(), r",wrong,algo,proto,channels\n.*,0,,,\n")

    def test_json_has_null_where_the_choice_is_unknown(self):
        write_results(self.file, [made_up_tuning(1)])
        (run,) = json.loads(self.made("export", "json"))["runs"]
        (detail,) = json.loads(self.made("report", "json"))["details"]
        for rows in (run["rows"], detail["curves"][0]["points"]):
            self.assertEqual([choice_of(rows[0]), choice_of(rows[-1])], [[None] * 3, ["Ring", "Simple", 16]])
        self.assertEqual([row["time_us"] for row in run["tuning_rows"]], list(self.table("tuning")["time_us"]))
        self.assertEqual(choice_of(run["tuning_rows"][-1]), ["NVLS", "Simple", None])

    def test_csv_has_the_new_columns_last_and_candidates_apart_from_rows(self):
        write_results(self.file, [made_up_tuning(1)])
        header, *lines = csv.reader(io.StringIO(self.made("export", "csv")))
        self.assertEqual(len(set(header)), len(header))
        first = header.index("algo")
        self.assertRegex(
            ",".join(header[first - 1 :]), r"^replay_\w+,algo,proto,channels,shows_algorithm(,tuning_\w+)+$"
        )
        lines = [dict(zip(header, line, strict=True)) for line in lines]
        self.assertEqual([choice_of(lines[0]), choice_of(lines[2])], [[""] * 3, ["Tree", "LL", "1"]])
        self.assertEqual([bool(line["busbw"]) for line in lines], [True] * 20 + [False] * 40)
        gains = [float(line["tuning_gain_percent"]) for line in lines if line["tuning_outcome"] == "recommended"]
        self.assertEqual(gains, list(GAINS.values()))

    def test_the_report_gives_the_choice_by_size_only_if_it_is_known(self):
        write_results(self.file, [made_up_choices(1)])
        page = self.made("report", "md")
        self.assertIn("| 64 B to 32 KiB | Tree/LL on 1 to 16 channels |\n| 256 KiB to 1 GiB | Ring/Simple on 16 ", page)
        write_results(self.file, [made_up_run(1)])
        self.assertNotRegex(self.made("report", "html"), 's choice|class="band"')

    def test_a_band_too_narrow_for_its_name_is_named_below_the_plot(self):
        run = made_up_choices(1)
        for row in run["results"][-2:]:
            row["proto"] = "LL128"
        write_results(self.file, [run])
        page = self.made("report", "html")
        self.assertEqual(re.findall(r'<svg class="band".*?<text.*?>(.*?)<', page), ["Tree/LL", "Ring/Simple", ""] * 2)
        self.assertIn("Ring/Simple (256 KiB to 128 MiB) and Ring/LL128 (1 GiB).", page)

    def test_the_report_gives_the_gain_by_range_of_size(self):
        write_results(self.file, [made_up_tuning(1)])
        (detail,) = json.loads(self.made("report", "json"))["details"]
        winner = "Tree/LL128 on 8 channels"
        self.assertEqual(
            [list(each.values()) for each in detail["tuning"]["ranges"]],
            [
                [8, 4 << 10, "Tree/LL", None, 0, 0],
                [32 << 10, 32 << 10, "Tree/LL", winner, 12, 12],
                [256 << 10, 2 << 20, "Ring/Simple", winner, 15, 18],
                [16 << 20, 1 << 30, "Ring/Simple", None, 0, 0],
            ],
        )
        self.assertRegex(self.made("report", "md"), r"256 KiB to 2 MiB \| Ring/Simple \| Tree/LL128 .*15.0% to .*18.0%")

    def test_a_search_that_ended_early_shows_no_gains(self):
        write_results(self.file, [{**made_up_tuning(1), "facts": made_up_choices(1)["facts"]}])
        page = self.made("report", "html")
        self.assertIn("a search that gave no result", page)
        self.assertNotRegex(page, "Gain (by|of)")

    def test_a_trend_follows_the_default_and_not_the_candidates(self):
        tuned = made_up_tuning(2)
        tuned["tuning"][-3].update(outcome="recommended", busbw=1e4, time_us=1.0)
        write_results(self.file, [made_up_choices(1), tuned])
        trends = json.loads(self.made("report", "json"))["trends"]
        self.assertTrue(trends)
        for trend in trends:
            before, after = (point["check"]["value"] for point in trend["points"])
            self.assertEqual(before, after)

    def test_a_comparison_names_the_change_in_every_format(self):
        write_results(self.file, [made_up_choices(1), made_up_choices(2, "NVLS", slowness=6.0)])
        change = "Ring/Simple on 16 channels -> NVLS/Simple on 16 channels"
        self.assertRegex(self.compared("text"), rf"(?s)algorithm +NCCL's choice at 5 sizes .*SLOWER {change}\n")
        self.assertIn(change.replace(">", "&gt;"), self.compared("html"))
        cases = json.loads(self.compared("json"))["setups"][0]["cases"]
        self.assertEqual([case["choice_changed"] for case in cases], [False] * 10 + [True] * 10)
        self.assertEqual((cases[0]["base_choice"], choice_of(cases[-1]["new_choice"])), (None, ["NVLS", "Simple", 16]))

    def test_any_name_stays_text_and_any_figure_is_survived(self):
        run = {**made_up_tuning(2, HOSTILE), "results": made_up_choices(2, HOSTILE)["results"]}
        for row, figure in zip(run["tuning"][1::4], map(float, ("nan", "inf", "-5", "1e300")), strict=False):
            row.update(busbw=figure, gain_percent=figure, outcome=HOSTILE)
        run["results"][-1]["bytes"] = run["tuning"][-2]["bytes"] = 2**64 - 1
        write_results(self.file, [made_up_choices(1), run])
        for page in (self.made("report", "html"), self.compared("html", None)):
            self.assertIn("&lt;img", page)
            self.assertNotRegex(page, r'<img|[=:]"?-?(nan|inf)')
        self.assertNotRegex(re.sub(r"(?m)\\.|^    .*", "", self.made("report", "md")), r"[<>\[\]&]")
        self.assertNotIn("\x1b", self.compared("json", None))
        lines = list(csv.DictReader(io.StringIO(self.made("export", "csv"))))
        self.assertEqual((lines[39]["algo"], lines[41]["tuning_algo"]), ("'" + HOSTILE_SHOWN,) * 2)
        write_results(self.file, [made_up_choices(1), made_up_choices(2, "a\x1b[2J")])
        self.assertNotIn("\x1b", self.compared("text", 0) + self.shown("last"))
