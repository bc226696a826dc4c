"""The HTML report in Chromium."""

import itertools
import json
import re
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import chromium
from made_up import HOSTILE, HOSTILE_SHOWN, made_up_run, made_up_search, write_results
from made_up_burn import made_up_burn
from made_up_tuning import made_up_tuning
from programs import BIN

SKIPPED = 77
UNFOLD_SECTIONS = "document.querySelectorAll('details.section').forEach((each) => (each.open = true))"
HOME, RIGHT, DOWN, END = "\ue011", "\ue014", "\ue015", "\ue010"


def brightness(colour):
    return sum(int(part) for part in re.findall(r"\d+", colour)[:3]) / 3 / 255


class PageTest(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        scratch = tempfile.TemporaryDirectory(prefix="rollcall-test-", ignore_cleanup_errors=True)
        cls.addClassCleanup(scratch.cleanup)
        folder = Path(scratch.name)
        runs = [made_up_run(1, "ERROR", HOSTILE), made_up_run(2, "SLOW", min_busbw=350.0), made_up_run(9)]
        write_results(folder / "results.h5", runs)
        subprocess.run([BIN / "rollcall", "report", "results.h5", "-o", "report.html"], cwd=folder, check=True)
        cls.address = (folder / "report.html").as_uri()
        write_results(folder / "fabric.h5", [made_up_search(2, last_host=HOSTILE), made_up_search(1, hosts=200)])
        subprocess.run([BIN / "rollcall", "report", "fabric.h5", "-o", "fabric.html"], cwd=folder, check=True)
        cls.fabric_address = (folder / "fabric.html").as_uri()
        write_results(folder / "burn.h5", [made_up_burn(1, hot=3, corrupt=5, mute=6, last_host=HOSTILE)])
        subprocess.run([BIN / "rollcall", "report", "burn.h5", "-o", "burn.html"], cwd=folder, check=True)
        cls.burn_address = (folder / "burn.html").as_uri()
        write_results(folder / "tuning.h5", [made_up_tuning(1, HOSTILE)])
        subprocess.run([BIN / "rollcall", "report", "tuning.h5", "-o", "tuning.html"], cwd=folder, check=True)
        cls.tuning_address = (folder / "tuning.html").as_uri()
        cls.browser = chromium.start(folder / "profile")
        cls.addClassCleanup(cls.browser.quit)
        cls.browser.get("about:blank")
        for log in ("browser", "performance"):
            cls.browser.get_log(log)
        cls.browser.get(cls.address)
        cls.browser.execute_script(UNFOLD_SECTIONS)

    def tearDown(self):
        self.assertEqual(self.browser.get_log("browser"), [])

    def find(self, selector):
        return self.browser.find_element("css selector", selector)

    def script(self, code, *arguments):
        return self.browser.execute_script(code, *arguments)

    def emulate(self, media, scheme):
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        self.browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"media": media, "features": features})
        self.browser.execute_async_script("requestAnimationFrame(() => requestAnimationFrame(arguments[0]))")

    def tip(self):
        return self.find("#tip").text.splitlines()

    def hover(self, selector):
        x, y = self.script(
            """arguments[0].scrollIntoView({block: "center"});
               const box = arguments[0].getBoundingClientRect();
               return [box.x + box.width / 2, box.y + box.height / 2];""",
            self.find(selector),
        )
        self.browser.execute_cdp_cmd("Input.dispatchMouseEvent", {"type": "mouseMoved", "x": x, "y": y})
        return self.tip()

    def test_the_page_requests_no_other_url(self):
        events = [json.loads(entry["message"])["message"] for entry in self.browser.get_log("performance")]
        asked = [
            event["params"]["request"]["url"] for event in events if event["method"] == "Network.requestWillBeSent"
        ]
        # Earlier tests open these pages in other tabs.
        others = ("data:,", self.burn_address, self.tuning_address)
        self.assertEqual([address for address in asked if address not in others], [self.address])

    def test_hovering_shows_the_values_of_that_size_rank_or_run(self):
        # The seventh size is 2 MiB, which takes 20 + 2**21 / 200e3 us, and a quarter more in place.
        self.assertEqual(
            self.hover("#run-1 figure:nth-child(1) .s0 use:nth-of-type(7)"),
            ["2 MiB", "float sum, out of place", "137.6 GB/s", "float sum, in place", "110.1 GB/s"],
        )
        self.assertEqual(self.hover("#run-1 figure:nth-child(2) .s0 use:nth-of-type(7)")[2], "30.49 µs")
        spread = self.hover("#run-1 figure:nth-child(3) use:nth-of-type(3)")
        self.assertEqual(spread, ["rank 2 on node02", "each rank", "8.083 ms (+33.3%)"])
        self.assertEqual(self.hover("#trend .alarm use")[-2:], ["did not pass", "SLOW"])
        self.assertEqual(self.hover("h1"), [])

    def test_a_markers_position_matches_the_axes(self):
        marker, size, low, high = self.script(
            """const chart = document.querySelector("#run-1 .frame");
               const label = (text) => [...chart.querySelectorAll("text")].find((each) => each.textContent === text);
               const marker = chart.querySelector(".s0 use:last-of-type");
               return [marker, label("1 GiB"), label("0"), label("400")].map((each) => {
                 const box = each.getBoundingClientRect();
                 return [box.x + box.width / 2, box.y + box.height / 2];
               });"""
        )
        self.assertAlmostEqual(marker[0], size[0], delta=1)
        self.assertAlmostEqual(400 * (low[1] - marker[1]) / (low[1] - high[1]), 398.5, delta=3)

    def test_the_keyboard_reaches_every_value(self):
        chart = self.find("#run-1 .frame")
        chart.send_keys(HOME, RIGHT)
        self.assertEqual(self.tip()[0], "64 B")
        chart.send_keys(END)
        self.assertEqual(self.tip()[:3], ["1 GiB", "float sum, out of place", "398.5 GB/s"])
        self.script("arguments[0].blur()", chart)

    def test_hostile_text_stays_text(self):
        for selector in ("#findings td:last-child", "#run-3 h3", "#run-3 pre"):
            self.assertEqual(self.find(selector).text, HOSTILE_SHOWN)
        self.assertEqual(self.hover("#run-3 figure:nth-child(3) use:nth-of-type(3)")[0], "rank 2 on " + HOSTILE_SHOWN)
        self.assertEqual(self.script("return [document.images.length, document.scripts.length]"), [0, 1])
        self.assertEqual(self.browser.title, "ERROR: 2 of 3 runs did not pass · Rollcall")

    def test_it_is_dark_on_a_dark_screen_but_never_on_paper(self):
        def has_light_text():
            return brightness(self.find("body").value_of_css_property("color")) > 0.5

        self.addCleanup(self.emulate, "", "light")
        self.emulate("screen", "dark")
        self.assertTrue(has_light_text())
        self.assertLess(brightness(self.find(".card").value_of_css_property("background-color")), 0.2)
        self.emulate("print", "dark")
        self.assertFalse(has_light_text())
        self.emulate("screen", "light")
        self.assertFalse(has_light_text())
        self.find("#theme").click()
        self.assertTrue(has_light_text())
        self.find("#theme").click()

    def test_it_fits_a_phone(self):
        metrics = {"width": 380, "height": 800, "deviceScaleFactor": 1, "mobile": False}
        self.browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
        self.addCleanup(self.browser.execute_cdp_cmd, "Emulation.clearDeviceMetricsOverride", {})
        self.assertLessEqual(self.script("return document.documentElement.scrollWidth"), 380)

    def open_page(self, address):
        """In a tab of its own, so that the other tests keep their page."""
        first = self.browser.current_window_handle
        self.browser.switch_to.new_window("tab")
        self.addCleanup(self.browser.switch_to.window, first)
        self.addCleanup(self.browser.close)
        self.browser.get(address)
        self.script(UNFOLD_SECTIONS)

    def test_tiles_show_their_values_to_the_pointer_and_the_keyboard(self):
        self.open_page(self.fabric_address)
        self.assertEqual(self.hover("#run-1 .map .h4"), ["node03, rail 2", "19.80 GB/s, 40% of its peers"])
        self.assertEqual(self.hover("#run-1 .map .broken"), [HOSTILE_SHOWN + ", rail 1", "hung in 2 of 2 experiments"])
        self.assertEqual(self.hover("#run-1 .pairs .h4")[0], "node03 → node04, rail 2")
        self.assertEqual(self.hover("#run-1 .pairs th ~ td"), ["node01 × node01", "not measured"])
        self.assertEqual(self.hover("h1"), [])
        self.find("#run-2 .tiles").send_keys(DOWN, RIGHT, RIGHT)
        self.assertEqual(self.tip()[0], "node003, rail 2")
        self.assertEqual(self.script("return [document.images.length, document.scripts.length]"), [0, 1])

    def test_tiles_differ_in_lightness_in_both_themes_and_fit_on_paper(self):
        self.open_page(self.fabric_address)
        tones = [f".swatches .{tone}" for tone in ("h0", "h1", "h2", "h3", "h4", "broken")]
        for media, scheme, darkens in (("screen", "light", True), ("screen", "dark", False), ("print", "dark", True)):
            self.emulate(media, scheme)
            levels = [brightness(self.find(tone).value_of_css_property("background-color")) for tone in tones]
            steps = [one - other if darkens else other - one for one, other in itertools.pairwise(levels)]
            self.assertGreater(min(steps), 0.04, (media, scheme))
        a4 = {"width": 688, "height": 1016, "deviceScaleFactor": 1, "mobile": False}
        self.browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", a4)
        for figure in self.browser.find_elements("css selector", ".map"):
            table = figure.find_element("css selector", "table")
            self.assertLessEqual(table.rect["width"], figure.rect["width"])
            self.assertLessEqual(figure.rect["height"], a4["height"])

    def test_blamed_gpus_come_first_and_open_and_unknown_readings_are_not_drawn(self):
        self.open_page(self.burn_address)
        cards = self.browser.find_elements("css selector", "#telemetry .card")
        titles = [card.find_element("css selector", "h3").text for card in cards]
        gpus = [f"GPU {number} on {HOSTILE_SHOWN}" for number in "53012467"]
        self.assertEqual(titles, [*gpus[:2], "All 8 GPUs", *gpus[2:]])
        self.assertEqual([card.get_property("open") for card in cards], [True] * 3 + [False] * 6)
        self.assertEqual([len(card.find_elements("css selector", "figure")) for card in cards], [3] * 7 + [0, 3])
        self.assertIn("The power is unknown", cards[7].get_property("textContent"))
        tip = self.hover("#telemetry .card:nth-of-type(2) .alarm use")
        self.assertEqual(tip[:3] + tip[4:], ["30 s, compute", "clock", "1,350 MHz", "software thermal slowdown"])
        self.assertEqual(self.script("return [document.images.length, document.scripts.length]"), [0, 1])
        metrics = {"width": 380, "height": 800, "deviceScaleFactor": 1, "mobile": False}
        self.browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
        self.assertLessEqual(self.script("return document.documentElement.scrollWidth"), 380)

    def test_phases_and_errors_are_marked_at_their_times(self):
        self.open_page(self.burn_address)
        chart = self.find("#telemetry figure")
        frame = chart.find_element("css selector", ".frame > svg").rect

        def seconds_at(selector):
            boxes = self.script(
                "return [...arguments[0].querySelectorAll(arguments[1])].map((each) => each.getBBox().x)",
                chart,
                selector,
            )
            return [round(60 * x / frame["width"], 1) for x in boxes]

        phases = [each.text for each in chart.find_elements("css selector", ".band text")]
        self.assertEqual(phases, ["compute", "memory", "collectives", "overlap"] * 2)
        self.assertEqual(seconds_at("rect.band")[:4], [0.5, 11.5, 17.5, 21.5])
        self.assertEqual(seconds_at(".frame .mark"), [40, 40])
        self.assertIn("40 s: Xid 48 (an ECC error)", chart.text)
        self.assertIn("limit, 700 W", chart.text)

    def test_a_band_ends_between_the_two_sizes_at_which_nccl_chose_differently(self):
        self.open_page(self.tuning_address)
        chart = self.find("#run-1 figure:nth-child(4)")
        bands = chart.find_elements("css selector", "rect.band")
        labels = [each.text for each in chart.find_elements("css selector", ".band text")]
        self.assertEqual(labels, ["Tree/LL", "Ring/Simple"])
        markers = chart.find_elements("css selector", ".frame .s0 use")
        at = {each.get_attribute("data-at"): each.rect["x"] + each.rect["width"] / 2 for each in markers}
        self.assertAlmostEqual(bands[0].rect["x"], (at["8 B"] + at["64 B"]) / 2, delta=1)
        self.assertAlmostEqual(bands[1].rect["x"], (at["32 KiB"] + at["256 KiB"]) / 2, delta=1)

    def test_every_timed_candidate_is_plotted_and_named_as_text(self):
        self.open_page(self.tuning_address)
        traces = self.browser.find_elements("css selector", "#run-1 figure:nth-child(2) .frame .trace")
        counts = {each.get_attribute("data-name"): len(each.find_elements("css selector", "use")) for each in traces}
        self.assertEqual(counts, {"NCCL's default": 10, "recommended": 3, "other candidates": 17})
        tip = self.hover("#run-1 figure:nth-child(2) .s1 use")
        self.assertEqual((tip[0], tip[3]), ("32 KiB", "recommended"))
        self.assertRegex(tip[4], r"^\+12.0% \(=1\+1.*<img src=x.*/LL128 on 8 channels\)$")
        self.assertEqual(self.script("return [document.images.length, document.scripts.length]"), [0, 1])
        metrics = {"width": 380, "height": 800, "deviceScaleFactor": 1, "mobile": False}
        self.browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
        self.assertLessEqual(self.script("return document.documentElement.scrollWidth"), 380)


if __name__ == "__main__":
    if missing := chromium.what_is_missing():
        print(f"Skipped: this needs {', '.join(missing)}. Run scripts/packages.sh install browser.")
        sys.exit(SKIPPED)
    unittest.main()
