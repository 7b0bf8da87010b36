"""The checkpoint manager, call by call and under a real Samza job."""

import json
import os
import struct
import tarfile

import jvm
from cli_case import BUILD
from jvm_case import CHECKED, JvmCase
from proxy import FAULTS, Exchange, Gate, flipped

SAMZA = "org.apache.samza"
TASK = "SystemStreamPartition [kafka, a/b 🚀, 0]"
# What Samza adds to the configuration of a standby container.
STANDBY = {"samza.internal.task.checkpoint.consumer.stop.after.first.read": "false"}


def crc32c(data):
    crc = 0xFFFFFFFF
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ 0x82F63B78 * (crc & 1)
    return crc ^ 0xFFFFFFFF


class SamzaCase(JvmCase):
    @classmethod
    def start_host(cls):
        path = sorted((jvm.ENGINES / "samza").glob("*.jar"))
        path += [jvm.compiled(BUILD, "samza", path), jvm.jar(BUILD, "samza")]
        host = jvm.Jvm(
            path,
            ["samza.SamzaHost"],
            jvm.as_for_users(os.environ) | cls.proxy.environment,
            flags=CHECKED,
        )
        cls.addClassCleanup(host.kill)
        return host

    def settings(self, more):
        factory = {"task.checkpoint.factory": "ckpt.samza.S3CheckpointManagerFactory"}
        return jvm.assignments(factory | {"ckpt.url": self.s3_root, "job.name": "job"} | more)


