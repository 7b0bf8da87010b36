"""The bases of the tests of sinks."""

import json
import shutil
import tempfile
import threading
from dataclasses import replace
from pathlib import Path

import flink
import jvm
import s3
from cli_case import BUILD, MIB, TIMEOUT_S
from jvm_case import CHECKED, JobCase, JvmCase
from proxy import Exchange

SMALL_PARTS = {"s3.upload.min.part.size": 5 * MIB}


def pattern(size):
    return (bytes(range(251)) * (size // 251 + 1))[:size]


def is_completion(request):
    return request.method == "POST" and "uploadId" in request.query


def settings_for(proxy):
    return flink.peer_settings(s3.Client.from_environment(), proxy.url) | SMALL_PARTS


class WriterCase(JvmCase):
    """Calls a RecoverableWriter."""

    version = flink.NEW

    @classmethod
    def start_host(cls, in_lib=None, as_plugin=None):
        plugins = Path(tempfile.mkdtemp(dir=cls.folder))
        if as_plugin:
            (plugins / "s3").mkdir()
            shutil.copy(as_plugin, plugins / "s3")
        path = flink.libraries(cls.version)
        path += [jvm.compiled(BUILD, "writers", path), *filter(None, [in_lib])]
        variables = {"FLINK_PLUGINS_DIR": str(plugins), "CKPT_TEST_JAVA_LOG": "INFO"}
        flags = [*CHECKED, f"-Djava.io.tmpdir={cls.folder}"]
        host = jvm.Jvm(path, ["writers.WriterHost"], flink.environment() | variables, flags=flags)
        cls.addClassCleanup(host.kill)
        settings = settings_for(cls.proxy) | {"ckpt.hedge": "false", "io.tmp.dirs": cls.folder}
        host.call("configure", *jvm.assignments(settings))
        return host

    @classmethod
    def start_writer(cls, jar):
        host = cls.start_host(as_plugin=jar)
        host.call("choose", f"s3a://{s3.Client.from_environment().bucket}")
        return host

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.host = cls.start_writer(jvm.jar(BUILD, "flink"))

    def setUp(self):
        super().setUp()
        self.call = self.host.call
        self.key = f"{self.prefix}/part-0"

    def begin(self, size, host=None):
        (host or self.host).call("open", f"s3a://{self.bucket.bucket}/{self.key}")
        if size:
            (host or self.host).call("write", size)

    def assert_stored(self, size):
        self.assertTrue(self.bucket.get(self.key) == pattern(size))

    def abort_upload(self):
        (upload_id,) = self.bucket.list_uploads(self.key)
        self.bucket.request("DELETE", self.key, query={"uploadId": upload_id})

    def throws(self, words, *call):
        self.assert_throws(words, self.host, *call)


class SinkCase(JobCase):
    """Runs one job for each of `kinds`, side by side, since a JVM is slow to start."""

    kinds = ("file", "sql")
    # A file is rolled at 7 MiB, after about 1,780 numbers. Its first 1,280 fill a part.
    ONE_FILE = range(1700, 1800)

    @classmethod
    def start_cluster(cls, jar=None):
        installation = replace(cls.installation(jar), with_sinks=True)
        host = installation.start_cluster(settings_for(cls.proxy))
        cls.addClassCleanup(host.kill)
        return host

    def output(self, kind):
        return f"s3a://{self.bucket.bucket}/{self.prefix}/{kind}"

    def start_sinks(self, host, sources=None, first_number=0):
        jobs = []
        for kind, source in zip(self.kinds, sources or [None] * len(self.kinds), strict=True):
            settings = {
                "execution.state-recovery.path": source,
                "execution.checkpointing.data-inline-threshold": "0",
            }
            folder = self.output("checkpoints")
            jobs.append(flink.SinkJob(host, self.folder, folder, kind, self.output(kind), settings))
            self.assertEqual(jobs[-1].first_number, first_number)
        return jobs

    def feed(self, jobs, limit):
        for job in jobs:
            job.feed(limit)

    def visible_files(self, kind):
        """Readers skip the names that start with a dot or an underscore."""
        keys = self.bucket.list_keys(f"{self.prefix}/{kind}/")
        tails = {key: key.removeprefix(self.prefix) for key in keys if not key.endswith("/")}
        return [key for key, tail in tails.items() if "/_" not in tail and "/." not in tail]

    def visible_numbers(self, kind):
        numbers = []
        for key in self.visible_files(kind):
            for record in map(json.loads, self.bucket.get(key).splitlines()):
                self.assertEqual(record["pad"], "x" * flink.SinkJob.RECORD_BYTES)
                numbers.append(record["n"])
        return sorted(numbers)

    def assert_visible(self, counts, kinds=None):
        """Exactly the first numbers show, once each."""
        for kind in kinds or self.kinds:
            numbers = self.visible_numbers(kind)
            self.assertIn(len(numbers), counts, kind)
            self.assertTrue(numbers == list(range(len(numbers))), kind)

    def checkpoint_until_completion(self, jobs, action):
        """Each job's checkpoint, once its sink has sent a commit and `action` has had it."""
        reached = threading.Semaphore(0)

        def rule(exchange):
            if is_completion(exchange.entry):
                action(exchange, reached.release)
            else:
                exchange.reply()

        self.proxy.rule = rule
        pointers = [job.checkpoint() for job in jobs]
        for _ in jobs:
            self.assertTrue(reached.acquire(timeout=TIMEOUT_S))
        self.proxy.rule = Exchange.reply
        return pointers

    @staticmethod
    def withhold(exchange, then):
        then()
        exchange.stall()

    @staticmethod
    def pass_on(exchange, then):
        exchange.reply()
        then()

    def check_kills(self):
        with_a_file_open = self.start_cluster()
        jobs = self.start_sinks(with_a_file_open)
        self.feed(jobs, 1500)
        pointers = [job.checkpoint() for job in jobs]
        self.feed(jobs, 2000)
        with_a_file_open.kill()
        self.assert_visible([0])

        before_the_commit = self.start_cluster()
        jobs = self.start_sinks(before_the_commit, pointers, 1500)
        self.feed(jobs, 2500)
        pointers = self.checkpoint_until_completion(jobs, self.withhold)
        before_the_commit.kill()
        self.assert_visible([0])

        after_the_commit = self.start_cluster()
        jobs = self.start_sinks(after_the_commit, pointers, 2500)
        self.feed(jobs, 4000)
        self.assert_visible(self.ONE_FILE)
        pointers = self.checkpoint_until_completion(jobs, self.pass_on)
        after_the_commit.kill()
        self.assert_visible(range(3400, 3600))

        last = self.start_cluster()
        jobs = self.start_sinks(last, pointers, 4000)
        self.feed(jobs, 4200)
        for job in jobs:
            job.drain()
        last.kill()
        self.assert_visible([4200])
