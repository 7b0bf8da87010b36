"""One RocksDB job on each of three S3 file systems, each in a JVM of its own."""

import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import flink
import jvm
import s3
from report import Samples

CLIENTS = ("ckpt", "native", "presto")
RECORDS = 65_536
JOB = flink.ROCKSDB | {
    "record-bytes": 4096,
    # Without compaction, every run moves the same files and does no other work.
    "state.backend.rocksdb.compaction.style": "NONE",
}


class Runner:
    def __init__(self, host: jvm.Jvm, scratch: Path, store: s3.Client, name: str) -> None:
        self.host = host
        self.scratch = scratch
        self.store = store
        self.folder = f"s3://{store.bucket}/{name}"
        self.job = flink.Job(host, scratch, self.folder, JOB)
        self.job.feed(RECORDS)
        self.pointer = self.job.checkpoint()
        self.job.cancel()

    def cpu_seconds(self) -> float:
        return int(self.host.call("cpuNanos")) / 1e9

    def run(self) -> Iterator[tuple[str, float]]:
        """The first checkpoint after a restore that claims nothing uploads all the state again."""
        before, cpu_before, started = self.job, self.cpu_seconds(), time.monotonic()
        restore = {"execution.state-recovery.path": self.pointer}
        self.job = flink.Job(self.host, self.scratch, self.folder, JOB | restore)
        restored = time.monotonic()
        self.pointer = self.job.checkpoint()
        yield "Checkpoint, s", time.monotonic() - restored
        yield "Restore, s", restored - started
        yield "Process CPU, s", self.cpu_seconds() - cpu_before

        self.job.check_results(RECORDS)
        self.job.cancel()
        for key in self.store.list_keys(before.url.split("/", 3)[3]):
            self.store.delete(key)


def race(build: Path, scratch: Path, store: s3.Client, endpoint: str, runs: int) -> Samples:
    samples: Samples = defaultdict(lambda: defaultdict(list))
    settings = flink.s3_settings(store, endpoint) | {
        "s3.region": store.region,
        "taskmanager.memory.managed.size": "512mb",
    }
    with ExitStack() as stack:
        runners = []
        for name in CLIENTS:
            jar = jvm.jar(build, "flink") if name == "ckpt" else flink.peer_jar(name)
            installation = flink.Installation(build, scratch, flink.NEW, jar)
            host = installation.start_cluster(settings, flags=["-Xmx1g"])
            stack.callback(host.kill)
            runners.append((name, Runner(host, scratch, store, name)))

        # The two extra turns warm up the JVMs' compilers, and are not counted.
        for turn in range(-2, runs):
            for name, runner in runners[turn % 3 :] + runners[: turn % 3]:
                for figure, value in runner.run():
                    if turn >= 0:
                        samples[figure][name].append(value)
    return samples
