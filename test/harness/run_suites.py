#!/usr/bin/env python3
"""Run the test suites of a finished build, and add up their results.

A suite that needs an S3 server is skipped if the server is not installed. With
CKPT_TEST_S3=require it fails instead, and with CKPT_TEST_S3=skip it is always skipped.
"""

import argparse
import os
import re
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass, field
from pathlib import Path

import processes
import servers

HARNESS = Path(__file__).resolve().parent
# Suites whose names start like this run only when they are asked for.
LONG, STORES, DENSE, EMULATED = "long/", "stores/", "dense/", "emulated/"
ON_REQUEST = (LONG, STORES, DENSE, EMULATED, "engines/", "portable/")
# For each kind of module, the name of its suite. The rest is what follows the file's prefix.
MODULES = {
    "*/test_*.py": "{folder}/test_{rest}",
    "*/long_*.py": "long/{folder}/{rest}",
    "*/dense_*.py": "dense/{folder}/{rest}",
    "*/engines_*.py": "engines/{folder}/{rest}",
    "portable/check_*.py": "portable/{rest}",
    "portable/emulated_*.py": "emulated/{rest}",
}
FOLDERS_WITHOUT_S3 = ("docs", "packaging", "simulation")
# One more than two cores, since a suite spends much of its time waiting.
PARALLEL_SUITES = 3
SUITE_TIMEOUT_S = 600
TAP_PLAN = re.compile(r"^1\.\.(\d+)$", re.MULTILINE)
TAP_RESULT = re.compile(r"^(not )?ok \d+ (?:- )?(.*)$", re.MULTILINE)


@dataclass(frozen=True)
class Suite:
    """A command that prints its results in TAP."""

    name: str
    command: list[str | Path]
    needs_s3: bool = False
    server: str = "minio"


@dataclass
class Outcome:
    passed: int = 0
    failed: list[str] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    output: str = ""
    seconds: float = 0

    def counts(self) -> Counter[str]:
        return Counter(passed=self.passed, failed=len(self.failed), skipped=len(self.skipped))


def store_suites(conformance: Path) -> list[Suite]:
    """The conformance suite and the everyday commands, on each kind of server."""
    suites = []
    for name, server, chosen in (
        (f"{LONG}stores/ceph/conformance", "ceph", ""),
        # Tests of bulk and of contention are slow, and show nothing more of TLS or encryption.
        (f"{STORES}minio/tls-kms", "minio-kms", "-scale.,large.,races.,thousand"),
        # On SeaweedFS the race tests mostly wait for a lock, so they run as a parallel suite.
        (f"{STORES}seaweedfs/conformance", "seaweedfs", "-races."),
        (f"{STORES}seaweedfs/races", "seaweedfs", "races."),
        (f"{STORES}garage/conformance", "garage", ""),
        (f"{STORES}moto/conformance", "moto", ""),
        (f"{STORES}rclone/conformance", "rclone", ""),
        (f"{STORES}versitygw/conformance", "versitygw", ""),
    ):
        suites.append(Suite(name, [conformance, "s3", chosen], True, server))

    everyday = unittest_command(HARNESS.parent / "stores/everyday.py")
    for group, kinds in (
        (f"{LONG}stores/", ("ceph", "minio")),
        (STORES, ("garage", "moto", "rclone", "seaweedfs", "versitygw")),
    ):
        suites += [Suite(f"{group}{kind}/everyday", everyday, True, kind) for kind in kinds]
    return suites


def unittest_command(module: Path) -> list[str | Path]:
    return [sys.executable, HARNESS / "unittest_tap.py", module]


def find_suites(build: Path) -> list[Suite]:
    """All suites. Those that need a server come first, as they take longest."""
    conformance = build / "test/conformance/conformance"
    suites = [
        Suite(f"{group}conformance/{store}", [program, store], needs_s3=store == "s3")
        for group, program in (("", conformance), (EMULATED, build / "test/portable/conformance"))
        for store in ("s3", "file", "mem")
    ]
    suites += store_suites(conformance)
    suites.append(Suite("simulation", [build / "test/simulation/simulation"]))
    for pattern, template in MODULES.items():
        for module in sorted(HARNESS.parent.glob(pattern)):
            folder = module.parent.name
            name = template.format(folder=folder, rest=module.stem.partition("_")[2])
            needs_s3 = folder not in FOLDERS_WITHOUT_S3
            suites.append(Suite(name, unittest_command(module), needs_s3))
    # List sources, not programs: a test missing from the build then fails, and a stale program is
    # ignored.
    for source in sorted((HARNESS.parent / "unit").glob("*_test.c")):
        suites.append(Suite(f"unit/{source.stem}", [build / "test/unit" / source.stem]))
    return sorted(suites, key=lambda suite: not suite.needs_s3)


