"""The example engine, against a real store and counts worked out independently."""

import os
import signal
import subprocess
import tempfile
import unittest
import uuid
from collections import Counter
from pathlib import Path

import s3
from proxy import Gate, Proxy

ENGINE = Path(os.environ["CKPT_TEST_BUILD"]) / "examples/wordcount/wordcount"


def state_sources(proxy, folder):
    """For each state object that was put in `folder`: what it was copied from, or ""."""
    puts = [each for each in proxy.log if each.method == "PUT" and "/_" not in each.key]
    return [each.header("x-amz-copy-source") or "" for each in puts if folder in each.key]


class WordcountTest(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.input = Path(folder.name) / "input"
        self.bucket = s3.Client.from_environment()
        self.job = uuid.uuid4().hex

    def write_input(self, lines=20_000, distinct=15_000, width=8):
        """Room for four checkpoints, the last of them short of the end."""
        text = "".join(f"{i % distinct:0{width}}\t common{i % 7}\n" for i in range(lines))
        self.input.write_text(text)
        self.interval = len(text) * 2 // 9

    def start(self, *options, env=None):
        url = f"s3://{self.bucket.bucket}/{self.job}"
        engine = subprocess.Popen(
            [ENGINE, f"--every={self.interval}", "-o", "part_size=5MiB", *options, self.input, url],
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            env=os.environ | (env or {}),
        )
        self.addCleanup(engine.kill)
        return engine

    def wait_for(self, engine, words):
        log = ""
        while words not in log:
            line = engine.stderr.readline()
            self.assertTrue(line, f"the engine ended early:\n{log}")
            log += line

    def kill_during_checkpoint(self, number):
        engine = self.start(f"--pause-at={number}")
        self.wait_for(engine, "paused")
        engine.kill()
        engine.communicate()  # The workers share its standard error, so this waits for them too.

    def run_to_end(self, *options, env=None):
        engine = self.start(*options, env=env)
        output, log = engine.communicate()
        self.assertEqual(engine.returncode, 0, log)
        return output, log

    def assert_counts_right(self, *options, env=None):
        output, log = self.run_to_end(*options, env=env)
        expected = Counter(self.input.read_text().split())
        self.assertCountEqual(output.splitlines(), [f"{w} {n}" for w, n in expected.items()])
        return log

    def assert_fails(self, engine, message):
        output, log = engine.communicate()
        self.assertEqual((engine.returncode, output), (1, ""), log)
        self.assertIn(message, log)

    def checkpoints(self):
        """Whether each checkpoint folder that holds anything is complete."""
        keys = self.bucket.list_keys(f"{self.job}/chk-")
        folders = {key.split("/")[1] for key in keys}
        return {folder: f"{self.job}/{folder}/_metadata" in keys for folder in folders}

    def state_keys(self, folder):
        return [key for key in self.bucket.list_keys(f"{self.job}/{folder}/") if "/_" not in key]

    def test_counts_and_keeps_only_the_newest_checkpoint(self):
        self.write_input()
        self.assert_counts_right("--workers=3")
        self.assertEqual(self.checkpoints(), {"chk-4": True})

    def test_resumes_multipart_state_after_a_kill(self):
        self.write_input(lines=30_000, distinct=25_000, width=1000)
        self.kill_during_checkpoint(3)
        self.assertEqual(self.checkpoints(), {"chk-2": True, "chk-3": False})
        etags = [self.bucket.head(key)["etag"] for key in self.state_keys("chk-2")]
        self.assertEqual([etag[-3:] for etag in etags], ['-2"'] * 2, "two streams of two parts")

        self.assertRegex(self.assert_counts_right(), "resuming from .*/chk-2 ")
        self.assertEqual(list(self.checkpoints().values()), [True])

    def test_starts_afresh_after_a_kill_in_the_first_checkpoint(self):
        self.write_input()
        self.kill_during_checkpoint(1)
        self.assertEqual(self.checkpoints(), {"chk-1": False})
        self.assertIn("no checkpoint yet", self.assert_counts_right())
        self.assertEqual(list(self.checkpoints().values()), [True])

    def test_resumes_when_some_workers_have_no_state(self):
        self.write_input(lines=100, distinct=1)
        self.assert_counts_right("--workers=12")
        self.assertIn("resuming", self.assert_counts_right("--workers=12"))

    def test_a_dead_worker_fails_the_checkpoint_and_loses_nothing(self):
        self.write_input()
        # So many checkpoints that their log fills the pipe: it cannot finish before the kill.
        self.interval = 100
        # With nothing inline, the surviving worker leaves an object that has to be cleaned up.
        engine = self.start("-o", "inline_threshold=0")
        self.wait_for(engine, "committed")
        workers = subprocess.check_output(["pgrep", "--parent", str(engine.pid)]).split()
        os.kill(int(workers[0]), signal.SIGKILL)
        self.assert_fails(engine, "did not save its state")
        self.assertEqual(list(self.checkpoints().values()), [True])

        self.interval = 100_000
        self.assertIn("resuming", self.assert_counts_right())

    def test_a_run_that_is_taken_over_stops_and_harms_nothing(self):
        self.write_input()
        gate = Gate()

        def rule(exchange):
            if exchange.is_commit() and "/chk-2/" in exchange.entry.key:
                gate.hold()
            exchange.reply()

        proxy = self.enterContext(Proxy(rule))
        self.addCleanup(gate.open)
        old = self.start(env=proxy.environment)
        gate.wait_until_reached()
        self.assertRegex(self.assert_counts_right(), "epoch 2\n.*resuming from .*/chk-1 ")
        (newest,) = self.checkpoints()

        gate.open()
        output, log = old.communicate()
        self.assertEqual((old.returncode, output), (4, ""), log)
        self.assertRegex(log, "superseded.*\n.*taken over the job\n$")
        self.assertRegex(self.assert_counts_right(), f"resuming from .*/{newest} ")

    def assert_another_job_starts_from(self, savepoint):
        """The first job is deleted, so the savepoint has to hold all of its state."""
        for key in self.bucket.list_keys(f"{self.job}/"):
            self.bucket.delete(key)
        self.job = uuid.uuid4().hex
        for _ in range(2):
            log = self.assert_counts_right(f"--from={savepoint}")
            self.assertIn(f"resuming from {savepoint} ", log)
            self.job = uuid.uuid4().hex

    def test_a_savepoint_duplicates_the_last_checkpoint_and_starts_other_jobs(self):
        self.write_input()
        proxy = self.enterContext(Proxy())
        folder = f"s3://{self.bucket.bucket}/{self.job}-savepoints"
        output, _ = self.run_to_end(f"--savepoint={folder}", env=proxy.environment)
        self.assertRegex(output, rf"\A{folder}/savepoint-\S+\n\Z")
        self.assertEqual(
            [source.split("/")[-2] for source in state_sources(proxy, "/savepoint-")], ["chk-1"] * 2
        )

        log = self.assert_counts_right(f"--from={output.strip()}")
        self.assertRegex(log, "resuming from .*/chk-1 ", "the job's own checkpoint comes first")
        self.assert_another_job_starts_from(output.strip())

    def test_workers_write_a_savepoint_that_the_store_cannot_copy(self):
        self.write_input()
        output, _ = self.run_to_end(f"--savepoint={self.input.parent}/savepoints")
        self.assert_another_job_starts_from(output.strip())

    def test_a_missing_savepoint_is_not_a_fresh_start(self):
        self.write_input()
        missing = f"s3://{self.bucket.bucket}/{self.job}-savepoints/savepoint-0"
        self.assert_fails(self.start(f"--from={missing}"), missing)
        self.assertEqual(self.checkpoints(), {})

    def test_the_state_of_an_idle_worker_is_duplicated(self):
        self.input.write_text("".join(f"{i:04}\n" for i in range(100)) + "same\n" * 250)
        self.interval = 500
        proxy = self.enterContext(Proxy())
        self.assert_counts_right("-o", "inline_threshold=0", env=proxy.environment)
        written, copied = sorted(state_sources(proxy, "/chk-3/"))
        self.assertEqual(written, "")
        self.assertIn("/chk-2/", copied)
        self.assertRegex(self.assert_counts_right(), "resuming from .*/chk-3 ")

    def test_the_cluster_snapshot_keeps_the_first_starts_separators(self):
        self.input.write_text("a,b;c a\n")
        self.interval = 100  # No checkpoint, so only the snapshot can remember them.
        for separators in (",", ";"):
            output, _ = self.run_to_end(f"--separators={separators}")
            self.assertCountEqual(output.splitlines(), ["a 2", "b;c 1"])
        self.assertEqual(self.checkpoints(), {})

    def test_refuses_a_checkpoint_that_does_not_fit(self):
        self.write_input()
        self.assert_counts_right()
        self.assert_fails(self.start("--workers=3"), "needs --workers 2")
        self.write_input(lines=10)
        self.assert_fails(self.start(), "is for another input")
        self.assertEqual(self.checkpoints(), {"chk-4": True})

    def test_damaged_state_gives_no_totals(self):
        self.write_input()
        self.assert_counts_right()
        keys = self.state_keys("chk-4")
        self.assertEqual(len(keys), 2)
        for key in keys:
            intact = self.bucket.get(key)
            self.bucket.put(key, intact[:-1] + b"!")
            self.assert_fails(self.start(), "could not restore its state")
            self.bucket.put(key, intact)
        self.assertIn("resuming", self.assert_counts_right())