class ManagerTest(SamzaCase):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.host = cls.start_host()
        cls.call = cls.host.call

    def make(self, name, settings=None):
        self.call("newManager", f"manager={name}", *self.settings(settings or {}))
        self.addCleanup(self.call, "stop", name)

    def start_manager(self, name, settings=None, tasks=(TASK,)):
        self.make(name, settings)
        for task in tasks:
            self.call("register", name, task)
        self.call("start", name)

    def read_with(self, settings):
        self.start_manager("reader", settings)
        found = self.call("read", "reader", TASK)
        self.call("stop", "reader")
        return found

    def test_the_read_versions_choose_unless_one_is_stale(self):
        self.start_manager("writer")
        self.assertEqual(self.call("read", "writer", TASK), "none")
        self.call("write", "writer", TASK, 2, "older")
        self.assertEqual(self.read_with({}), "none")
        self.assertEqual(self.read_with({"task.checkpoint.read.versions": "1,2"}), "v2 older")
        self.call("write", "writer", TASK, 1, "newer")
        for versions, max_age, expected in [
            (None, None, "v1 newer"),
            ("2", 0, "v2 older"),
            ("2,1", None, "v2 older"),
            ("2,1", 0, "v1 newer"),
            ("1,2", 0, "v1 newer"),
        ]:
            settings = {"task.checkpoint.read.versions": versions}
            self.assertEqual(
                self.read_with(settings | {"task.live.checkpoint.max.age": max_age}), expected
            )

    def test_a_standby_sees_each_write_and_offsets_may_go_back(self):
        self.start_manager("writer")
        self.start_manager("standby", STANDBY)
        self.assertEqual(self.call("read", "standby", TASK), "none")
        for offset in ("5", "9", "1"):
            self.call("write", "writer", TASK, 1, offset)
            self.assertEqual(self.call("read", "standby", TASK), f"v1 {offset}")
        self.assertEqual(len(self.bucket.list_keys(self.prefix)), 2)

    def test_a_late_write_cannot_pair_old_offsets_with_newer_state(self):
        """A container reads its offsets and its state's markers in separate calls."""
        tasks, settings = (TASK, "new"), {"task.checkpoint.read.versions": "2,1"}
        self.start_manager("replaced", settings, tasks)
        self.start_manager("active", settings, tasks)
        self.start_manager("standby", settings | STANDBY, tasks)

        def read(manager):
            return [self.call("read", manager, task) for task in tasks]

        self.call("write", "replaced", TASK, 2, "early")
        for manager in ("active", "standby"):
            self.assertEqual(read(manager), ["v2 early", "none"])
        for task in tasks:
            self.call("write", "replaced", task, 2, "late")
        self.assertEqual(read("active"), ["v2 early", "none"])
        self.assertEqual(read("standby"), ["v2 late", "v2 late"])

        self.call("stop", "active")
        self.call("start", "active")
        self.assertEqual(read("active"), ["v2 late", "v2 late"])

    def test_the_registry_counts_what_the_store_sees(self):
        def counters():
            return json.loads(self.call("counters", self.prefix))

        settings = {"registry": self.prefix, "ckpt.hedge": "false"}
        self.make("planner", settings)
        names = "requests bytesSent bytesReceived retries throttles hedges uncheckedBytes"
        self.assertEqual(counters(), dict.fromkeys(names.split(), 0))
        self.call("createResources", "planner")
        self.start_manager("writer", settings | {"task.checkpoint.read.versions": 2})
        self.call("write", "writer", TASK, 2, "5")
        before = counters()

        gate = Gate()
        self.addCleanup(gate.open)
        faults = [FAULTS["slow_down"], FAULTS["internal_error"]]

        def rule(exchange):
            if faults:
                return faults.pop()(exchange)
            gate.hold()
            return exchange.reply()

        self.proxy.rule = rule
        reading = self.host.send("read", "writer", TASK)
        gate.wait_until_reached()
        stuck = counters()
        self.assertEqual((stuck["retries"] - before["retries"], stuck["throttles"]), (2, 1))
        gate.open()
        self.assertEqual(self.host.result(reading), "v2 5")

        self.call("stop", "writer")
        last = counters()
        self.assertEqual(
            last["requests"], sum(self.prefix in each.target for each in self.proxy.log)
        )
        self.assertEqual((last["hedges"], last["uncheckedBytes"]), (0, 0))
        # The sample's one large marker has 70,000 bytes.
        self.assertIn(last["bytesSent"], range(70_000, 80_000))
        self.assertIn(last["bytesReceived"], range(70_000, 80_000))

    def test_what_each_release_stored_opens(self):
        archives = sorted((jvm.FOLDER / "stored").glob("samza-*.tar.xz"))
        self.assertTrue(archives)
        for path in archives:
            job = {"ckpt.url": f"{self.s3_root}/{path.name}", "job.name": "a/job.1"}
            with tarfile.open(path) as archive:
                for member in filter(tarfile.TarInfo.isfile, archive):
                    content = archive.extractfile(member).read()
                    self.bucket.put(f"{self.prefix}/{path.name}/{member.name}", content)
            for version in (1, 2):
                found = self.read_with(job | {"task.checkpoint.read.versions": version})
                self.assertEqual(found, f"v{version} 42")
            with self.assertRaisesRegex(jvm.JavaError, "GroupByPartitionFactory, not my.Own"):
                self.read_with(job | {"job.systemstreampartition.grouper.factory": "my.Own"})

    def test_tasks_write_from_many_threads(self):
        tasks = [f"Partition {number}" for number in range(32)]
        self.start_manager("writer", tasks=tasks)
        for number in [self.host.send("write", "writer", task, 1, task) for task in tasks]:
            self.host.result(number)
        for task in tasks:
            self.assertEqual(self.call("read", "writer", task), f"v1 {task}")

    def test_stop_keeps_and_clear_needs_no_start(self):
        self.make("planner")
        self.call("createResources", "planner")
        for name, job in (("writer", {}), ("neighbour", {"job.id": 10})):
            self.start_manager(name, job)
            self.call("write", name, TASK, 1, name)
            self.call("stop", name)
        self.assertEqual(self.read_with({}), "v1 writer")
        self.call("clear", "planner")
        self.assertEqual(self.read_with({}), "none")
        self.assertEqual(self.read_with({"job.id": 10}), "v1 neighbour")

    def test_jobs_and_batch_runs_are_kept_apart(self):
        batch = {"app.mode": "BATCH", "app.run.id": "a"}
        jobs = [{}, {"job.name": "job/1"}, {"job.name": ".."}, batch, batch | {"app.run.id": "b"}]
        for number, job in enumerate(jobs):
            self.assertEqual(self.read_with(job), "none")
            self.start_manager(number, job)
            self.call("write", number, TASK, 1, number)
        self.assertEqual(self.read_with({"app.run.id": "a"}), "v1 0")

    def test_another_grouper_is_refused(self):
        self.start_manager("writer")
        self.call("write", "writer", TASK, 1, "5")
        other = {"job.systemstreampartition.grouper.factory": "my.Own"}
        self.make("other", other)
        self.assert_throws("grouper.*not my.Own", self.host, "start", "other")
        self.assertEqual(
            self.read_with(other | {"job.checkpoint.validation.enabled": "false"}), "v1 5"
        )

    def test_misuse_and_bad_settings_throw(self):
        self.start_manager("writer")
        self.assert_throws("not registered", self.host, "read", "writer", "other")
        self.assert_throws("not registered", self.host, "write", "writer", "other", 1, "5")
        self.call("stop", "writer")
        self.assert_throws("not started", self.host, "write", "writer", TASK, 1, "5")
        for words, settings in {
            "ckpt.url": {"ckpt.url": None},
            "1 and 2 only": {"task.checkpoint.read.versions": "3"},
            "part_size": {"ckpt.part_sise": "8MiB"},
            "NoSuchBucket": {"ckpt.url": "s3://absent-bucket"},
            "403": {"ckpt.access_key_id": "testaccess", "sensitive.ckpt.secret_access_key": "x"},
        }.items():
            with self.assertRaisesRegex(jvm.JavaError, words):
                self.read_with(settings)

    def test_neither_damage_nor_a_refusal_looks_like_no_checkpoint(self):
        self.start_manager("writer")
        self.call("write", "writer", TASK, 1, "5")
        (key,) = [
            k for k in self.bucket.list_keys(self.prefix) if TASK.encode() in self.bucket.get(k)
        ]
        whole = self.bucket.get(key)
        head = whole[: whole.index(TASK.encode()) + len(TASK.encode())]
        content = whole[len(head) : -4]

        def sealed(content):
            """With a true checksum, so that only the adapter can object."""
            return head + content + struct.pack(">I", crc32c(head + content))

        self.assertEqual(sealed(content), whole)
        huge = content[:1] + b"\x7f" + content[2:]
        for stored in [
            b"",
            whole[:-1],
            flipped(whole),
            *map(sealed, [b"", b"{}", content[:-1], content + b"x", huge]),
        ]:
            self.bucket.put(key, stored)
            self.assert_throws("SamzaException: Reading", self.host, "read", "writer", TASK)
        self.proxy.rule = FAULTS["denied"]
        self.assert_throws("403", self.host, "read", "writer", TASK)
        self.assert_throws("403", self.host, "write", "writer", TASK, 1, "6")
        self.proxy.rule = Exchange.reply
        self.bucket.put(key, whole)
        self.assertEqual(self.call("read", "writer", TASK), "v1 5")


