"""What a save with --immutable and a restore with --delta cost after one file was replaced."""

import filecmp
import os
import sys
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

import clients
import proxy
from report import Row, Samples, row

if TYPE_CHECKING:
    from compare import Bench, Site

FILES = 32
FILE_BYTES = 8 << 20
SAVE_CPU = "CPU, % of the first save's"
FETCHED = "Fetched, % of the bytes that differ"


def replace_one_file(site: "Site", size: int) -> Iterator[tuple[str, float]]:
    job = site.job("incremental")
    saver = clients.Ckpt(site.build, "--incremental", "--immutable", "*.sst")
    first = saver.save(job)
    clients.Ckpt(site.build).restore(job)

    (job.source / "0.sst").unlink()
    (job.source / "0.sst").write_bytes(os.urandom(size))
    yield SAVE_CPU, 100 * saver.save(job).cpu_seconds / first.cpu_seconds

    # The proxy counts what the store sends, metadata included.
    sizes = []

    def count(exchange: proxy.Exchange) -> None:
        reply = exchange.forward()
        sizes.append(len(reply.body))
        exchange.answer(reply)

    with proxy.Proxy(count, store_url=site.server.client.endpoint) as relay:
        clients.Ckpt(site.build, "--delta").restore(replace(site, link=relay).job(job.prefix))
    yield FETCHED, 100 * sum(sizes) / size

    names = sorted(os.listdir(job.source))
    if filecmp.cmpfiles(job.source, job.target, names, shallow=False)[0] != names:
        sys.exit("--delta restored other bytes than were saved")
    filecmp.clear_cache()
    site.empty()


def incremental(bench: "Bench", count: int = FILES, size: int = FILE_BYTES) -> Iterator[Row]:
    samples: Samples = defaultdict(lambda: defaultdict(list))
    with bench.site() as site:
        source = site.job("").source
        source.mkdir()
        for number in range(count):
            (source / f"{number}.sst").write_bytes(os.urandom(size))
        for _ in range(bench.runs):
            for figure, value in replace_one_file(site, size):
                samples[figure]["ckpt"].append(value)
    work = f"{count} x {size >> 20} MiB, one replaced"
    yield row(f"{work}, save --immutable", samples, SAVE_CPU, most_value=15)
    yield row(f"{work}, restore --delta", samples, FETCHED, most_value=101)
