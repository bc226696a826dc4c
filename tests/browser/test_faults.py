"""What a vendor gets: the first sections of the HTML report, on the screen and on paper."""

import base64
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import chromium
from made_up import HOSTILE, HOSTILE_SHOWN, made_up_run, write_results
from programs import BIN

SKIPPED = 77
PAPER_INCHES = {"A4": (8.27, 11.69), "Letter": (8.5, 11)}


def made_up_faults(day, kinds, hosts=40, words=90):
    """`kinds` gives the kind of fault in the GPU of some hosts, by their numbers. Each finding has that many words."""
    names = [{"host": f"rack01-node{n:04}", "uuid": f"GPU-{n:08x}-aaaa-bbbb-cccc-0123456789ab"} for n in range(hosts)]
    gpu = {"kind": "gpu", "name": "GPU 0", "model": "Made-up GPU 80GB HBM3", "firmware": "96.00.74.00.01"}
    figure = {"value": 480.0, "peer_value": 600.0, "unit": "TFLOP/s"}
    return {
        **made_up_run(day, "INCOMPLETE" if kinds else "PASS", ranks=hosts, hosts=hosts),
        "ranks": [{"rank": n, "device": 0, "model": gpu["model"], **name} for n, name in enumerate(names)],
        "parts": [{**gpu, "serial": f"1654922{n:06}", "pci": "0000:18:00.0", **name} for n, name in enumerate(names)],
        "findings": [
            {"kind": kind, "rank": n, "host": names[n]["host"], "text": f"rank {n}:" + " evidence" * words}
            | {"cause": "part", "symptom": "20% slower in bf16 products", "next_step": "replace the GPU", **figure}
            for n, kind in kinds.items()
        ],
    }


