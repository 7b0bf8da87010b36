"""Jobs on both versions of Flink, while the store fails them or alters their bytes."""

import itertools
import re
import threading
import uuid
from dataclasses import replace

import flink
import s3
from cli_case import DAMAGED, TIMEOUT_S
from flink import ROCKSDB
from flink_streams import FlippedBit, downloads
from jvm_case import JobCase
from proxy import FAULTS, Exchange, flipped

HEAP = {"state.backend.type": "hashmap"}
LARGE = {"record-bytes": 4096}
OUTAGES = ("slow_down", "stall")


def merging(across):
    return {
        "execution.checkpointing.file-merging.enabled": "true",
        "execution.checkpointing.file-merging.across-checkpoint-boundary": across,
    }


def is_state(exchange, method):
    return exchange.command == method and re.search(r"/[0-9a-f-]{36}$", exchange.entry.key)


class StartingJob(flink.Job):
    def wait_until_started(self):
        return 0


class OnEitherVersion:
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        changelogs = f"s3://{s3.Client.from_environment().bucket}/{uuid.uuid4().hex}"
        settings = {
            # Only a cancellation can end a call that the store keeps waiting.
            "ckpt.timeout": "1h",
            "ckpt.part_size": "5MiB",
            "ckpt.hedge": "false",
            "execution.checkpointing.num-retained": 9,
            "state.changelog.storage": "filesystem",
            "state.changelog.dstl.dfs.base-path": changelogs,
            "state.changelog.dstl.dfs.upload.timeout": "1min",
        }
        cls.host = cls.installation().start_cluster(cls.s3_settings | settings)
        cls.addClassCleanup(cls.host.kill)

    def checkpoint_of(self, settings, limit=1000):
        job = self.start_job(settings)
        job.feed(limit)
        pointer = job.checkpoint()
        job.cancel()
        return pointer

    def cancel_in_outage(self, fault, is_first, start):
        """The outage begins at the request that `is_first` picks, and takes in all that follow."""
        reached = threading.Event()

        def rule(exchange):
            if is_first(exchange):
                reached.set()
            (FAULTS[fault] if reached.is_set() else Exchange.reply)(exchange)

        self.proxy.rule = rule
        job = start()
        self.assertTrue(reached.wait(TIMEOUT_S))
        job.cancel()
        self.proxy.rule = Exchange.reply

    def test_cancel_in_a_checkpoint(self):
        for fault, backend in itertools.product(OUTAGES, (HEAP, ROCKSDB)):
            with self.subTest(fault, backend=backend):
                job = self.start_job(backend)
                job.feed(1000)

                def start(job=job):
                    self.host.send("checkpoint", job.id)
                    return job

                self.cancel_in_outage(fault, lambda each: is_state(each, "PUT"), start)

    def test_cancel_in_a_restore(self):
        for backend in (HEAP, ROCKSDB):
            restore = backend | {"execution.state-recovery.path": self.checkpoint_of(backend)}
            for fault in OUTAGES:
                with self.subTest(fault, backend=backend):
                    self.cancel_in_outage(
                        fault,
                        lambda each: is_state(each, "GET"),
                        lambda it=restore: StartingJob(self.host, self.folder, self.s3_root, it),
                    )

    def test_a_changelog_upload_that_fails_in_close(self):
        changelog = HEAP | {"state.changelog.enabled": "true"}
        job = self.start_job(changelog)
        job.feed(1000)
        pointer = job.checkpoint()
        job.feed(2000)

        def rule(exchange):
            is_upload = is_state(exchange, "PUT") and "/dstl/" in exchange.entry.key
            (FAULTS["denied"] if is_upload else Exchange.reply)(exchange)

        self.proxy.rule = rule
        self.host.send("checkpoint", job.id)
        self.assertRegex(self.host.events.take("failed "), "JobException|checkpoint")
        self.proxy.rule = Exchange.reply
        self.assertEqual(self.ckpt("latest", job.url), pointer)
        self.assert_resumes(pointer, 1000, changelog)

    def test_file_merging_downloads_nothing(self):
        for across, backend in itertools.product(("false", "true"), (HEAP, ROCKSDB)):
            with self.subTest(across=across, backend=backend):
                settings = backend | merging(across)
                job = self.start_job(settings)
                self.proxy.log.clear()
                for limit in (1000, 2000, 3000):
                    job.feed(limit)
                    pointer = job.checkpoint()
                self.assertEqual(downloads(self.proxy.log), [])

                # The writer syncs again after the restore's first reply, which is a bad one.
                replies = itertools.count()

                def rule(exchange, job=job, replies=replies):
                    if not is_state(exchange, "GET") or next(replies) > 0:
                        exchange.reply()
                        return
                    reply = exchange.forward()
                    job.feed(4000)
                    job.checkpoint()
                    exchange.answer(replace(reply, body=flipped(reply.body)))

                self.proxy.rule = rule
                self.assert_resumes(pointer, 3000, settings).cancel()
                self.assertGreater(next(replies), 1)
                self.proxy.rule = Exchange.reply
                job.cancel()
                self.ckpt("verify", "--deep", pointer)

    def largest_file(self, pointer):
        largest = max(self.ckpt_json("inspect", pointer)["files"], key=lambda each: each["size"])
        uri = largest["uri"]
        return uri if "://" in uri else f"{pointer}/{uri}", largest["size"]

    def assert_checked(self, pointer, url, offset, number, settings):
        self.proxy.rule = once = FlippedBit(url, offset, is_lasting=False)
        self.assert_resumes(pointer, number, settings).cancel()
        self.assertTrue(once.has_struck)

        self.proxy.rule = FlippedBit(url, offset, is_lasting=True)
        with self.assertRaisesRegex(AssertionError, "failed .*(checksum|damaged)"):
            self.start_job(settings, pointer)
        self.finish(self.start("verify", "--deep", pointer, env=self.proxy.environment), DAMAGED)
        self.proxy.rule = Exchange.reply
        self.ckpt("verify", "--deep", pointer)

    def test_a_flipped_bit_in_a_file_that_two_tasks_share(self):
        for settings in (HEAP, HEAP | LARGE):
            with self.subTest(settings=settings):
                pointer = self.checkpoint_of(settings | {"parallelism.default": 1}, 3000)
                url, size = self.largest_file(pointer)
                self.assert_checked(pointer, url, size * 3 // 4, 3000, settings)

    def test_a_flipped_bit_in_rocksdb_state(self):
        pointer = self.checkpoint_of(ROCKSDB)
        url, size = self.largest_file(pointer)
        self.assert_checked(pointer, url, size // 2, 1000, ROCKSDB)

    def test_a_flipped_bit_in_metadata(self):
        pointer = self.checkpoint_of(HEAP)
        url = f"{pointer}/_metadata"
        size = len(self.bucket.get(url.split("/", 3)[3]))
        self.assert_checked(pointer, url, size // 2, 1000, HEAP)

    def test_a_flipped_bit_in_a_savepoint(self):
        job = self.start_job(ROCKSDB)
        job.feed(1000)
        pointer = self.host.call("savepoint", job.id, f"{self.s3_root}/saved", "CANONICAL")
        job.cancel()
        url, size = self.largest_file(pointer)
        self.assert_checked(pointer, url, size // 2, 1000, HEAP)

    def test_a_checkpoint_fails_if_its_state_goes_before_its_commit(self):
        job = self.start_job(HEAP | {"execution.checkpointing.tolerable-failed-checkpoints": 9})
        job.feed(1000)

        def rule(exchange):
            if exchange.is_commit():
                self.bucket.delete(self.keys_under(f"{job.url}/chk-1")[0])
            exchange.reply()

        self.proxy.rule = rule
        self.assert_throws("lost files to another writer", self.host, "checkpoint", job.id)
        self.proxy.rule = Exchange.reply
        self.assertNotIn(f"{self.prefix}/{job.id}/chk-1/_metadata", self.keys_under(job.url))
        self.ckpt("verify", job.checkpoint())


class OldFlinkTest(OnEitherVersion, JobCase):
    version = flink.OLD


class NewFlinkTest(OnEitherVersion, JobCase):
    pass
