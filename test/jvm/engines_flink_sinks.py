"""FileSink and SQL on both versions of Flink, through kills and changes of plugin."""

import threading
import uuid

import flink
import jvm
from cli_case import MIB, TIMEOUT_S
from proxy import Exchange
from sink_case import SinkCase, WriterCase


class OnEitherVersion:
    def test_streaming_sinks_through_kills(self):
        self.check_kills()

    def submit_batch(self, host):
        settings = {
            "id": uuid.uuid4().hex,
            "sink": "batch",
            "sink-url": self.output("batch"),
            "count": 5000,
            "roll-size": "1gb",
            "record-bytes": flink.SinkJob.RECORD_BYTES,
            "execution.runtime-mode": "BATCH",
            "parallelism.default": 1,
        }
        host.call("submit", *jvm.assignments(settings))
        return settings["id"]

    def kill_batch_at(self, is_wanted):
        reached = threading.Event()

        def rule(exchange):
            if reached.is_set() or is_wanted(exchange.entry):
                self.withhold(exchange, reached.set)
            else:
                exchange.reply()

        host = self.start_cluster()
        self.proxy.rule = rule
        self.submit_batch(host)
        self.assertTrue(reached.wait(TIMEOUT_S))
        host.kill()
        self.proxy.wait_until_idle()
        self.proxy.rule = Exchange.reply

    def test_batch_sql_through_kills(self):
        self.kill_batch_at(lambda request: "partNumber" in request.query)
        self.assert_visible([0], ["batch"])

        # Flink commits by renaming one file after another, so this leaves one of three.
        self.kill_batch_at(lambda _: self.visible_files("batch"))
        self.assertEqual(len(self.visible_files("batch")), 1)

        host = self.start_cluster()
        host.call("waitFor", self.submit_batch(host))
        host.kill()
        self.assert_visible([5000], ["batch"])

    def hand_over(self, first, second):
        """By a checkpoint with a committed and an open file, and a savepoint with a pending one."""
        jobs = self.start_sinks(first)
        self.feed(jobs, 3300)
        pointers = self.checkpoint_until_completion(jobs, self.pass_on)
        self.feed(jobs, 3400)
        for job in jobs:
            job.cancel()

        jobs = self.start_sinks(second, pointers, 3300)
        self.feed(jobs, 3700)
        pointers = [second.call("savepoint", job.id, job.url, "CANONICAL") for job in jobs]
        for job in jobs:
            job.cancel()
        self.assert_visible(self.ONE_FILE)

        jobs = self.start_sinks(first, pointers, 3700)
        self.feed(jobs, 3800)
        for job in jobs:
            job.drain()
        self.assert_visible([3800])

    def test_jobs_pass_between_ckpt_and_hadoop(self):
        hosts = [self.start_cluster(), self.start_cluster(flink.peer_jar(f"hadoop-{self.version}"))]
        for host in hosts:
            self.addCleanup(host.kill)
        for first, second in (hosts, reversed(hosts)):
            self.prefix += "-next"
            self.proxy.log.clear()
            self.hand_over(first, second)
            parts = [each for each in self.proxy.log if "partNumber" in each.query]
            by_hadoop = {"Hadoop" in (each.header("user-agent") or "") for each in parts}
            self.assertEqual(by_hadoop, {True, False})


class OldFlinkTest(OnEitherVersion, SinkCase):
    version = flink.OLD


class NewFlinkTest(OnEitherVersion, SinkCase):
    pass


class OtherWritersTest(WriterCase):
    def test_files_of_each_shape_pass_to_hadoop_and_back(self):
        hadoop = self.start_writer(flink.peer_jar(f"hadoop-{self.version}"))
        for size in (0, 100, 5 * MIB, 6 * MIB):
            for name, one, other in (("to", self.host, hadoop), ("from", hadoop, self.host)):
                with self.subTest(name, size=size):
                    self.key = f"{self.prefix}/{name} é+{size}"
                    self.begin(size, one)
                    saved = one.call("persist")
                    one.call("close")
                    self.assertEqual(int(other.call("recover", saved)), size)
                    other.call("write", 7)
                    one.call("commit", other.call("closeForCommit"))
                    other.call("cleanUp", saved)
                    self.assert_stored(size + 7)
        self.assertEqual([key for key in self.bucket.list_keys(self.prefix) if "_tmp_" in key], [])

    def test_files_of_the_native_plugin(self):
        native = self.start_host(as_plugin=flink.peer_jar("native"))
        native.call("choose", f"s3a://{self.bucket.bucket}")
        self.begin(6 * MIB, native)
        native.call("write", 100)
        self.call("commit", native.call("closeForCommit"))
        self.assert_stored(6 * MIB + 100)

        self.key = f"{self.prefix}/killed"
        self.begin(6 * MIB, native)
        native.call("write", 100)
        self.call("recover", native.call("persist"))
        self.call("commit", self.call("closeForCommit"))
        self.assert_stored(6 * MIB + 100)

        self.key = f"{self.prefix}/stopped"
        self.begin(100, native)
        saved = native.call("persist")
        native.call("close")
        self.assertEqual(self.bucket.list_uploads(self.key), [])
        self.call("recover", saved)
        self.call("write", 7)
        self.call("commit", self.call("closeForCommit"))
        self.assertEqual(self.call("cleanUp", saved), "true")
        self.assert_stored(107)
