"""Runs that recorded NCCL's choice, for `write_results`."""

import numpy
from made_up import SIZES, made_up_run, time_us

FIRST_RING_SIZE = 256 << 10
GAINS = {32 << 10: 12.0, 256 << 10: 15.0, 2 << 20: 18.0}


def choice_at(size):
    algo, proto = ("Tree", "LL") if size < FIRST_RING_SIZE else ("Ring", "Simple")
    return {"algo": algo, "proto": proto, "channels": 1 if size < 4096 else 16}


def made_up_choices(day, large_algo="Ring", slowness=1.0):
    """The choice at the smallest size is not known. `slowness` applies from FIRST_RING_SIZE on."""
    run = made_up_run(day)
    for row in run["results"]:
        row.update(choice_at(row["bytes"]))
        if row["bytes"] == SIZES[0]:
            row.update(algo="", proto="", channels=0)
        if row["bytes"] >= FIRST_RING_SIZE:
            row.update(algo=large_algo, time_us=row["time_us"] * slowness)
    return run


def made_up_tuning(day, winner="Tree"):
    """`winner` with LL128 on 8 channels gains at the sizes of GAINS. NVLS is refused, and the others lose."""

    def candidate(size, outcome, gain, **choice):
        time = 0.0 if outcome == "refused" else time_us(size) / (1 + gain / 100)
        row = {"bytes": numpy.uint64(size), **choice_at(size), "requested_channels": 0, **choice, "outcome": outcome}
        return {**row, "samples": 8, "time_us": time, "busbw": time and size / time / 500, "gain_percent": gain}

    rows = []
    for nth, size in enumerate(SIZES):
        outcome = "recommended" if size in GAINS else "measured"
        rows += [
            candidate(size, "default", 0.0),
            candidate(
                size, outcome, GAINS.get(size, -3.0), algo=winner, proto="LL128", channels=8, requested_channels=8
            ),
            candidate(size, "dropped", -10.0 - 5 * nth, algo="Ring", proto="LL"),
            candidate(size, "refused", 0.0, algo="NVLS", proto="Simple", channels=0),
        ]
    run = made_up_choices(day)
    return {**run, "facts": [*run["facts"], {"host": "", "key": "tuning.nodes", "value": "2"}], "tuning": rows}
