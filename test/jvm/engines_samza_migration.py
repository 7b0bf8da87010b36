"""The commands of docs/samza.md, between ckpt and Samza's own manager on a real Kafka broker."""

import hashlib
import json
import os
import re
import subprocess
import textwrap
import unittest
from pathlib import Path

import jvm
import kafka
from cli_case import BUILD
from jvm_case import JvmCase
from proxy import FAULTS, Exchange, Gate, flipped

SAMZA = "org.apache.samza"
PAGE = (Path(__file__).resolve().parents[2] / "docs/samza.md").read_text()
TO_CKPT, TO_KAFKA = (
    textwrap.dedent(block).strip()
    for block in re.findall(r"```sh\n(.*?)```", PAGE.partition("## Migrate")[2], re.DOTALL)
)
CKPT, KAFKA = (
    {"task.checkpoint.factory": name}
    for name in re.findall(r"`task.checkpoint.factory=(.*?)`", PAGE.partition("## Migrate")[2])
)
READ_VERSIONS = "task.checkpoint.read.versions"
MAX_AGE = "task.live.checkpoint.max.age"
TASK = "Partition 0"
ODD_TASK = "SystemStreamPartition [kafka, a.b/c=d 🚀, 0]"


class MigrationTest(JvmCase):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        if not kafka.JARS.exists():
            reason = "it needs 'ci/setup kafka'"
            raise AssertionError(reason) if os.environ.get("CI") else unittest.SkipTest(reason)
        cls.broker = cls.enterClassContext(kafka.running(cls.folder))
        cls.environment = jvm.as_for_users(os.environ) | cls.proxy.environment
        cls.host = cls.start_host()

    @classmethod
    def start_host(cls):
        path = kafka.libraries()
        path += [jvm.compiled(BUILD, "migration", path), jvm.jar(BUILD, "samza")]
        # RocksDB unpacks its library there, and a killed JVM leaves it.
        flags = (*jvm.QUICK_START, f"-Djava.io.tmpdir={cls.folder}")
        host = jvm.Jvm(path, ["migration.KafkaHost"], cls.environment, flags=flags)
        cls.addClassCleanup(host.kill)
        return host

    def setUp(self):
        super().setUp()
        self.job = {
            "app.name": f"my_job.{self.prefix}",
            "app.id": "blue_2",
            "job.default.system": "kafka",
            "systems.kafka.samza.factory": f"{SAMZA}.system.kafka.KafkaSystemFactory",
            "systems.kafka.producer.bootstrap.servers": self.broker,
            "systems.kafka.consumer.bootstrap.servers": self.broker,
            "systems.kafka.consumer.fetch.max.wait.ms": 10,
            "systems.kafka.default.stream.replication.factor": 1,
            "ckpt.url": self.s3_root,
        }
        self.topic = f"__samza_checkpoint_ver_1_for_my-job.{self.prefix}_blue-2"
        (self.scratch / "config").mkdir()
        (self.scratch / "lib").mkdir()
        for jar in [*kafka.libraries(), jvm.jar(BUILD, "samza")]:
            (self.scratch / "lib" / jar.name).symlink_to(jar)

    def call(self, method, settings, *arguments, host=None):
        file = kafka.write_properties(self.scratch / "call.properties", self.job | settings)
        return (host or self.host).call(method, file, *arguments)

    def write(self, side, number, versions=(1, 2), task=TASK):
        self.call("createResources", side)
        for version in versions:
            self.call("write", side, task, version, number)

    def read(self, side, versions=(1, 2), task=TASK):
        return [self.call("read", side | {READ_VERSIONS: each}, task) for each in versions]

    def numbers(self, side, versions=(1, 2), task=TASK):
        found = [re.search(r", 7\]=(\d+)[,}]", each) for each in self.read(side, versions, task)]
        return [match and int(match[1]) for match in found]

    def key_of(self, task, version):
        name = hashlib.sha256(task.encode()).hexdigest()
        return f"{self.prefix}/{self.job['app.name']}/blue_2/_tasks/{name}.{version}"

    def launch(self, command):
        kafka.write_properties(self.scratch / "config/job.properties", self.job)
        quick = {"JAVA_TOOL_OPTIONS": " ".join(jvm.QUICK_START)}
        process = subprocess.Popen(
            ["sh", "-c", f"exec {command}"],
            cwd=self.scratch,
            env=self.environment | quick,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
        )
        self.addCleanup(process.kill)
        return process

    def expect(self, process, status, words):
        output, log = process.communicate(timeout=jvm.TIMEOUT_S)
        said = output + "".join(re.findall("(?m)^(?:The migration|usage).*", log))
        self.assertEqual(process.returncode, status, output + log[-3000:])
        self.assertRegex(said, f"(?s){words}")

    def migrate(self, command, words="Copied and read back"):
        self.expect(self.launch(command), 0, words)

    def refused(self, command, words):
        self.expect(self.launch(command), 1, words)

    def test_whole_checkpoints_go_there_and_back(self):
        tasks = {TASK: (1, 2), ODD_TASK: (1, 2), "grouper": (1,), "second": (2,)}

        def everything(side):
            return {task: self.read(side, task=task) for task in tasks}

        self.write(KAFKA, 10)
        for source, target, command, first in (
            (KAFKA, CKPT, TO_CKPT, 20),
            (CKPT, KAFKA, TO_KAFKA, 30),
        ):
            for number, (task, versions) in enumerate(tasks.items(), first):
                self.write(source, number, versions, task)
            written = everything(source)
            self.assertIn(f'blob={{störe={{"at":{first}}}}}', written[TASK][1])
            self.assertIn(f"log, 7]=17000000000{first}-42:9", written[TASK][0])
            self.migrate(command, "6 checkpoints of 4 tasks")
            self.assertEqual(everything(target), written)

    def test_a_job_with_state_resumes_after_each_move(self):
        """The store's changelog runs ahead of each checkpoint, so only a marker can rewind it."""
        self.job |= {
            "processor.id": 0,
            "job.coordinator.factory": f"{SAMZA}.standalone.PassthroughJobCoordinatorFactory",
            "task.name.grouper.factory": (
                f"{SAMZA}.container.grouper.task.SingleContainerGrouperFactory"
            ),
            "task.class": "migration.KafkaHost$Gather",
            "task.inputs": f"kafka.{self.prefix}",
            "task.commit.ms": -1,
            "systems.kafka.default.stream.samza.offset.default": "oldest",
            "serializers.registry.text.class": f"{SAMZA}.serializers.StringSerdeFactory",
            "stores.seen.factory": f"{SAMZA}.storage.kv.RocksDbKeyValueStorageEngineFactory",
            "stores.seen.changelog": f"kafka.{self.prefix}-seen",
            "stores.seen.key.serde": "text",
            "stores.seen.msg.serde": "text",
            "job.non-logged.store.base.dir": self.scratch,
            "job.jmx.enabled": "false",
        }
        self.call("createTopic", {}, self.prefix, 2)
        seen, pending = "", []
        for turn, (command, side, version, messages) in enumerate(
            [
                (None, KAFKA, 2, ["a!", "b"]),
                (TO_CKPT, CKPT, 2, ["c!", "d"]),
                (TO_KAFKA, KAFKA, 1, ["e!", "f"]),
            ]
        ):
            if command:
                self.migrate(command, "4 checkpoints of 2 tasks")
            host = self.start_host()
            disk = {"job.logged.store.base.dir": self.scratch / f"disk-{turn}"}
            self.call("runJob", side | disk | {READ_VERSIONS: version}, host=host)
            for message in messages:
                for partition in (0, 1):
                    self.call("produce", {}, self.prefix, partition, "", message)
            for message in pending + messages:
                seen += message
                for partition in (0, 1):
                    self.assertEqual(host.events.take(f"partition {partition}"), seen)
            for partition in (0, 1):
                self.wait_for_commit(side, partition, 2 * turn)
            host.kill()
            seen, pending = seen.removesuffix(messages[-1]), messages[-1:]

    def wait_for_commit(self, side, partition, offset):
        """Samza writes version 2 last, and announces no commit."""
        wanted = f"{self.prefix}, {partition}]={offset}"
        for _ in range(200):
            if wanted in self.read(side, [2], f"Partition {partition}")[0]:
                return
        self.fail(f"{wanted} was never committed")

    def test_newer_checkpoints_are_overwritten_only_on_request(self):
        self.write(KAFKA, 10, [1])
        self.write(CKPT, 20, [1])
        self.refused(TO_CKPT, "Newer in the target: version 1 of 'Partition 0'.*--overwrite")
        self.assertEqual(self.numbers(CKPT), [20, None])
        self.migrate(f"{TO_CKPT} --overwrite")
        self.assertEqual(self.numbers(CKPT), [10, None])
        self.migrate(TO_CKPT)

        # By its id alone, and as a task that the source lacks.
        self.write(KAFKA, 40, [2])
        self.write(CKPT, 30, [2])
        self.write(KAFKA, 50, [1], "later\x1b")
        self.refused(TO_KAFKA, r"Newer.*version 2 of 'Partition 0'.*Newer.*'later\?'.*--overwrite")
        self.assertEqual(self.numbers(KAFKA), [10, 40])

    def test_a_stale_version_does_not_come_back_to_life(self):
        self.job |= {READ_VERSIONS: "2,1", MAX_AGE: 1000}
        self.write(KAFKA, 10, [2])
        while self.numbers(KAFKA, ["2,1"]) != [20]:
            self.write(KAFKA, 20, [1])
        self.migrate(TO_CKPT, "Stale, so not copied: version 2")
        self.assertEqual(self.numbers(CKPT, [1, 2, "2,1"]), [20, None, 20])

        self.job |= {MAX_AGE: None}
        self.write(CKPT, 30, [1])
        self.refused(TO_KAFKA, "Only in the target: version 2.*would read an earlier checkpoint")

    def test_streams_with_dots_move_unless_samza_would_misread_them(self):
        self.job |= {"test.stream": "orders.5", "ckpt.url": self.scratch / "store"}
        self.write(KAFKA, 10)
        self.migrate(TO_CKPT)
        for found in self.read(CKPT):
            self.assertIn("[kafka, orders.5, 7]=10", found)
        self.write(CKPT, 20)
        self.refused(f"{TO_KAFKA} --config {READ_VERSIONS}=2", "would misread version 2")
        self.assertEqual(self.numbers(KAFKA, [1]), [10])
        self.migrate(TO_KAFKA, "2 checkpoints")
        self.assertEqual(self.numbers(KAFKA, [1]), [20])
        self.write(CKPT | {"test.bucket": 1}, 30, [1])
        self.refused(TO_KAFKA, "would misread version 1")

    def test_nothing_to_copy_is_a_failure(self):
        self.refused(TO_KAFKA, "holds no checkpoint")
        self.refused(TO_CKPT, f"cannot read the topic {self.topic}")
        self.assertEqual(self.call("createTopic", {}, self.topic, 1), "true")
        self.refused(TO_CKPT, "holds no checkpoint")
        self.assertEqual(self.bucket.list_keys(self.prefix), [])
        self.expect(self.launch(f"{TO_CKPT} --force"), 2, "usage")

    def test_a_batch_run_moves_to_a_topic_that_is_not_there_yet(self):
        self.job |= {"app.mode": "BATCH", "app.run.id": "run-7"}
        self.write(CKPT, 10)
        self.migrate(TO_KAFKA)
        self.call("createResources", KAFKA)
        self.assertEqual(self.numbers(KAFKA), [10, 10])

    def test_damage_or_another_grouper_in_kafka_stops_it(self):
        self.write(KAFKA, 10)
        grouper = "--config=job.systemstreampartition.grouper.factory=my.Own"
        self.refused(f"{TO_CKPT} {grouper}", "GroupByPartitionFactory, not my.Own")
        key = {
            "systemstreampartition-grouper-factory": (
                f"{SAMZA}.container.grouper.stream.GroupByPartitionFactory"
            ),
            "taskName": TASK,
            "type": "checkpoint",
        }
        self.call("produce", {}, self.topic, 0, json.dumps(key), "{cut")
        self.refused(TO_CKPT, "the checkpoint at offset 2 is damaged")
        self.assertEqual(self.bucket.list_keys(self.prefix), [])

    def test_damage_in_the_store_stops_it_but_a_placeholder_does_not(self):
        self.write(CKPT, 10, [1])
        self.write(CKPT, 11, [1], "Partition 1")
        unborn = self.key_of("unborn", 1)

        def refuse_the_checkpoint(exchange):
            is_checkpoint = exchange.entry.key == unborn and exchange.entry.header("if-match")
            (FAULTS["denied"] if is_checkpoint else Exchange.reply)(exchange)

        self.proxy.rule = refuse_the_checkpoint
        with self.assertRaisesRegex(jvm.JavaError, "403"):
            self.call("write", CKPT, "unborn", 1, 12)
        self.proxy.rule = Exchange.reply
        self.assertEqual(len(self.bucket.get(unborn)), 40)

        key = self.key_of(TASK, 1)
        whole = self.bucket.get(key)
        for stored in (flipped(whole), whole[:40], whole.replace(b"Partition 0", b"Partition 1")):
            self.bucket.put(key, stored)
            self.refused(TO_KAFKA, "cannot read s3://")
        self.bucket.put(key, whole)
        self.migrate(TO_KAFKA, "2 checkpoints of 2 tasks")

    def while_it_writes(self, action):
        """Do `action` after the store has taken version 1, and before version 2 is answered."""
        gate = Gate()
        self.addCleanup(gate.open)

        def rule(exchange):
            if (exchange.entry.method, exchange.entry.key) == ("PUT", self.key_of(TASK, 2)):
                gate.hold()
            exchange.reply()

        self.proxy.rule = rule
        process = self.launch(TO_CKPT)
        gate.wait_until_reached()
        action()
        gate.open()
        return process

    def test_a_job_that_still_writes_the_source_is_noticed(self):
        self.write(KAFKA, 10)
        self.expect(self.while_it_writes(lambda: self.write(KAFKA, 20)), 1, "changed meanwhile")
        self.migrate(f"{TO_CKPT} --overwrite")
        self.assertEqual(self.numbers(CKPT), [20, 20])

    def test_a_write_that_does_not_last_is_noticed(self):
        self.write(KAFKA, 10)
        process = self.while_it_writes(lambda: self.write(CKPT, 20, [1]))
        self.expect(process, 1, "does not hold what was written for 'Partition 0'")
