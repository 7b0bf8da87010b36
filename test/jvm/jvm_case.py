"""The base of the tests on real engines."""

import os
import tempfile
import unittest
from pathlib import Path

import flink
import jvm
import s3
from cli_case import BUILD, CliCase
from proxy import Exchange, Proxy

# The JVM then aborts at a misuse of JNI.
CHECKED = (*jvm.QUICK_START, "-Xcheck:jni")


class JvmCase(CliCase):
    """A class's tests share a proxy, and whatever JVMs it starts."""

    @classmethod
    def setUpClass(cls):
        if not (jvm.jar(BUILD, "flink").exists() and jvm.ENGINES.exists()):
            reason = "it needs 'ci/setup engines' and 'configure --enable-jvm'"
            raise AssertionError(reason) if os.environ.get("CI") else unittest.SkipTest(reason)
        cls.folder = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        cls.proxy = cls.enterClassContext(Proxy())
        cls.s3_settings = flink.s3_settings(s3.Client.from_environment(), cls.proxy.url)

    def setUp(self):
        super().setUp()
        self.proxy.rule = Exchange.reply
        self.proxy.log.clear()

    def keys_under(self, url):
        return self.bucket.list_keys(url.split("/", 3)[3] + "/")

    def assert_throws(self, words, host, *call):
        with self.assertRaisesRegex(jvm.JavaError, words):
            host.call(*call)


class FileSystemCase(JvmCase):
    """Calls Flink 2's FileSystem, with the jar on the class path."""

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.host = cls.start_host()
        cls.addClassCleanup(cls.host.kill)

    @classmethod
    def start_host(cls, jar=None, **variables):
        path = flink.libraries(flink.NEW)
        path += [jvm.compiled(BUILD, "files", path), jar or jvm.jar(BUILD, "flink")]
        return jvm.Jvm(path, ["files.FileHost"], flink.environment() | variables, flags=CHECKED)

    def setUp(self):
        super().setUp()
        self.call = self.host.call
        self.url = f"{self.s3_root}/file"
        self.key = f"{self.prefix}/file"
        self.configure({})

    def configure(self, settings, host=None):
        # Without hedges, a request that the proxy holds is the only one.
        chosen = self.s3_settings | {"ckpt.hedge": "false"} | settings
        (host or self.host).call("configure", *jvm.assignments(chosen))

    def throws(self, words, *call):
        self.assert_throws(words, self.host, *call)


class JobCase(JvmCase):
    version = flink.NEW

    @classmethod
    def installation(cls, file_system=None, is_plugin=True):
        file_system = file_system or jvm.jar(BUILD, "flink")
        return flink.Installation(BUILD, cls.folder, cls.version, file_system, is_plugin)

    def start_job(self, settings, source=None, host=None, folder=None):
        """It is cancelled at the end of the test, unless it runs on a host of the test's own."""
        restore = {"execution.state-recovery.path": source}
        job = flink.Job(host or self.host, self.folder, folder or self.s3_root, settings | restore)
        if host is None:
            self.addCleanup(self.host.send, "cancel", job.id)
        return job

    def assert_resumes(self, source, number, settings, **where):
        """A job restored from `source` goes on from `number`, and ends in exact results."""
        job = self.start_job(settings, source, **where)
        self.assertEqual(job.first_number, number)
        job.check_results(number + 500)
        return job
