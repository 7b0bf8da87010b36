"""The engine on RocksDB, killed and rescaled, against counts worked out independently."""

import itertools
import os
import random
import re
import shutil
import signal
import sys
from collections import Counter
from contextlib import suppress
from pathlib import Path

from cli_case import TIMEOUT_S
from servers.base import TOOLS

sys.path.append(str(Path(__file__).resolve().parents[1] / "python"))
from python_case import ROOT, PythonCase

PYTHON = TOOLS / "examples/bin/python"
SEED = int(os.environ.get("CKPT_TEST_SEED", "1"))


def workers_of(engine):
    children = Path(f"/proc/{engine.pid}/task/{engine.pid}/children").read_text().split()
    return [int(pid) for pid in children if b"spawn_main" in read_command(pid)]


def read_command(pid):
    return Path(f"/proc/{pid}/cmdline").read_bytes()


def kill_group(engine):
    if engine.returncode is None:
        with suppress(ProcessLookupError):
            os.killpg(engine.pid, signal.SIGKILL)


class RocksdbTest(PythonCase):
    def setUp(self):
        super().setUp()
        self.assertTrue(PYTHON.exists(), "rocksdict is missing: run ci/setup examples")
        self.random = random.Random(SEED)
        self.input = self.scratch / "input"
        self.state = self.scratch / "state"
        self.words = [self.random.randbytes(12).hex() for _ in range(30_000)]

    def append_input(self, lines):
        with self.input.open("a") as text:
            for _ in range(lines):
                print(*self.random.choices(self.words, k=10), file=text)

    def start_engine(self, workers, every, proxy=None):
        engine = self.start(
            ROOT / "examples/rocksdb/engine.py",
            *(self.input, self.s3_job, self.state, f"--workers={workers}", f"--every={every}"),
            program=PYTHON,
            env=proxy and proxy.environment,
            start_new_session=True,
        )
        self.addCleanup(kill_group, engine)
        return engine

    def assert_exact_counts(self, engine):
        output, log = self.finish(engine)
        expected = Counter(self.input.read_text().split())
        lines = Counter(output.splitlines())
        wanted = Counter(f"{word} {times}" for word, times in expected.items())
        wrong = sorted((lines - wanted) + (wanted - lines))
        self.assertEqual(wrong[:6], [], f"{len(wrong)} lines differ, with the seed {SEED}")
        return log

    def run_until_killed(self, workers, every, commits, victim):
        """Kill at a random request after so many commits, before or after the store acts on it.

        With None, kill in place of the first commit, which leaves state on disk and no checkpoint.
        """
        countdown = itertools.count(self.random.randrange(30), -1)
        store_acts, choice = self.random.random() < 0.5, self.random.randrange(workers)
        landed, killed = [], []

        def is_fatal(exchange):
            if commits is None:
                return exchange.is_commit()
            return len(landed) >= commits and next(countdown) == 0

        def rule(exchange):
            if not is_fatal(exchange):
                exchange.reply()
                if exchange.is_commit():
                    landed.append(exchange.entry.key)
                return
            if store_acts and commits is not None:
                exchange.forward()
            killed.append(victim)
            if victim == "all" or (victim == "worker" and len(workers_of(engine)) < workers):
                kill_group(engine)
            else:
                pid = workers_of(engine)[choice] if victim == "worker" else engine.pid
                os.kill(pid, signal.SIGKILL)

        proxy = self.proxy(rule)
        engine = self.start_engine(workers, every, proxy)
        # The pipes end only once the workers have ended too.
        _, log = engine.communicate(timeout=TIMEOUT_S)
        proxy.wait_until_idle()
        self.assertEqual(killed, [victim], log)
        if engine.returncode != -signal.SIGKILL:
            self.assertIn(b"a worker has died", log)

    def test_counts_are_exact_after_kills_and_a_rescale(self):
        self.append_input(6000)
        every = self.input.stat().st_size // 14
        for workers, commits, victim in (
            (2, None, "all"),
            (2, 1, "worker"),
            (2, 1, "coordinator"),
            (2, 2, "all"),
            (3, 0, "all"),
            (3, 1, "coordinator"),
            (3, 1, "worker"),
            (3, 1, "all"),
        ):
            self.run_until_killed(workers, every, commits, victim)

        log = self.assert_exact_counts(self.start_engine(3, every))
        offset = int(re.search(r"starting at offset (\d+)", log)[1])
        self.assertGreaterEqual(offset, 7 * every)
        self.assertIn("committed", log)

    def stored_tables(self):
        """The SST files of the latest checkpoint, by their paths."""
        self.ckpt("restore", self.s3_job, self.target)
        tables = {
            str(path.relative_to(self.target)): path.read_bytes()
            for path in self.target.glob("*/*.sst")
        }
        shutil.rmtree(self.target)
        return tables

    def test_a_worker_that_takes_a_group_over_does_not_upload_its_tables_again(self):
        self.append_input(2000)
        self.assert_exact_counts(self.start_engine(2, 1 << 30))
        old = self.stored_tables()
        self.assertEqual(len(old), 6)

        bodies = []

        def rule(exchange):
            bodies.append(exchange.read_body())
            exchange.reply()

        def was_uploaded(table):
            # Either sample may be split by the framing of a body.
            samples = [table[at : at + 200] for at in (1000, len(table) // 2)]
            return any(sample in body for sample in samples for body in bodies)

        self.append_input(2000)
        self.assert_exact_counts(self.start_engine(3, 1 << 30, self.proxy(rule)))
        self.assertEqual(sorted(os.listdir(self.state / "worker-2/live")), ["group-2", "group-5"])
        new = self.stored_tables()
        self.assertEqual(len(new), 12)
        uploaded = {path for path, table in new.items() if was_uploaded(table)}
        self.assertEqual(uploaded, new.keys() - old.keys())
