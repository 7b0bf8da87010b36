"""A large database that changes in place, saved and restored by ckpt and by restic."""

import filecmp
import json
import random
import shutil
import sqlite3
import sys
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

import clients
import measure
from report import Row, Samples, row

if TYPE_CHECKING:
    from compare import Bench, Site

CLIENTS = ("ckpt", "restic")
ROWS = 500_000
WORDS = ("created", "paid", "packed", "shipped", "delivered", "returned", "cancelled")
SENT_AGAIN = "Second save, KiB stored"


def make_row(number: int) -> tuple[int, str]:
    choice = random.Random(number)
    order = {
        "id": number,
        "customer": f"customer-{choice.randrange(50_000):05}",
        "status": choice.choice(WORDS),
        "total_cents": choice.randrange(100_000),
        "items": [{"sku": f"sku-{choice.randrange(1000)}", "count": n + 1} for n in range(2)],
        "updated": 1_700_000_000 + number,
    }
    return number, json.dumps(order)


def insert(database: Path, numbers: range) -> None:
    with closing(sqlite3.connect(database)) as connection, connection:
        connection.execute("CREATE TABLE IF NOT EXISTS orders (id INTEGER PRIMARY KEY, body TEXT)")
        connection.executemany("INSERT INTO orders VALUES (?, ?)", map(make_row, numbers))


def change(database: Path) -> None:
    insert(database, range(ROWS, ROWS + ROWS // 100))
    with closing(sqlite3.connect(database)) as connection, connection:
        connection.execute("UPDATE orders SET body = upper(body) WHERE id = ?", [ROWS // 2])


def save_twice_and_restore(
    site: "Site", client: clients.Client, versions: list[Path]
) -> Iterator[tuple[str, float]]:
    job = site.job(client.name)
    database = job.source / "orders.db"
    start_up = client.prepare(job)

    def cpu(step: str, run: measure.Run) -> Iterator[tuple[str, float]]:
        yield f"{step} CPU, s", run.cpu_seconds
        yield f"{step} CPU without the key, s", run.cpu_seconds - start_up

    stored = site.stored_bytes()
    for version, save in zip(versions, ("First save", "Second save"), strict=True):
        shutil.copyfile(version, database)
        yield from cpu(save, client.save(job))
        before, stored = stored, site.stored_bytes()
        yield f"{save}, KiB stored", (stored - before) / 1024
    yield from cpu("Restore", client.restore(job))
    if not filecmp.cmp(database, job.target / database.name, shallow=False):
        sys.exit(f"{client.name} restored other bytes than it saved")
    filecmp.clear_cache()
    site.empty()


def in_place(bench: "Bench") -> Iterator[Row]:
    samples: Samples = defaultdict(lambda: defaultdict(list))
    order = [clients.Compressing(bench.build), clients.Restic(bench.build)]
    with bench.site() as site:
        site.job("").source.mkdir()
        first, second = versions = [site.scratch / "first.db", site.scratch / "second.db"]
        insert(first, range(ROWS))
        change(shutil.copyfile(first, second))
        size = first.stat().st_size
        for turn in range(bench.runs):
            for client in order[turn % 2 :] + order[: turn % 2]:
                for figure, value in save_twice_and_restore(site, client, versions):
                    samples[figure][client.name].append(value)
    work = f"SQLite, {size >> 20} MiB"
    yield row(work, samples, "First save, KiB stored", most_ratio=1.1)
    yield row(work, samples, SENT_AGAIN, most_value=round(0.03 * size / 1024))
    for step in ("First save", "Second save", "Restore"):
        yield row(work, samples, f"{step} CPU, s", most_ratio=0.5)
        yield row(work, samples, f"{step} CPU without the key, s")
