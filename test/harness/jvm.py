"""Java processes that a test calls and listens to. test/jvm/java/common has the other end."""

import fcntl
import hashlib
import itertools
import os
import shutil
import subprocess
import threading
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import IO

import processes
import servers

FOLDER = Path(__file__).resolve().parents[1] / "jvm"
ENGINES = servers.TOOLS / "engines"
TIMEOUT_S = 120
# Tests end too soon to gain from the optimizing compiler.
QUICK_START = ("-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC")
OPENED_PACKAGES = ("java.lang", "java.net", "java.io", "java.nio", "sun.nio.ch", "java.util")


class JavaError(Exception):
    """A call threw. The text has the chain of causes."""


def jar(build: Path, engine: str) -> Path:
    return build / f"src/jvm/target/ckpt-{engine}.jar"


def as_for_users(environment: Mapping[str, str]) -> dict[str, str]:
    """Without CKPT_PLUGIN, so that the jars have to find their own native code."""
    return {name: value for name, value in environment.items() if name != "CKPT_PLUGIN"}


def assignments(settings: Mapping[str, object]) -> list[str]:
    return [f"{name}={value}" for name, value in settings.items() if value is not None]


def compiled(build: Path, package: str, libraries: Sequence[Path]) -> Path:
    """The classes of one package of test/jvm/java, built once for each Java and class path."""
    sources = [*FOLDER.glob("java/common/*.java"), *FOLDER.glob(f"java/{package}/*.java")]
    digest = hashlib.sha256(b"".join(map(Path.read_bytes, sorted(sources))))
    digest.update(os.fsencode(search_path(libraries)))
    digest.update(os.fsencode(shutil.which("javac") or ""))
    classes = build / "test/jvm/classes" / digest.hexdigest()[:16]
    classes.mkdir(parents=True, exist_ok=True)
    with (classes / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (classes / "done").exists():
            command = ["javac", *(f"-J{flag}" for flag in QUICK_START), "-encoding", "UTF-8"]
            command += ["-proc:none", "-nowarn", "-cp", search_path(libraries), "-d", str(classes)]
            subprocess.run([*command, *sources], check=True)
            (classes / "done").touch()
    return classes


def search_path(paths: Iterable[Path]) -> str:
    return ":".join(map(str, paths))


class Events:
    """The lines that one or more processes have printed. Each is taken once."""

    def __init__(self) -> None:
        self._lines: list[str] = []
        self._changed = threading.Condition()

    def add(self, line: str) -> None:
        with self._changed:
            self._lines.append(line)
            self._changed.notify_all()

    def _find(self, *starts: str) -> str | None:
        return next((line for line in self._lines if line.startswith(starts)), None)

    def take(self, start: str) -> str:
        """Wait for the first line that begins with `start`, and give the rest of it.

        A failure ends the wait.
        """
        with self._changed:
            self._changed.wait_for(lambda: self._find(start, "failed "), TIMEOUT_S)
            line = self._find(start)
            if line is None:
                heard = "\n".join(each[:2000] for each in self._lines if "\tat " not in each)
                self._lines.clear()
                raise AssertionError(f"never heard '{start}', only:\n{heard[-8000:]}")
            self._lines.remove(line)
            return line.removeprefix(start).strip()


class Jvm:
    """A Java process. Each line of its standard error becomes an event that starts with "log"."""

    _numbers = itertools.count()

    def __init__(
        self,
        class_path: Sequence[Path],
        arguments: Sequence[str | Path],
        environment: Mapping[str, str],
        events: Events | None = None,
        flags: Sequence[str] = QUICK_START,
    ) -> None:
        self.events = events or Events()
        self._is_killed = False
        opens = [f"--add-opens=java.base/{name}=ALL-UNNAMED" for name in OPENED_PACKAGES]
        logging = f"-Dlog4j.configurationFile={FOLDER / 'log4j2.properties'}"
        self._process = subprocess.Popen(
            ["java", *flags, *opens, logging, "-cp", search_path(class_path), *arguments],
            env=environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            errors="replace",
            preexec_fn=processes.die_with_parent,
        )
        for pipe, label in ((self._process.stdout, ""), (self._process.stderr, "log ")):
            threading.Thread(target=self._listen, args=(pipe, label), daemon=True).start()

    def _listen(self, pipe: IO[str], label: str) -> None:
        with pipe:
            for line in pipe:
                self.events.add(label + line.rstrip("\n"))
        if label and not self._is_killed:
            self.events.add("failed as a JVM ended")

    def send(self, method: str, *arguments: object) -> int:
        """Start a call, and give the number for result()."""
        number = next(self._numbers)
        assert self._process.stdin
        self._process.stdin.write("\t".join(map(str, (number, method, *arguments))) + "\n")
        self._process.stdin.flush()
        return number

    def result(self, number: int) -> str:
        outcome, _, text = self.events.take(f"reply {number} ").partition(" ")
        if outcome != "ok":
            raise JavaError(text)
        return text

    def call(self, method: str, *arguments: object) -> str:
        return self.result(self.send(method, *arguments))

    def exit(self) -> int:
        """Make the process call System.exit(), and give its exit status."""
        self._is_killed = True
        assert self._process.stdin
        self._process.stdin.close()
        return self._process.wait(TIMEOUT_S)

    def kill(self) -> None:
        self._is_killed = True
        self._process.kill()
        self.exit()