class BrowserTest(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        scratch = tempfile.TemporaryDirectory(prefix="rollcall-test-", ignore_cleanup_errors=True)
        cls.addClassCleanup(scratch.cleanup)
        cls.folder = Path(scratch.name)
        cls.prepare()
        cls.browser = chromium.start(cls.folder / "profile")
        cls.addClassCleanup(cls.browser.quit)

    @classmethod
    def prepare(cls):
        pass

    def tearDown(self):
        self.assertEqual(self.browser.get_log("browser"), [])

    def report(self, *flags):
        command = [BIN / "rollcall", "report", "results.h5", *flags]
        return subprocess.run(command, cwd=self.folder, check=True, stdout=subprocess.PIPE, text=True).stdout

    def open_report(self, *flags):
        self.report("-o", "report.html", *flags)
        self.browser.get((self.folder / "report.html").as_uri())

    def use_a_phone(self):
        metrics = {"width": 380, "height": 800, "deviceScaleFactor": 1, "mobile": False}
        self.browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
        self.addCleanup(self.browser.execute_cdp_cmd, "Emulation.clearDeviceMetricsOverride", {})

    def visible(self, selector):
        return self.browser.execute_script(
            """return [...document.querySelectorAll(arguments[0])]
                 .filter((each) => each.checkVisibility()).map((each) => each.innerText)""",
            selector,
        )

    def printed_pages(self, paper):
        """The text of each page, with single spaces."""
        width, height = PAPER_INCHES[paper]
        pdf = self.browser.execute_cdp_cmd("Page.printToPDF", {"paperWidth": width, "paperHeight": height})["data"]
        command = ["pdftotext", "-raw", "-", "-"]
        text = subprocess.run(command, input=base64.b64decode(pdf), stdout=subprocess.PIPE, check=True).stdout
        return [" ".join(page.split()) for page in text.decode().split("\f")[:-1]]

    def assert_in_order(self, page, pieces):
        """A line may break anywhere, and a hyphen at its end may be dropped."""
        rest = re.sub("[ -]", "", page)
        for piece in pieces:
            _, found, rest = rest.partition(re.sub("[ -]", "", piece))
            self.assertTrue(found, f"{piece} in {page}")


class MadeUpFaultsTest(BrowserTest):
    def open_runs(self, runs, *flags):
        write_results(self.folder / "results.h5", runs)
        self.open_report(*flags)

    def test_of_many_faults_the_first_page_has_the_gravest_and_says_how_many_follow(self):
        kinds = dict.fromkeys(range(30), "SLOW") | {29: "CORRUPT", 17: "HUNG"}
        for words in (20, 500):
            self.open_runs([made_up_faults(day, kinds, words=words) for day in (1, 2, 3)], "--tag", "rack=a")
            for paper in PAPER_INCHES:
                with self.subTest(words=words, paper=paper):
                    pages = self.printed_pages(paper)
                    gravest = ["serial 1654922000029", "against 600 TFLOP/s", "In 3 runs", "--hosts rack01-node0029"]
                    self.assert_in_order(pages[0], ["CORRUPT", "30 hosts are faulty", *gravest, "serial 1654922000017"])
                    (more,) = re.findall(r"(\d+) more faults follow", pages[0])
                    self.assertEqual(pages[0][: pages[0].index("faults follow")].count("To repeat it") + int(more), 30)
                    self.assertLessEqual(len(pages), 4)

    def test_good_hosts_of_a_large_cluster_are_folded_and_not_printed(self):
        self.open_runs([made_up_faults(1, {700: "SLOW"}, hosts=1024)])
        self.assertRegex(self.visible("h1")[0], r"SLOW\s+rack01-node0700 is faulty")
        self.assertEqual(self.visible("#hosts td:first-child"), ["rack01-node0700"])
        self.assertEqual(self.visible("#hosts summary"), ["1,023 more good hosts"])
        self.assertEqual(len(self.printed_pages("Letter")), 1)

    def test_only_what_the_reader_unfolds_is_printed(self):
        self.open_runs([made_up_faults(day, {3: "SLOW"}, hosts=4) for day in (1, 2)])
        self.assertEqual(self.visible("figure"), [])
        self.assertNotIn("Bus bandwidth", " ".join(self.printed_pages("A4")))
        self.browser.find_element("css selector", "#faults dd a").click()
        self.assertTrue(self.visible("#run-1 figure"))
        self.assertIn("Time by rank", " ".join(self.printed_pages("A4")))
        self.assertEqual(self.visible("#settings table"), [])
        self.browser.find_element("css selector", "nav a[href='#settings']").click()
        self.assertTrue(self.visible("#settings table"))
        self.browser.find_element("css selector", "#unfold").click()
        self.assertEqual(self.visible("details:not([open])"), [])

    def test_hostile_text_in_a_fault_stays_text_and_fits_a_phone(self):
        run = made_up_faults(1, {1: "SLOW"}, hosts=4)
        run["findings"][0].update(dict.fromkeys(("symptom", "next_step", "unit", "text"), HOSTILE))
        run["parts"][1]["serial"] = HOSTILE
        self.use_a_phone()
        for flags in ([], ["--host", "rack01-node0001"]):
            self.open_runs([run], *flags)
            self.assertEqual(self.visible("#faults")[0].count(HOSTILE_SHOWN), 6)
            found = "return [document.images.length, document.scripts.length, document.documentElement.scrollWidth]"
            images, scripts, width = self.browser.execute_script(found)
            self.assertEqual((images, scripts), (0, 1))
            self.assertLessEqual(width, 380)

    def test_a_comparison_shows_its_whole_finding_on_a_phone_and_prints_the_slower_figures(self):
        slower = [made_up_run(day) for day in (4, 5, 6)]
        for row in (row for run in slower for row in run["results"][-6:]):
            row["time_us"] *= 1.5
        write_results(self.folder / "old.h5", [made_up_run(day) for day in (1, 2, 3)])
        write_results(self.folder / "new.h5", slower)
        command = [BIN / "rollcall", "compare", "old.h5", "new.h5", "-o", "comparison.html"]
        self.assertEqual(subprocess.run(command, cwd=self.folder, check=False).returncode, 1)
        self.browser.get((self.folder / "comparison.html").as_uri())
        self.assertEqual(self.visible("figure b"), ["Time of one call", "Change in time"])
        self.assertIn("limit", self.visible(".legend li"))
        pieces = ["Slower than the baseline in 6 cases", *self.visible("#findings td:last-child"), "Outcome"]
        self.assert_in_order(" ".join(self.printed_pages("A4")), pieces)
        self.use_a_phone()
        overflow = "const box = document.querySelector('#findings .scroll'); return box.scrollWidth - box.clientWidth"
        self.assertEqual(self.browser.execute_script(overflow), 0)


@unittest.skipUnless(list(Path(os.environ.get("FAKE_GPU_LIBS", "")).glob("libnccl.so*")), "built without CUDA")
class RealCheckTest(BrowserTest):
    @classmethod
    def prepare(cls):
        command = [Path(__file__).with_name("real_check.sh"), BIN]
        done = subprocess.run(command, cwd=cls.folder, capture_output=True, text=True, check=False, timeout=500)
        if done.returncode == SKIPPED:
            raise unittest.SkipTest("namespaces cannot be made here")
        if done.returncode != 6:
            raise AssertionError(done.stdout + done.stderr)

    def gpus(self):
        details = json.loads(self.report("--format", "json"))["details"]
        return {(p["host"], p["name"]): p for each in details for p in each["parts"] if p["kind"] == "gpu"}

    def test_the_first_page_has_all_that_a_vendor_needs(self):
        gpus = self.gpus()
        self.open_report()
        pieces = ["CORRUPT", "3 hosts are faulty: node05, node02 and node03"]
        for host, name, figure, test in [
            ("node05", "GPU 0", "1 wrong element, against 0", "burn"),
            ("node02", "GPU 0", "2 errors", "preflight"),
            ("node03", "GPU 1", "TFLOP/s for its peers (-20.0%)", "burn"),
        ]:
            pieces += [gpus[host, name][key] for key in ("model", "serial", "uuid", "firmware", "pci")]
            pieces += [figure, "UTC", "Next step", f"rollcall run {test} --hosts {host}"]
        for paper in PAPER_INCHES:
            pages = self.printed_pages(paper)
            self.assert_in_order(pages[0], pieces)
            self.assertLessEqual(len(pages), 2)
        self.assertEqual(self.visible("#hosts td:nth-child(2)"), ["bad"] * 3 + ["good"] * 2)
        self.assertEqual(self.visible("#findings"), [])

    def test_the_report_of_one_host_has_nothing_of_the_others(self):
        self.open_report("--host", "node03")
        self.assertRegex(self.visible("h1")[0], r"SLOW\s+node03 is faulty \(GPU 1: 20% slower")
        self.assertIn("-20.0%", self.visible("#figures tbody tr")[0])
        self.assertLessEqual(len(self.printed_pages("Letter")), 2)
        gpus = self.gpus()
        self.assertEqual(len(gpus), 10)
        for form in ("html", "md", "json"):
            text = self.report("--host", "node03", "--format", form)
            self.assertNotRegex(text, "CORRUPT|ERROR|node02|node05")
            for (host, _), gpu in gpus.items():
                self.assertEqual([gpu["serial"] in text, gpu["uuid"] in text], [host == "node03"] * 2)

    def test_a_good_host_among_bad_ones_passes(self):
        text = self.report("--host", "node01")
        self.assertRegex(text, r"\A# PASS: node01 passed\n")
        self.assertNotIn("uncovered", text)


if __name__ == "__main__":
    if missing := chromium.what_is_missing() + ([] if shutil.which("pdftotext") else ["pdftotext"]):
        print(f"Skipped: this needs {', '.join(missing)}. Run scripts/packages.sh install browser.")
        sys.exit(SKIPPED)
    unittest.main()
