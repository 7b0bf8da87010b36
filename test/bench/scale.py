#!/usr/bin/env python3
"""Run each scenario at a tenth of its size and at full size, and print how its costs grow.

Work that is linear shows a ratio of about 10. The store and the files go in $TMPDIR, where the
largest scenario needs 11 GiB.
"""

import argparse
import uuid
from pathlib import Path

import fleet
import flink_format
import processes
from scenario import Bench, Cost, Steps, new_bench

FILES_PER_FOLDER = 1000
ROUND_TRIPS = "round-trips"


def files(bench: Bench) -> Steps:
    source = bench.scratch / "source"
    for number in range(bench.size):
        folder = source / str(number // FILES_PER_FOLDER)
        folder.mkdir(parents=True, exist_ok=True)
        (folder / str(number)).write_text(f"{number:100}")
    save = ("save", source, bench.job, "--incremental")
    yield "`save --incremental`", bench.ckpt(*save)
    yield "The same again, with `--keep 1`", bench.ckpt(*save, "--keep", "1")
    yield "`restore`", bench.ckpt("restore", bench.job, bench.scratch / "target")
    for _ in range(7):
        bench.ckpt(*save)
    yield "Collect, with 8 such checkpoints", bench.step("collect")


def checkpoints(bench: Bench) -> Steps:
    yield "Commit them all, by id", bench.step("fill")
    yield "`latest`", bench.step("latest")
    yield "`list`", bench.step("list")
    yield "`collect`", bench.step("collect")
    yield "Save, and retain all but one", bench.step("save_dropping_one")
    yield "`next_location`", bench.step("next_location")
    yield "Save, and retain only that", bench.step("save_dropping_all")


def flink(bench: Bench) -> Steps:
    """Three retained checkpoints, each of which references the same half of the objects."""
    names = [f"shared/{uuid.uuid4()}" for _ in range(bench.size)]
    for name in names:
        bench.put(name, b"x")
    live = {f"{bench.job}/{name}": 1 for name in names[::2]}
    for number in (7, 8, 9):
        bench.put(f"chk-{number}/_metadata", flink_format.checkpoint(live, number))
    gc = ("gc", bench.job, "--older-than", "0")
    yield "`gc`", bench.ckpt(*gc)
    yield "`gc --delete`", bench.ckpt(*gc, "--delete")


def streams(bench: Bench) -> Steps:
    yield "1 MiB each, in turns on one thread", bench.step("interleave")
    yield "64 KiB each, on a thread each", bench.step("write_on_threads")


def copies(bench: Bench) -> Steps:
    yield "Queue them, then dispose the location", bench.step("abandon_copies")


def stream(bench: Bench) -> Steps:
    yield "Write", bench.step("write_long")
    yield "Read", bench.step("read_long")


SCENARIOS = {
    "files": (files, 100_000, "files"),
    "checkpoints": (checkpoints, 10_000, "checkpoints"),
    "flink": (flink, 100_000, "objects of a Flink job"),
    "jobs": (fleet.jobs, 1000, "jobs"),
    "streams": (streams, 1000, "open streams"),
    "copies": (copies, 20_000, "server-side copies"),
    "stream": (stream, 10 * 1024, "MiB in one stream"),
}


def run(name: str, size: int, store: str, build: Path) -> Steps:
    with new_bench(size, store, build) as bench:
        yield from SCENARIOS[name][0](bench)


def print_growth(name: str, store: str, build: Path) -> None:
    _, size, unit = SCENARIOS[name]
    print(f"\n| {size:,} {unit} ({store}) | Time | CPU | Requests | Peak MiB |")
    print("|---|---|---|---|---|", flush=True)
    tenths = dict(run(name, size // 10, store, build))
    for label, full in run(name, size, store, build):
        print(row(label, tenths[label], full), flush=True)


def row(label: str, tenth: Cost, full: Cost) -> str:
    cells = [
        label,
        f"{full.seconds:.2f} s ({full.seconds / tenth.seconds:.1f}x)",
        f"{full.cpu_seconds:.2f} s ({full.cpu_seconds / tenth.cpu_seconds:.1f}x)",
        f"{tenth.requests:,} / {full.requests:,}",
        f"{tenth.peak_mib:.0f} / {full.peak_mib:.0f}",
    ]
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(prog="ci/scale", description=__doc__)
    parser.add_argument("--build", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--store", choices=("minio", "file"), default="minio")
    names = [*SCENARIOS, ROUND_TRIPS]
    parser.add_argument("scenarios", nargs="*", metavar="SCENARIO", help=", ".join(names))
    arguments = parser.parse_args()
    if unknown := set(arguments.scenarios) - set(names):
        parser.error(f"no scenario {min(unknown)}; choose from: {', '.join(names)}")
    if arguments.store != "minio" and ROUND_TRIPS in arguments.scenarios:
        parser.error(f"{ROUND_TRIPS} needs --store minio")

    processes.unwind_on_signals()
    build = arguments.build.resolve()
    for name in arguments.scenarios or (names if arguments.store == "minio" else SCENARIOS):
        if name == ROUND_TRIPS:
            fleet.print_round_trips(build)
        else:
            print_growth(name, arguments.store, build)


if __name__ == "__main__":
    main()
