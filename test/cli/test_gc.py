"""ckpt gc on the command's own checkpoints. test/flink/test_gc.py has Flink's."""

import json
import shutil
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

from cli_case import CONFLICT, DONE, FAILED, KIB, TIMEOUT_S, CliCase
from proxy import Proxy

COLLECT = ("gc", "--delete", "--older-than", "0", "--json")


class GcTest(CliCase):
    def test_the_shared_state_of_a_removed_checkpoint_goes(self):
        for _ in range(2):
            self.write("file", 64 * KIB)
            self.ckpt("save", self.source, self.s3_job, "--incremental")
        self.assertEqual(self.ckpt("gc", self.s3_root, "--older-than", "0"), "Nothing to delete.")
        self.ckpt("rm", f"{self.s3_job}/chk-1")
        self.assertEqual(self.ckpt_json("gc", self.s3_root, "--delete")["garbage"], [])

        self.assertEqual(self.ckpt_json(*COLLECT, self.s3_root)["garbage_size"], 64 * KIB)
        self.assertEqual(len(self.stored_keys("shared/")), 1)
        self.ckpt("restore", self.s3_job, self.target)
        self.assert_restored()

    def test_a_put_that_lands_after_its_save_was_aborted_goes(self):
        is_held = threading.Event()

        def rule(exchange):
            if not exchange.is_state("PUT"):
                return exchange.reply()
            exchange.postpone()
            is_held.set()
            return exchange.stall()

        self.write("file", 64 * KIB)
        proxy = self.enterContext(Proxy(rule))
        save = ("save", self.source, self.s3_job, "--id")
        process = self.start(*save, "5", env=proxy.environment)
        self.assertTrue(is_held.wait(TIMEOUT_S))
        process.send_signal(signal.SIGINT)
        self.finish(process, FAILED)
        self.assertIn(200, proxy.deliver_postponed())
        self.ckpt(*save, "6")

        self.assertRegex(self.ckpt("ls", self.s3_job), r"incomplete .*/chk-5")
        (garbage,) = self.ckpt_json(*COLLECT, self.s3_root)["garbage"]
        self.assertEqual(garbage["uri"], f"{self.s3_job}/chk-5")
        self.assertEqual(self.stored_keys("chk-5/"), [])

    def collect_until(self, done):
        """Gives the number of objects deleted, the last of them after `done`."""
        deleted, is_last = 0, False
        while not is_last:
            is_last = done.is_set()
            process = self.start(*COLLECT, self.s3_root)
            output, errors = process.communicate(timeout=TIMEOUT_S)
            self.assertIn(process.returncode, (DONE, CONFLICT), errors)
            deleted += len(json.loads(output)["garbage"])
        return deleted

    def test_every_kept_checkpoint_restores_beside_a_collector(self):
        # The grace leaves all shared state to the collector.
        save = ("save", self.source, self.s3_job, "--incremental", "--keep", "2")
        save += ("-o", "retention_grace=1h", "-o", "pack_size=0")
        done, kept = threading.Event(), []
        self.write("constant", 32 * KIB)
        with ThreadPoolExecutor(1) as pool:
            collector = pool.submit(self.collect_until, done)
            try:
                for number in range(10):
                    self.write(str(number % 3), 32 * KIB)
                    files = {path.name: path.read_bytes() for path in self.source.iterdir()}
                    output, _ = self.finish(self.start(*save))  # It notes what it held back.
                    kept = [*kept[-1:], (output.strip(), files)]
                    for pointer, files in kept:
                        self.ckpt("restore", pointer, self.target)
                        restored = {path.name: path.read_bytes() for path in self.target.iterdir()}
                        self.assertTrue(restored == files, pointer)
                        shutil.rmtree(self.target)
            finally:
                done.set()
        self.assertGreaterEqual(collector.result(), 6)
        self.assertEqual(len(self.stored_keys("shared/")), 5)
