"""The same jars on each release of Java that `ci/setup javas` installs."""

import os
import subprocess
from unittest import mock

import servers
from jvm_case import JobCase
from long_samza import TASK, SamzaCase


class Java11Test(JobCase, SamzaCase):
    release = 11

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        programs = servers.TOOLS / f"java-{cls.release}/lib/jvm/bin"
        cls.enterClassContext(mock.patch.dict(os.environ, PATH=f"{programs}:{os.environ['PATH']}"))
        version = subprocess.check_output(["java", "--version"], text=True).split()[1]
        if not version.startswith(f"{cls.release}."):
            raise AssertionError(f"this is Java {version}; run 'ci/setup javas'")

    def test_a_flink_job_resumes_from_its_checkpoint(self):
        host = self.installation().start_cluster(self.s3_settings)
        self.addCleanup(host.kill)
        job = self.start_job({}, host=host)
        job.feed(1000)
        checkpoint = job.checkpoint()
        job.cancel()
        self.assert_resumes(checkpoint, 1000, {}, host=host)

    def test_samza_reads_what_it_wrote(self):
        call = self.start_host().call
        for name in ("writer", "reader"):
            call("newManager", f"manager={name}", *self.settings({}))
            call("register", name, TASK)
            call("start", name)
        call("write", "writer", TASK, 1, "offset")
        self.assertEqual(call("read", "reader", TASK), "v1 offset")


class Java17Test(Java11Test):
    release = 17


class Java21Test(Java11Test):
    release = 21
