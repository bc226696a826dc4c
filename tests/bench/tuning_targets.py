#!/usr/bin/env python3
"""Checks the three targets of --tune with the built allreduce_test, on the stand-in NCCL and its virtual clock."""

import argparse
import csv
import os
import random
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

WITH_FAKE_GPUS = Path(__file__).resolve().parents[1] / "fake_gpu" / "with-fake-gpus"
SIZES = [2**power for power in range(11, 21)]
PLANTED_SIZES = 4
CALLS_OF_A_ROW = 22  # a default sweep's row has a warm-up, 20 timed calls and a verification call
CANDIDATES_OF_A_COMBINATION = 5  # NCCL's number of channels, and four others
COMBINATIONS = [(algo, proto) for algo in ("tree", "ring") for proto in ("ll", "ll128", "simple")]


class Tuning:
    """One run: its rows of /tuning, the lines of its file, and every call that rank 0 made."""

    def __init__(self, build, seed, gain=None):
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            settings = {
                "FAKE_GPU_LIBS": str(build / "fake_gpu"),
                "FAKE_GPU_VIRTUAL_CLOCK": "1",
                "FAKE_NCCL_NOISE_PERCENT": "3",
                "FAKE_NCCL_SEED": str(seed),
                "FAKE_NCCL_TRACE": str(folder / "trace"),
                **({"FAKE_NCCL_GAIN": gain} if gain else {}),
            }
            command = [WITH_FAKE_GPUS, "--gpus", "2", build / "bin" / "allreduce_test", "-g", "2", "--results", "r.h5"]
            command += ["-b", str(SIZES[0]), "-e", str(SIZES[-1]), "--tune", "tuning.csv"]
            run = subprocess.run(
                command, cwd=folder, env=os.environ | settings, capture_output=True, text=True, timeout=300
            )
            if run.returncode != 0:
                sys.exit(f"allreduce_test failed with seed {seed}:\n{run.stdout}{run.stderr}")
            export = [build / "bin" / "rollcall", "export", "r.h5", "--format", "csv"]
            rows = csv.DictReader(subprocess.check_output(export, cwd=folder, text=True, timeout=60).splitlines())
            self.rows = [
                {key.removeprefix("tuning_"): value.lower() for key, value in row.items() if key.startswith("tuning_")}
                for row in rows
                if row["tuning_outcome"]
            ]
            lines = (folder / "tuning.csv").read_text().splitlines()
            self.rules = [line.split(",") for line in lines if line.startswith("allreduce,")]
            trace = (line.split() for line in (folder / "trace").read_text().splitlines())
            self.calls = [
                dict(word.lower().split("=") for word in words[2:])
                for words in trace
                if words[1:3] == ["ncclChoice", "rank=0"]
            ]

    def recommendation(self, size):
        return next(((rule[3], rule[4]) for rule in self.rules if int(rule[1]) <= size <= int(rule[2])), None)

    def time_shares(self):
        """The search's time over that of a row for every candidate, and of a row for each different choice."""

        def choice(call):
            return call["bytes"], call["algo"], call["proto"], call["channels"]

        times = {choice(row): float(row["time_us"]) for row in self.rows}
        # The ordinary table, out of place and in place, comes before the search.
        spent = sum(times[choice(call)] for call in self.calls[2 * CALLS_OF_A_ROW * len(SIZES) :])
        by_combination = {}
        for row in self.rows:
            by_combination.setdefault(choice(row)[:3], []).append(float(row["time_us"]))
        # A number of channels that was not tried counts with its combination's least time.
        whole = sum(
            sum(each) + (CANDIDATES_OF_A_COMBINATION - len(each)) * min(each) for each in by_combination.values()
        )
        return spent / (CALLS_OF_A_ROW * whole), spent / (CALLS_OF_A_ROW * sum(times.values()))


def trial(build, seed):
    """Returns whether there was a false alarm, whether the gain was found, and the shares of the time."""
    plain = Tuning(build, 2 * seed)
    draw = random.Random(seed)
    first = draw.randrange(len(SIZES) - PLANTED_SIZES + 1)
    sizes = SIZES[first : first + PLANTED_SIZES]
    defaults = [
        (row["algo"], row["proto"]) for row in plain.rows if row["outcome"] == "default" and int(row["bytes"]) in sizes
    ]
    algo, proto = draw.choice([each for each in COMBINATIONS if each not in defaults])
    planted = Tuning(build, 2 * seed + 1, f"{algo},proto={proto},percent=15,from={sizes[0]},to={sizes[-1]}")
    found = all(planted.recommendation(size) == ((algo, proto) if size in sizes else None) for size in SIZES)
    return bool(plain.rules), found, *planted.time_shares()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("trials", type=int, nargs="?", default=20)
    parser.add_argument("first_seed", type=int, nargs="?", default=900001)
    arguments = parser.parse_args()
    if arguments.trials < 1:
        parser.error("there must be at least one trial")
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.trials)
    trials = [trial(arguments.build.resolve(), seed) for seed in seeds]
    false_alarms, found, shares, shares_of_different = zip(*trials, strict=True)
    targets = [
        (f"found in {sum(found)} of {len(seeds)} trials", statistics.fmean(found) >= 0.99),
        (f"false alarms in {sum(false_alarms)} of {len(seeds)} trials", statistics.fmean(false_alarms) <= 0.01),
        (f"time {statistics.fmean(shares):.2f} of the whole, at most {max(shares):.2f}", max(shares) <= 1 / 3),
    ]
    for text, holds in targets:
        print(f"{text}: {'holds' if holds else 'MISSED'}")
    print(f"time {statistics.fmean(shares_of_different):.2f} if candidates that run the same choice count once")
    return 0 if all(holds for _, holds in targets) else 1


if __name__ == "__main__":
    sys.exit(main())
