"""The commands on many jobs under one URL: their growth, and their round trips."""

import uuid
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import flink_format
from proxy import Link, Proxy
from scenario import Bench, Steps, new_bench

# Each job of a fleet keeps three checkpoints. Each of those replaced one of its shared files.
JOB_CHECKPOINTS = (2, 3, 4)
JOB_FILES = 10
DISTANT_JOBS = 100
LATENCY_S = 0.1

# What is run on a fleet, with its URL after the verb. Those that delete come last.
FLEET_COMMANDS = (
    "ls",
    "ls --json",
    "latest",
    "latest --savepoints --sound",
    "verify",
    "du",
    "gc --older-than 0",
    "prune --older-than 0",
    "gc --older-than 0 --delete",
    "prune --older-than 0 --delete",
)


def save_job(bench: Bench, number: int) -> None:
    source, job = bench.scratch / f"source-{number}", f"{bench.job}/ckpt/{uuid.uuid4().hex}"
    source.mkdir()
    for name in range(JOB_FILES):
        (source / str(name)).write_text(f"{name:100}")
    for checkpoint in (1, *JOB_CHECKPOINTS):
        (source / "0").write_text(f"{checkpoint:{100 + checkpoint}}")
        bench.ckpt("save", source, job, "--incremental")
    bench.ckpt("rm", f"{job}/chk-1")


def put_flink_job(bench: Bench, _number: int) -> None:
    job = f"flink/{uuid.uuid4().hex}"
    names = [f"{job}/shared/{uuid.uuid4()}" for _ in range(JOB_FILES + len(JOB_CHECKPOINTS))]
    for name in names:
        bench.put(name, b"x")
    for checkpoint in JOB_CHECKPOINTS:
        used = {f"{bench.job}/{name}": 1 for name in names[checkpoint - 1 :][:JOB_FILES]}
        bench.put(f"{job}/chk-{checkpoint}/_metadata", flink_format.checkpoint(used, checkpoint))


FLEETS = {"ckpt": save_job, "flink": put_flink_job}


def make_fleet(bench: Bench, kind: str) -> None:
    """Each job has one object of garbage."""
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda number: FLEETS[kind](bench, number), range(bench.size)))


def run_on_fleet(bench: Bench, kind: str) -> Steps:
    for command in FLEET_COMMANDS:
        verb, *flags = command.split()
        yield f"`{command}`", bench.ckpt(verb, f"{bench.job}/{kind}", *flags)


def jobs(bench: Bench) -> Steps:
    for kind, owner in (("ckpt", "ckpt's"), ("flink", "Flink's")):
        make_fleet(bench, kind)
        yield from ((f"{label}, {owner}", cost) for label, cost in run_on_fleet(bench, kind))


def print_round_trips(build: Path) -> None:
    """A command's time behind a slow link, in multiples of its latency, CPU time included."""
    cells: dict[str, list[str]] = {}
    with (
        new_bench(DISTANT_JOBS, "minio", build) as bench,
        Proxy(link=Link(LATENCY_S), store_url=bench.environment["AWS_ENDPOINT_URL"]) as proxy,
    ):
        distant = replace(bench, environment=bench.environment | proxy.environment)
        for kind in FLEETS:
            make_fleet(bench, kind)
            for label, cost in run_on_fleet(distant, kind):
                cells.setdefault(label, []).append(
                    f"{cost.seconds / LATENCY_S:.0f} ({cost.requests:,} requests)"
                )
    print(f"\n| Round trips on {DISTANT_JOBS} jobs | ckpt's | Flink's |\n|---|---|---|")
    for label, each in cells.items():
        print(f"| {label} | {' | '.join(each)} |", flush=True)