def suite_environment(build: Path) -> dict[str, str]:
    return servers.isolated_environment() | {
        "CKPT_TEST_BUILD": str(build),
        "CKPT_PLUGIN": os.environ.get("CKPT_TEST_PLUGIN", str(build / "plugin/.libs/ckpt_s3.so")),
        "CMOCKA_MESSAGE_OUTPUT": "TAP",
        "PYTHONPATH": f"{HARNESS}:{HARNESS.parent / 'cli'}",
        "PYTHONDONTWRITEBYTECODE": "1",
    }


def classify(output: str, status: int) -> Outcome:
    """Neither a crash after some passes nor a suite that ran nothing may look like success."""
    outcome = Outcome(output=output)
    for negated, description in TAP_RESULT.findall(output):
        # cmocka 1.1.5 writes a skip as "not ok".
        if "# SKIP" in description:
            outcome.skipped.append(description)
        elif negated:
            outcome.failed.append(description)
        else:
            outcome.passed += 1
    if status != 0 and not outcome.failed:
        outcome.failed.append(f"the suite ended with status {status}")
    planned = sum(map(int, TAP_PLAN.findall(output)))
    if outcome.counts().total() < planned:
        outcome.failed.append(f"the suite stopped short of its {planned} tests")
    if outcome.counts().total() == 0:
        outcome.failed.append("the suite ran no test")
    return outcome


def run(suite: Suite, build: Path) -> Outcome:
    command = suite.command
    if suite.needs_s3:
        kind, policy = servers.KINDS[suite.server], os.environ.get("CKPT_TEST_S3")
        if policy == "skip":
            return Outcome(skipped=["the whole suite needs S3, which this run skips"])
        if kind.find() is None:
            reason = f"the whole suite needs {kind.__name__}, which is missing: see ci/setup"
            if policy == "require":
                return Outcome(failed=[f"{reason}, or run ci/test --skip-s3"])
            return Outcome(skipped=[reason])
        command = [sys.executable, HARNESS / "with_store.py", "--server", suite.server, *command]

    started = time.monotonic()
    finished = subprocess.run(
        ["timeout", "--verbose", "--foreground", "--kill-after=30", str(SUITE_TIMEOUT_S), *command],
        cwd=build,
        env=suite_environment(build),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
    )
    outcome = classify(finished.stdout, processes.shell_status(finished.returncode))
    outcome.seconds = time.monotonic() - started
    return outcome


def summary(counts: Counter[str]) -> str:
    skipped = f", {counts['skipped']} skipped" if counts["skipped"] else ""
    return f"{counts['passed']} passed, {counts['failed']} failed{skipped}"


def report(suite: Suite, outcome: Outcome) -> None:
    if outcome.failed:
        print(outcome.output, end="")
    print(f"{suite.name:<32}{outcome.seconds:6.1f} s   {summary(outcome.counts())}")
    for description in outcome.failed:
        print(f"    FAILED: {description}")
    for description in outcome.skipped:
        print(f"    skipped: {description}")
    sys.stdout.flush()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the top of the build tree")
    parser.add_argument("names", nargs="*", help="run only suites whose names start like this")
    arguments = parser.parse_args()
    build = arguments.build.resolve()
    prefixes = tuple(arguments.names)
    suites = [
        suite
        for suite in find_suites(build)
        if (suite.name.startswith(prefixes) if prefixes else not suite.name.startswith(ON_REQUEST))
    ]
    if not suites:
        parser.error("no suite has such a name")

    total: Counter[str] = Counter()
    pool = ThreadPoolExecutor(PARALLEL_SUITES)
    try:
        running = {pool.submit(run, suite, build): suite for suite in suites}
        for future in as_completed(running):
            report(running[future], future.result())
            total += future.result().counts()
    finally:
        # After Ctrl-C, which the running suites receive too, start no more of them.
        pool.shutdown(cancel_futures=True)
    print(summary(total))
    return 1 if total["failed"] else 0


if __name__ == "__main__":
    sys.exit(main())