class JobTest(SamzaCase):
    def run_job(self, read_version):
        host = self.start_host()
        groupers = f"{SAMZA}.container.grouper.task"
        settings = {
            "app.name": "job",
            "processor.id": 0,
            "job.coordinator.factory": f"{SAMZA}.standalone.PassthroughJobCoordinatorFactory",
            "task.name.grouper.factory": f"{groupers}.SingleContainerGrouperFactory",
            "task.class": "samza.SamzaHost$Echo",
            "task.inputs": f"files.{self.input}",
            "task.commit.ms": -1,
            "task.checkpoint.read.versions": read_version,
            "systems.files.samza.factory": f"{SAMZA}.system.filereader.FileReaderSystemFactory",
            "systems.files.samza.offset.default": "oldest",
            "job.logged.store.base.dir": self.scratch,
            "job.non-logged.store.base.dir": self.scratch,
            "job.jmx.enabled": "false",
            "metrics.reporters": "jmx",
            "metrics.reporter.jmx.class": f"{SAMZA}.metrics.reporter.JmxReporterFactory",
        }
        host.call("runJob", *self.settings(settings))
        return host

    def test_a_killed_job_resumes_from_its_stored_offsets(self):
        stored = jvm.Events()

        def rule(exchange):
            exchange.reply()
            request = exchange.entry
            if (request.method, request.store_status) == ("PUT", 200) and request.key.endswith(
                ".2"
            ):
                stored.add("both versions")

        self.proxy.rule = rule
        # Samza's own serde of version 2 would misread this name.
        self.input = self.scratch / "input.5"
        self.input.write_text("a\nb commit\nc\nd\n")
        for version, lines, more in [
            (1, ["a", "b commit", "c", "d"], "e commit\nf\n"),
            (1, ["c", "d", "e commit", "f"], "g\n"),
            (2, ["f", "g"], ""),
        ]:
            host = self.run_job(version)
            self.assertEqual([host.events.take("line") for _ in lines], lines)
            self.assertGreater(int(host.call("reported", "requests")), 0)
            if more:
                stored.take("both versions")
            host.kill()
            with self.input.open("a") as file:
                file.write(more)
