#!/usr/bin/env python3
"""Run ckpt and its peers in turns on one MinIO, and print medians and ratios.

The store and the files go in $TMPDIR, which needs 4 GiB.
"""

import argparse
import filecmp
import os
import shutil
import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import median

import chart
import clients
import flink_race
import in_place
import measure
import one_loop
import portable
import processes
import proxy
import servers
from incremental import incremental
from report import Row, Samples, heading, row

KIB = 1 << 10
MIB = 1 << 20
GIB = 1 << 30
CLOUD = proxy.Link(latency_s=0.03, bytes_per_s=50 * MIB)
STALLING = replace(CLOUD, stall_every=16, stall_s=5)
CLIENTS = ("ckpt", "aws-c-s3", "s5cmd")


@dataclass(frozen=True)
class Site:
    """A store, perhaps behind a link, and a folder to work in."""

    build: Path
    scratch: Path
    server: servers.Server
    link: proxy.Proxy | None

    def job(self, prefix: str) -> clients.Job:
        environment = self.server.client_environment() | (
            self.link.environment if self.link else {}
        )
        bucket = self.server.client.bucket
        return clients.Job(bucket, prefix, self.scratch / "in", self.scratch / "out", environment)

    def step(self, name: str, count: int) -> measure.Run:
        job = self.job("engine")
        command: clients.Command = [self.build / "test/bench/.libs/step", name, job.url, str(count)]
        return measure.run(command, measure.uninstalled(self.build, job.environment))

    def make_files(self, count: int, size: int) -> None:
        (self.scratch / "in").mkdir()
        for number in range(count):
            with (self.scratch / "in" / f"{number:04}").open("wb") as file:
                for done in range(0, size, MIB):
                    file.write(os.urandom(min(MIB, size - done)))

    def stored_bytes(self) -> int:
        """Of the first page of the listing, which is 1,000 objects."""
        page = self.server.client.request("GET", query={"list-type": "2"})
        return sum(map(int, page.texts("Contents/Size")))

    def empty(self) -> None:
        direct = replace(self, link=None).job("")
        clients.S5cmd(self.build).run(direct, "rm", f"{direct.url}*")
        shutil.rmtree(direct.target, ignore_errors=True)


@dataclass(frozen=True)
class Bench:
    build: Path
    runs: int

    @contextmanager
    def site(
        self, link: proxy.Link | None = None, kind: type[servers.Server] = servers.MinIO
    ) -> Iterator[Site]:
        with ExitStack() as stack:
            scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="ckpt-bench-")))
            server = stack.enter_context(servers.running(kind))
            relay = None
            if link:
                relay = stack.enter_context(
                    proxy.Proxy(link=link, store_url=server.client.endpoint)
                )
            yield Site(self.build, scratch, server, relay)

    def race(self, site: Site, also: Callable[[Samples], None] | None = None) -> Samples:
        """The clients take turns at going first, so that the order of runs favours none of them."""
        samples: Samples = defaultdict(lambda: defaultdict(list))
        order = [kind(self.build) for kind in (clients.Ckpt, clients.AwsCS3, clients.S5cmd)]
        for turn in range(self.runs):
            for client in order[turn % 3 :] + order[: turn % 3]:
                for figure, value in save_and_restore(site, client):
                    samples[figure][client.name].append(value)
            if also:
                also(samples)
        return samples


def save_and_restore(site: Site, client: clients.Client) -> Iterator[tuple[str, float]]:
    job = site.job(client.name)
    peak_mib = 0.0
    for verb, action in (("Save", client.save), ("Restore", client.restore)):
        requests = len(site.link.log) if site.link else 0
        run = action(job)
        peak_mib = max(peak_mib, run.peak_mib)
        yield f"{verb} wall, s", run.seconds
        yield f"{verb} CPU, s", run.cpu_seconds
        if site.link:
            yield f"{verb} requests", len(site.link.log) - requests
    yield "Peak memory, MiB", peak_mib

    names = sorted(os.listdir(job.source))
    if filecmp.cmpfiles(job.source, job.target, names, shallow=False)[0] != names:
        sys.exit(f"{client.name} restored other bytes than it saved")
    filecmp.clear_cache()
    site.empty()


def direct_rows(work: str, samples: Samples) -> Iterator[Row]:
    yield row(work, samples, "Save CPU, s", most_ratio=0.6)
    yield row(work, samples, "Save wall, s", most_ratio=0.65)
    yield row(work, samples, "Restore CPU, s", most_ratio=1.0)
    yield row(work, samples, "Restore wall, s", most_ratio=0.9)
    yield row(work, samples, "Peak memory, MiB", most_value=48)


