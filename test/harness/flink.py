"""Flink's own distribution, with one S3 file system, running the jobs of test/jvm/java."""

import shutil
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import jvm
import s3
import servers

KEYS = 64
OLD, NEW = "1.20.1", "2.2.0"
ROCKSDB = {"state.backend.type": "rocksdb", "execution.checkpointing.incremental": "true"}

Settings = Mapping[str, object]


def libraries(version: str, with_sql: bool = False) -> list[Path]:
    """Flink's jars. Those of the Table API slow its start."""
    (folder,) = (servers.TOOLS / f"flink-{version}").glob("**/pyflink/lib")
    patterns = ["flink-dist-*", "flink-connector-files-*", "log4j-*"]
    patterns += ["flink-table-*", "flink-json-*", "flink-cep-*"] if with_sql else []
    return sorted(path for pattern in patterns for path in folder.glob(pattern))


def peer_jar(name: str) -> Path:
    (path,) = (jvm.ENGINES / name).glob("*.jar")
    return path


def s3_settings(store: s3.Client, endpoint: str) -> dict[str, object]:
    """The Flink settings that a user of flink-s3-fs-presto would have."""
    return {
        "s3.endpoint": endpoint,
        "s3.access-key": store.access_key_id,
        "s3.secret-key": store.secret_access_key,
        "s3.path.style.access": "true",
    }


def peer_settings(store: s3.Client, endpoint: str) -> dict[str, object]:
    """With the region in each plugin's spelling, so that none looks for one."""
    regions = dict.fromkeys(("s3.region", "s3.endpoint.region"), store.region)
    return s3_settings(store, endpoint) | regions


def environment() -> dict[str, str]:
    """Has no keys and a dead endpoint, so that only Flink's configuration can reach the store."""
    unused = f"http://{servers.LOOPBACK}:{servers.free_port()}"
    isolated = jvm.as_for_users(servers.isolated_environment())
    return isolated | {"AWS_ENDPOINT_URL": unused, "AWS_REGION": "us-east-1"}


@dataclass(frozen=True)
class Installation:
    build: Path
    scratch: Path
    version: str
    file_system: Path
    is_plugin: bool = True  # If false, the jar goes on the class path.
    with_sinks: bool = False  # If true, its clusters run SinkJob, not Job.
    other_plugins: Sequence[Path] = ()

    def settings(self) -> dict[str, object]:
        hosts = ["rest.address", "rest.bind-address", "jobmanager.rpc.address", "taskmanager.host"]
        hosts += ["jobmanager.bind-host", "taskmanager.bind-host"]
        return {
            **dict.fromkeys(hosts, servers.LOOPBACK),
            "rest.bind-port": 0,
            "io.tmp.dirs": self.scratch,
            "web.tmpdir": self.scratch,
            "security.delegation.tokens.enabled": "false",
            "taskmanager.memory.segment-size": "4kb",
        }

    def run(
        self,
        *arguments: str | Path,
        events: jvm.Events | None = None,
        flags: Sequence[str] = jvm.QUICK_START,
    ) -> jvm.Jvm:
        plugins = self.scratch / f"plugins-{uuid.uuid4().hex}"
        class_path = libraries(self.version)
        class_path.append(jvm.compiled(self.build, "jobs", class_path))
        if self.with_sinks:
            class_path = [*libraries(self.version, with_sql=True), class_path[-1]]
            class_path.append(jvm.compiled(self.build, "sinks", class_path))
        (plugins / "s3").mkdir(parents=True)
        if self.is_plugin:
            shutil.copy(self.file_system, plugins / "s3")
        else:
            (plugins / "s3").rmdir()
            class_path.append(self.file_system)
        for other in self.other_plugins:
            (plugins / other.stem).mkdir()
            (plugins / other.stem / other.name).symlink_to(other)
        variables = environment() | {"FLINK_PLUGINS_DIR": str(plugins)}
        flags = [*flags, f"-Djava.io.tmpdir={self.scratch}"]
        return jvm.Jvm(class_path, arguments, variables, events, flags)

    def start_cluster(self, settings: Settings, flags: Sequence[str] = jvm.QUICK_START) -> jvm.Jvm:
        """JobManager and TaskManager in one process."""
        host = self.run("sinks.SinkHost" if self.with_sinks else "jobs.JobHost", flags=flags)
        host.call("startCluster", *jvm.assignments({**self.settings(), **settings}))
        return host


