"""A RocksDB job or a FileSink on several S3 file systems, each in a JVM of its own."""

import subprocess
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
SINK_CLIENTS = ("ckpt", "hadoop")
SINK_CHECKPOINTS = 4
RECORDS = 65_536
JOB = flink.ROCKSDB | {
    "record-bytes": 4096,
    # Without compaction, every run moves the same files and does no other work.
    "state.backend.rocksdb.compaction.style": "NONE",
}
SINK = {"roll-size": "128mb"}  # Flink's default.


class Runner:
    def __init__(self, host: jvm.Jvm, scratch: Path, store: s3.Client, name: str) -> None:
        self.host = host
        self.scratch = scratch
        self.store = store
        self.name = name
        self.folder = f"s3://{store.bucket}/{name}"

    def cpu_seconds(self) -> float:
        return int(self.host.call("cpuNanos")) / 1e9

    def run(self) -> Iterator[tuple[str, float]]:
        raise NotImplementedError


class StateRunner(Runner):
    def __init__(self, host: jvm.Jvm, scratch: Path, store: s3.Client, name: str) -> None:
        super().__init__(host, scratch, store, name)
        self.job = flink.Job(host, scratch, self.folder, JOB)
        self.job.feed(RECORDS)
        self.pointer = self.job.checkpoint()
        self.job.cancel()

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


class SinkRunner(Runner):
    def run(self) -> Iterator[tuple[str, float]]:
        """From the first record to the last commit. Each checkpoint finds a file open."""
        output = f"{self.folder}/output"
        job = flink.SinkJob(self.host, self.scratch, self.folder, "file", output, SINK)
        cpu_before, started = self.cpu_seconds(), time.monotonic()
        for step in range(1, SINK_CHECKPOINTS + 1):
            job.feed(RECORDS * step // SINK_CHECKPOINTS)
            job.checkpoint()
        job.drain()
        yield "Wall, s", time.monotonic() - started
        yield "Process CPU, s", self.cpu_seconds() - cpu_before

        lines = sum(self.store.get(key).count(b"\n") for key in self.keys("output/part-"))
        if lines != RECORDS:
            raise AssertionError(f"{self.name} committed {lines} records of {RECORDS}")
        for key in self.keys(""):
            self.store.delete(key)

    def keys(self, start: str) -> list[str]:
        return self.store.list_keys(f"{self.name}/{start}")


def trust_flags(scratch: Path, certificate: str) -> list[str]:
    """For a JVM that trusts only this certificate."""
    path, password = scratch / "trusted.p12", "unused"
    command = ["keytool", "-importcert", "-noprompt", "-file", certificate, "-keystore", str(path)]
    subprocess.run([*command, "-storepass", password], check=True, capture_output=True)
    return [f"-Djavax.net.ssl.trustStore={path}", f"-Djavax.net.ssl.trustStorePassword={password}"]


def race(
    build: Path, scratch: Path, store: s3.Client, endpoint: str, runs: int, is_sink: bool = False
) -> Samples:
    samples: Samples = defaultdict(lambda: defaultdict(list))
    settings = flink.peer_settings(store, endpoint) | {
        "ckpt.ca_bundle": store.ca_bundle,
        "taskmanager.memory.managed.size": "512mb",
    }
    flags = ["-Xmx1g", *(trust_flags(scratch, store.ca_bundle) if store.ca_bundle else [])]
    jars = {"ckpt": jvm.jar(build, "flink"), "hadoop": flink.peer_jar(f"hadoop-{flink.NEW}")}
    with ExitStack() as stack:
        runners = []
        for name in SINK_CLIENTS if is_sink else CLIENTS:
            jar = jars.get(name) or flink.peer_jar(name)
            installation = flink.Installation(build, scratch, flink.NEW, jar, with_sinks=is_sink)
            host = installation.start_cluster(settings, flags)
            stack.callback(host.kill)
            runners.append((SinkRunner if is_sink else StateRunner)(host, scratch, store, name))

        # The two extra turns warm up the JVMs' compilers, and are not counted.
        for turn in range(-2, runs):
            first = turn % len(runners)
            for runner in runners[first:] + runners[:first]:
                for figure, value in runner.run():
                    if turn >= 0:
                        samples[figure][runner.name].append(value)
    return samples
