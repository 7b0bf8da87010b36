"""Measures a program's time and memory from outside."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Run:
    seconds: float
    cpu_seconds: float
    peak_mib: float
    lines: list[str]  # Its standard output and error.


def run(command: Sequence[str | Path], environment: dict[str, str]) -> Run:
    """Exits if the program fails."""
    # A child inherits its parent's peak memory, so measure through a parent smaller than Python.
    with tempfile.NamedTemporaryFile("r") as peak, tempfile.TemporaryFile() as output:
        started = time.monotonic()
        child = subprocess.Popen(
            ["time", "--format=%M", f"--output={peak.name}", *command],
            env=environment,
            stdout=output,
            stderr=output,
        )
        _, child.returncode, usage = os.wait4(child.pid, 0)
        seconds = time.monotonic() - started
        output.seek(0)
        lines = output.read().decode(errors="replace").splitlines()
        if child.returncode != 0:
            sys.exit("\n".join([f"failed: {' '.join(map(str, command[:6]))}", *lines[-5:]]))
        return Run(seconds, usage.ru_utime + usage.ru_stime, int(peak.read()) / 1024, lines)


def uninstalled(build: Path, environment: dict[str, str]) -> dict[str, str]:
    """The environment for running built programs directly.

    libtool's wrapper scripts would add to their time.
    """
    return {
        "CKPT_PLUGIN": str(build / "plugin/.libs/ckpt_s3.so"),
        **environment,
        "LD_LIBRARY_PATH": str(build / "src/host/.libs"),
    }
