"""Writes the files of a made-up training job: two hosts with two ranks each, as tp=2, dp=2.

Run as a program, it writes a job that hung and a healthy one into the two folders that it is given.
"""

import pickle
import sys
from pathlib import Path

GROUPS = {"0": ("default_pg", [0, 1, 2, 3]), "1": ("tp", [0, 1]), "2": ("tp", [2, 3])}
GROUPS |= {"3": ("dp", [0, 2]), "4": ("dp", [1, 3])}
# 5 March 2026, 11:50 UTC. The ranks time out 10 minutes later.
HANG_NS = 1_772_711_400 * 10**9


def host_of(rank):
    return f"node0{1 + rank // 2}"


def dump_of(rank, finished, unfinished):
    """Of a rank that makes an allreduce in tp and then one in dp, again and again."""
    names = ["0", str(1 + rank // 2), str(3 + rank % 2)]
    entries = []
    for index in range(finished + unfinished):
        pg_id = 1 + index % 2
        sizes, types = [[65536 * pg_id]], ["BFloat16"]
        entries.append(
            {
                "record_id": index,
                "pg_id": pg_id,
                "process_group": (names[pg_id], GROUPS[names[pg_id]][0]),
                "collective_seq_id": 1 + index // 2,
                "p2p_seq_id": 0,
                "op_id": 1 + index // 2,
                "profiling_name": "nccl:all_reduce",
                "time_created_ns": HANG_NS + index,
                "input_sizes": sizes,
                "input_dtypes": types,
                "output_sizes": sizes,
                "output_dtypes": types,
                "state": "completed" if index < finished else "scheduled",
                "retired": index < finished,
                "timeout_ms": 600_000,
                "is_p2p": False,
            }
        )
    config = {name: {"name": name, "desc": GROUPS[name][0], "ranks": str(GROUPS[name][1])} for name in names}
    return {"version": "2.10", "pg_config": config, "pg_status": {}, "entries": entries}


def nccl_lines(rank):
    head = f"{host_of(rank)}:70{rank}:70{rank} [{rank % 2}] NCCL INFO "
    identity = f"comm 0xa rank {rank} nranks 4 cudaDev {rank % 2} nvmlDev {rank % 2} busId {rank % 2 + 1}b000"
    texts = [f"Bootstrap: Using eth0:192.0.2.{1 + rank // 2}<0>", "NCCL version 2.28.9+cuda13.0", "Using network IB"]
    texts.append(f"ncclCommInitRank {identity} commId 0x1 - Init COMPLETE")
    return "".join(f"{head}{text}\n" for text in texts)


def timeout_lines(rank, name, number):
    description, members = GROUPS[name]
    head = f"[rank{rank}]:[E305 12:00:00.100000000 ProcessGroupNCCL.cpp:632] "
    count = 65536 if description == "tp" else 131072
    return (
        f"{head}[Rank {members.index(rank)}] Watchdog caught collective operation timeout: WorkNCCL(SeqNum={number}, "
        f"OpType=ALLREDUCE, NumelIn={count}, NumelOut={count}, Timeout(ms)=600000) ran for 600080 milliseconds before "
        f"timing out.\n{head}[PG ID 1 PG GUID {name}({description}) Rank {members.index(rank)}]  failure detected by "
        f"watchdog at work sequence id: {number} PG status: last enqueued work: {number}, "
        f"last completed work: {number - 1}\n"
    )


def write_job(folder, calls, output=""):
    """`calls` has each rank's numbers of finished and unfinished calls."""
    folder.mkdir()
    for rank, (finished, unfinished) in enumerate(calls):
        (folder / f"rank_{rank}").write_bytes(pickle.dumps(dump_of(rank, finished, unfinished), protocol=2))
    (folder / "train.log").write_text("".join(map(nccl_lines, range(4))) + output)


def write_hung_job(folder):
    """Rank 2 stops after four steps. Ranks 3 and 0 wait for it, and rank 1 for rank 3."""
    output = timeout_lines(3, "2", 5) + timeout_lines(0, "3", 5) + timeout_lines(1, "4", 5)
    write_job(folder, [(9, 1), (9, 1), (8, 0), (8, 1)], output)


def write_healthy_job(folder):
    write_job(folder, [(10, 0)] * 4)


if __name__ == "__main__":
    write_hung_job(Path(sys.argv[1]))
    write_healthy_job(Path(sys.argv[2]))
