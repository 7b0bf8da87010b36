"""Count the words of a file exactly once, on RocksDB, through crashes and changes of scale.

    pip install rocksdict
    python engine.py INPUT s3://bucket/job ./state --workers 2

Each word belongs to one of a fixed number of key groups. A group is one database, and one part of
each checkpoint, so any worker can take it over. The coordinator commits the parts together with its
offset in the input. Kill any process, and run the command again with any number of workers.
"""

import argparse
import logging
import multiprocessing
import shutil
import sys
import zlib
from collections import Counter
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from rocksdict import Checkpoint, Options, Rdict, WriteOptions

import ckpt

GROUPS = [f"group-{number}" for number in range(6)]
log = logging.getLogger("engine")


def group_of(word: bytes) -> str:
    # Python's hash() differs from one run to the next.
    return GROUPS[zlib.crc32(word) % len(GROUPS)]


def open_database(folder: Path) -> Rdict:
    database = Rdict(str(folder), Options(raw_mode=True))
    # After a crash the input is replayed from the checkpoint, so a log would be of no use.
    without_log = WriteOptions()
    without_log.disable_wal = True
    database.set_write_options(without_log)
    return database


class Worker:
    """The databases of some key groups. The coordinator calls its methods through a pipe."""

    def __init__(self, job: ckpt.Job, folder: Path, groups: list[str], pointer: str | None) -> None:
        self.job = job
        self.snapshot = folder / "snapshot"
        live = folder / "live"
        # What is on disk may be ahead of the checkpoint, and would then be counted twice.
        if pointer is None and live.exists():
            shutil.rmtree(live)
        live.mkdir(parents=True, exist_ok=True)
        if pointer is not None:
            job.restore(live, pointer=pointer, parts=groups)
        self.databases = {group: open_database(live / group) for group in groups}

    def count(self, words: list[bytes]) -> None:
        for word, times in Counter(words).items():
            database = self.databases[group_of(word)]
            database[word] = b"%d" % (int(database.get(word) or 0) + times)

    def save(self, ticket: str) -> None:
        for group, database in self.databases.items():
            if self.snapshot.exists():
                shutil.rmtree(self.snapshot)
            database.flush()
            # It is made of hard links, and stays as it is while the database compacts.
            Checkpoint(database).create_checkpoint(str(self.snapshot))
            self.job.save_part(ticket, group, self.snapshot)

    def counts(self) -> list[tuple[bytes, bytes]]:
        return [pair for database in self.databases.values() for pair in database.items()]


def serve(pipe: Connection, url: str, folder: Path, groups: list[str], pointer: str | None) -> None:
    with ckpt.Job(url, immutable=["*.sst"]) as job:
        worker = Worker(job, folder, groups, pointer)
        try:
            while True:
                method, *arguments = pipe.recv()
                pipe.send(getattr(worker, method)(*arguments))
        except (EOFError, ConnectionError):
            return  # The coordinator has ended.


class Workers:
    """The worker processes, as the coordinator sees them."""

    def __init__(self, count: int, url: str, state: Path, pointer: str | None) -> None:
        # A forked worker would inherit the others' pipes, and keep them from seeing the end.
        context = multiprocessing.get_context("spawn")
        self.worker_of = {group: index % count for index, group in enumerate(GROUPS)}
        self.pipes = []
        for number in range(count):
            ours, theirs = context.Pipe()
            groups = [group for group in GROUPS if self.worker_of[group] == number]
            settings = theirs, url, state / f"worker-{number}", groups, pointer
            context.Process(target=serve, args=settings, daemon=True).start()
            theirs.close()
            self.pipes.append(ours)

    def count(self, words: list[bytes]) -> None:
        shares: list[list[bytes]] = [[] for _ in self.pipes]
        for word in words:
            shares[self.worker_of[group_of(word)]].append(word)
        self._ask([("count", share) for share in shares])

    def ask_all(self, *request: object) -> list[Any]:
        return self._ask([request] * len(self.pipes))

    def _ask(self, requests: list[tuple[object, ...]]) -> list[Any]:
        try:
            for pipe, request in zip(self.pipes, requests, strict=True):
                pipe.send(request)
            return [pipe.recv() for pipe in self.pipes]
        except (EOFError, ConnectionError):
            sys.exit("a worker has died; run again to resume")


def coordinate(source: Path, url: str, state: Path, count: int, every: int) -> None:
    # As the owner, it shuts out an earlier coordinator that may still be running.
    with ckpt.Job(url, owner=True) as job, source.open("rb") as lines:
        found = job.latest()
        lines.seek(int(found.meta["offset"]) if found else 0)
        log.info("starting at offset %d with %d workers", lines.tell(), count)
        workers = Workers(count, url, state, found.pointer if found else None)

        while batch := lines.readlines(every):
            workers.count(b"".join(batch).split())
            with job.begin(GROUPS) as pending:
                workers.ask_all("save", pending.ticket)
                saved = pending.commit(meta={"offset": str(lines.tell())}, keep=2)
            log.info("committed %s at offset %d", saved.pointer, lines.tell())

        for counts in workers.ask_all("counts"):
            sys.stdout.buffer.writelines(b"%b %b\n" % pair for pair in counts)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("input", type=Path)
    parser.add_argument("url", help="where the checkpoints go")
    parser.add_argument("state", type=Path, help="a folder for the databases")
    parser.add_argument("--workers", type=int, default=2, choices=range(1, len(GROUPS) + 1))
    parser.add_argument("--every", type=int, default=1 << 20, help="bytes of input a checkpoint")
    options = parser.parse_args()
    logging.basicConfig(level=logging.INFO, format="%(name)s: %(message)s")
    try:
        coordinate(options.input, options.url, options.state, options.workers, options.every)
    except ckpt.Error as error:
        sys.exit(f"{error.status}: {error}")


if __name__ == "__main__":
    main()
