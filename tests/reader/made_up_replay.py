"""A run of replay_test that never ran."""

import numpy
from made_up import made_up_run


def made_up_replay(day, groups=4, kinds=2, periods=3, slow=None, digest="0123abcd", text=None):
    """Groups of two ranks, each on a host. A call of kind k takes 100 * (k + 1) us, and twice that in group `slow`."""

    def row(period, call, members, size, time_us, share):
        return {
            "period": period,
            "call": call,
            "group": "" if call == "step" else text or "tp",
            "members": members,
            "ranks": 2,
            "bytes": numpy.uint64(size),
            "dtype": "bfloat16",
            "op": "sum",
            "calls_per_step": numpy.int64(1),
            "steps": numpy.int64(10),
            **dict.fromkeys(("time_us", "time_low_us", "time_high_us", "time_max_us"), float(time_us)),
            "share_percent": float(share),
            "busbw": size / time_us / 1e3,
            "wrong": numpy.int64(0),
        }

    step_us = 50 * kinds * (kinds + 1)
    rows = []
    for period in range(periods):
        rows.append(row(period, "step", "", 0, step_us, 100))
        for kind in range(1, kinds + 1):
            rows.append(row(period, "allreduce", "", kind << 20, 100 * kind, 1e4 * kind / step_us))
            rows += [
                row(period, "allreduce", f"{2 * n}-{2 * n + 1}", kind << 20, 100 * kind * (2 if n == slow else 1), 0)
                for n in range(groups)
            ]
    facts = {"workload": text or "job", "digest": digest, "layout": text or "tp=2", "load": "none"}
    if slow is not None:
        facts["slow_group"] = f"allreduce of 1 MiB (bfloat16 sum) in tp on ranks {2 * slow}-{2 * slow + 1}"
    verdict = "PASS" if slow is None else "SLOW"
    columns = {"test": "replay", "command": "replay_test job.yaml", "ranks": 2 * groups, "hosts": groups}
    return {
        **made_up_run(day, verdict, measures=False, **columns),
        "ranks": [
            {"rank": rank, "host": f"node{rank // 2:04}", "device": rank % 2, "model": "Made-up GPU"}
            for rank in range(2 * groups)
        ],
        "facts": [{"host": "", "key": f"replay.{key}", "value": value} for key, value in facts.items()],
        "replay": rows,
    }
