"""A Kafka broker and its ZooKeeper, on loopback. `ci/setup kafka` installs the jars."""

import os
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path

import jvm
import servers
from servers.base import LOOPBACK, free_ports

JARS = servers.TOOLS / "kafka/jars"
# So that a line of the log starts with its level and its message.
LOG_FLAGS = (
    "-Dorg.slf4j.simpleLogger.showThreadName=false",
    "-Dorg.slf4j.simpleLogger.showLogName=false",
)


def libraries() -> list[Path]:
    """Kafka's, and Samza's with its Kafka system."""
    return sorted(JARS.glob("*.jar"))


def write_properties(path: Path, settings: Mapping[str, object]) -> Path:
    path.write_text("\n".join(jvm.assignments(settings)) + "\n")
    return path


@contextmanager
def running(folder: Path) -> Iterator[str]:
    """Gives the broker's address."""
    keeper_port, port = free_ports(2)
    keeper = {
        "dataDir": folder / "zookeeper",
        "clientPortAddress": LOOPBACK,
        "clientPort": keeper_port,
        "admin.enableServer": "false",
        "forceSync": "no",
        "preAllocSize": 64,
    }
    broker = {
        "zookeeper.connect": f"{LOOPBACK}:{keeper_port}",
        "zookeeper.connection.timeout.ms": jvm.TIMEOUT_S * 1000,
        "zookeeper.session.timeout.ms": 60000,
        "broker.id": 0,
        "listeners": f"PLAINTEXT://{LOOPBACK}:{port}",
        "log.dirs": folder / "kafka",
        "log.cleaner.dedupe.buffer.size": 2 << 20,
        "log.index.size.max.bytes": 4096,
        "offsets.topic.num.partitions": 1,
        "offsets.topic.replication.factor": 1,
    }
    with ExitStack() as stack:
        for main, settings, ready in (
            ("org.apache.zookeeper.server.ZooKeeperServerMain", keeper, "binding to port"),
            ("kafka.Kafka", broker, "[KafkaServer id=0] started"),
        ):
            file = write_properties(folder / f"{main}.properties", settings)
            flags = (*jvm.QUICK_START, *LOG_FLAGS, "-Xmx256m", "-Dzookeeper.jmx.log4j.disable=true")
            process = jvm.Jvm(libraries(), [main, file], os.environ, flags=flags)
            stack.callback(process.kill)
            process.events.take(f"log INFO {ready}")
        yield f"{LOOPBACK}:{port}"