class Job:
    """A running CountingJob. Unless it is given an interval, it checkpoints only on request."""

    def __init__(self, host: jvm.Jvm, scratch: Path, folder: str, settings: Settings) -> None:
        self.host = host
        self.id = uuid.uuid4().hex
        self.url = f"{folder.replace('/_entropy_', '')}/{self.id}"
        self._orders = scratch / self.id
        self._order(0)
        chosen: dict[str, object] = {
            "id": self.id,
            "orders": self._orders,
            "record-bytes": 256,
            "delay-ms": 0,
            "parallelism.default": 2,
            "restart-strategy.type": "none",
            "execution.buffer-timeout.interval": "10ms",
            "execution.checkpointing.dir": folder,
            "execution.checkpointing.interval": "10000d",
            "execution.checkpointing.data-inline-threshold": "1kb",
            "execution.checkpointing.externalized-checkpoint-retention": "RETAIN_ON_CANCELLATION",
            **settings,
        }
        self._parallelism = int(str(chosen["parallelism.default"]))
        host.call("submit", *jvm.assignments(chosen))
        self.first_number = self.wait_until_started()

    def _hear(self, event: str) -> str:
        return self.host.events.take(f"{self.id} {event}")

    def _order(self, limit: int, pause_ms: int = 0, action: str = "wait") -> None:
        self._orders.with_suffix(".new").write_text(f"{limit} {pause_ms} {action}")
        self._orders.with_suffix(".new").replace(self._orders)

    def wait_until_started(self) -> int:
        """Gives the next number to count, according to the job's state."""
        for _ in range(self._parallelism):
            self._hear("opened")
        return int(self._hear("starts"))

    def feed(self, limit: int) -> None:
        self._order(limit)
        self._hear(f"reached {limit}")

    def feed_for_ever(self, pause_ms: int = 10) -> None:
        self._order(1 << 60, pause_ms)

    def checkpoint(self) -> str:
        return f"{self.url}/chk-{self.host.call('checkpoint', self.id)}"

    def wait_for_checkpoint(self) -> int:
        return int(self._hear("completed"))

    def cancel(self) -> None:
        self.host.call("cancel", self.id)

    def check_results(self, limit: int) -> None:
        """Go on to `limit`. Every number below it must then have been counted exactly once."""
        self._order(limit, action="report")
        found = sorted(tuple(map(int, self._hear("key").split())) for _ in range(KEYS))
        numbers = [range(key, limit, KEYS) for key in range(KEYS)]
        expected = [(key, len(each), sum(each)) for key, each in enumerate(numbers)]
        if found != expected:
            raise AssertionError(f"the job has {found}, not {expected}")


class SinkJob(Job):
    """Writes the numbers to files under `output`. Its `kind` is "file" for FileSink, or "sql"."""

    RECORD_BYTES = 4096

    def __init__(
        self, host: jvm.Jvm, scratch: Path, folder: str, kind: str, output: str, settings: Settings
    ) -> None:
        chosen = {
            "sink": kind,
            "sink-url": output,
            "roll-size": "7mb",
            "record-bytes": self.RECORD_BYTES,
            # All operators are then chained, so feed() returns once the sink has the numbers.
            "parallelism.default": 1,
        }
        super().__init__(host, scratch, folder, {**chosen, **settings})

    def drain(self) -> None:
        """Commits all, and ends the job."""
        self.host.call("drain", self.id, self.url)