def files(bench: Bench) -> Iterator[Row]:
    with bench.site() as site:
        site.make_files(16, 64 * MIB)
        yield from direct_rows("16 x 64 MiB, direct", bench.race(site))


def large(bench: Bench) -> Iterator[Row]:
    def stream(samples: Samples) -> None:
        run = site.step("write_long", GIB // MIB)
        site.step("read_long", GIB // MIB)
        site.empty()
        samples["CPU, s"] = {**samples["Save CPU, s"], "ckpt": samples["CPU, s"]["ckpt"]}
        samples["CPU, s"]["ckpt"].append(run.cpu_seconds)
        samples["Buffers, MiB"]["ckpt"].append(int(run.lines[-2]) / MIB)
        samples["Whole process, MiB"]["ckpt"].append(run.peak_mib)

    with bench.site() as site:
        site.make_files(1, GIB)
        samples = bench.race(site, stream)
    yield from direct_rows("1 x 1 GiB, direct", samples)
    work = "1 GiB stream, 32 KiB writes"
    yield row(work, samples, "CPU, s", most_ratio=1.0)
    yield row(work, samples, "Buffers, MiB", most_value=64)
    yield row(work, samples, "Whole process, MiB")


def small(bench: Bench) -> Iterator[Row]:
    with bench.site(CLOUD) as site:
        site.make_files(1000, 64 * KIB)
        samples = bench.race(site)
    work = "1,000 x 64 KiB, cloud link"
    yield row(work, samples, "Save wall, s", most_ratio=0.3)
    yield row(work, samples, "Restore wall, s", most_ratio=0.3)
    yield row(work, samples, "Save requests", most_value=50)


def stalls(bench: Bench) -> Iterator[Row]:
    with bench.site(STALLING) as site:
        site.make_files(32, 4 * MIB)
        samples = bench.race(site)
    work = "32 x 4 MiB, cloud link, stalls"
    yield row(work, samples, "Save wall, s", most_ratio=0.25)
    yield row(work, samples, "Restore wall, s", most_ratio=0.25)

    def requests(client: clients.Client) -> float:
        figures = (each for _ in range(bench.runs) for each in save_and_restore(site, client))
        return sum(value for figure, value in figures if figure.endswith("requests"))

    with bench.site(CLOUD) as site:
        site.make_files(32, 4 * MIB)
        usual = requests(clients.Ckpt(bench.build))
        unhedged = requests(clients.Ckpt(bench.build, "-o", "hedge=false"))
    percent = {"ckpt": 100 * (usual / unhedged - 1)}
    yield Row("The same, no stalls", "Extra requests, %", percent, most_value=5)


def commit(bench: Bench) -> Iterator[Row]:
    # The latency dwarfs all other costs, so the time divided by it is the number of round trips.
    slow = proxy.Link(latency_s=0.2)
    with bench.site(slow) as site:
        seconds = median(int(site.step("finalize", 1).lines[-2]) / 1e6 for _ in range(bench.runs))
    trips = {"ckpt": float(round(seconds / slow.latency_s))}
    yield Row("Finalize, state uploaded", "Round trips", trips, most_value=2)

    with bench.site() as site:
        site.step("write_objects", 10_000)
        requests = {"ckpt": float(site.step("dispose", 10_000).lines[-1])}
    yield Row("Dispose of 10,000 objects", "Requests", requests, most_value=30)


def frequent(bench: Bench) -> Iterator[Row]:
    checkpoints = 100
    for work, step, neighbours in (
        ("Commit 100 KiB and retain 3", "cycle_exclusive", 0),
        ("The same with shared state", "cycle_shared", 0),
        ("The same beside 50 other jobs", "cycle_shared", 50),
    ):
        with bench.site() as site:
            if neighbours:
                site.step("add_neighbours", neighbours)
            requests = int(site.step(step, checkpoints).lines[-2]) / checkpoints
        yield Row(work, "Requests for each", {"ckpt": requests}, most_value=8)

    slow = proxy.Link(latency_s=0.2)
    with bench.site(slow) as site:
        runs = [site.step("commit_as_owner", 1) for _ in range(bench.runs)]
    trips = round(median(int(run.lines[-2]) / 1e6 for run in runs) / slow.latency_s)
    yield Row("From next_location to durable", "Round trips", {"ckpt": trips}, most_value=3)


def loop(bench: Bench) -> Iterator[Row]:
    return one_loop.rows(bench.build, bench.runs)


def random_reads(bench: Bench) -> Iterator[Row]:
    with bench.site() as site:
        job = site.job("engine")
        command: clients.Command = [bench.build / "test/bench/.libs/random_reads", job.url]
        run = measure.run(command, measure.uninstalled(bench.build, job.environment))
    fetched = {"ckpt": max(map(int, run.lines[-2:])) / MIB}
    yield Row("1,000 random reads of 4 KiB in 128 MiB", "Fetched, MiB", fetched, most_value=32)


def tls(bench: Bench) -> Iterator[Row]:
    with bench.site(kind=servers.SecureMinIO) as site:
        site.make_files(1, GIB)
        samples = bench.race(site)
    for each in direct_rows("1 x 1 GiB, TLS", samples):
        has_target = each.figure == "Restore wall, s"
        yield each if has_target else replace(each, most_ratio=None, most_value=None)


def flink(bench: Bench) -> Iterator[Row]:
    for name, link, most_ratio in (("direct", None, 0.45), ("cloud link", CLOUD, 0.55)):
        with bench.site(link) as site:
            store = site.server.client
            endpoint = site.link.url if site.link else store.endpoint
            samples = flink_race.race(bench.build, site.scratch, store, endpoint, bench.runs)
        work = f"Flink, {name}"
        yield row(work, samples, "Checkpoint, s", most_ratio=most_ratio)
        yield row(work, samples, "Restore, s", most_ratio=0.7)
        yield row(work, samples, "Process CPU, s", most_ratio=1.0)


def flink_tls(bench: Bench) -> Iterator[Row]:
    with bench.site(kind=servers.SecureMinIO) as site:
        store = site.server.client
        samples = flink_race.race(bench.build, site.scratch, store, store.endpoint, bench.runs)
    for figure in samples:
        yield row("Flink, TLS", samples, figure)


def sink(bench: Bench) -> Iterator[Row]:
    with bench.site() as site:
        store = site.server.client
        samples = flink_race.race(
            bench.build, site.scratch, store, store.endpoint, bench.runs, is_sink=True
        )
    yield row("FileSink, direct", samples, "Wall, s", most_ratio=0.8)
    yield row("FileSink, direct", samples, "Process CPU, s", most_ratio=0.5)


def portable_build(bench: Bench) -> Iterator[Row]:
    return portable.rows(bench, save_and_restore)


WORKS = {
    work.__name__: work
    for work in (
        files,
        large,
        small,
        stalls,
        commit,
        frequent,
        loop,
        incremental,
        in_place.in_place,
        random_reads,
        tls,
        flink,
        flink_tls,
        sink,
        portable_build,
    )
}
COLUMNS: dict[str, tuple[str, ...]] = {
    "loop": one_loop.CLIENTS,
    "in_place": in_place.CLIENTS,
    "flink": flink_race.CLIENTS,
    "flink_tls": flink_race.CLIENTS,
    "sink": flink_race.SINK_CLIENTS,
    "portable_build": portable.CLIENTS,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="ci/bench", description=__doc__)
    parser.add_argument("--build", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--runs", type=int, default=5, help="of each client, for the median")
    parser.add_argument("--chart", type=Path, help="an SVG file to draw the ratios of times in")
    parser.add_argument("works", nargs="*", metavar="WORK", help=", ".join(WORKS))
    arguments = parser.parse_args()
    if unknown := set(arguments.works) - set(WORKS):
        parser.error(f"no work {min(unknown)}; choose from: {', '.join(WORKS)}")

    processes.unwind_on_signals()
    bench = Bench(arguments.build.resolve(), arguments.runs)
    ratios = []
    columns = None
    for name in arguments.works or WORKS:
        if (wanted := COLUMNS.get(name, CLIENTS)) != columns:
            columns = wanted
            print(f"\n{heading(columns)}")
        for each in WORKS[name](bench):
            print(each.line(wanted), flush=True)
            is_charted = each.figure.endswith(", s") and wanted != portable.CLIENTS
            if is_charted and each.ratio is not None:
                ratios.append((f"{each.work}: {each.figure.removesuffix(', s')}", each.ratio))
    if arguments.chart and ratios:
        arguments.chart.write_text(chart.draw(ratios))


if __name__ == "__main__":
    main()
