"""The jars on x86-64, without the system's libraries, and with few places to unpack into."""

import os
import shutil
from pathlib import Path
from unittest import mock

import jvm
from cli_case import BUILD
from flink import ROCKSDB
from portable_case import OUTPUT, after_mounts, hide_libraries, output_of, restrict, with_java

# isort: split
from jvm_case import FileSystemCase, JobCase, JvmCase

JAR = OUTPUT / "ckpt-flink.jar"
JAVA = shutil.which("java")


def confined(folder, *mounts):
    return with_java(folder, [*after_mounts(*hide_libraries(), *mounts), JAVA])


class EnginesTest(JobCase):
    def setUp(self):
        super().setUp()
        self.enterContext(mock.patch.dict(os.environ, confined(self.scratch)))

    def test_flink_checkpoints_and_restores_a_job(self):
        self.host = self.installation(JAR).start_cluster(self.s3_settings)
        self.addCleanup(self.host.kill)
        job = self.start_job(ROCKSDB)
        job.feed(1000)
        pointer = job.checkpoint()
        job.cancel()
        self.assert_resumes(pointer, 1000, ROCKSDB)

    def test_samza_writes_and_reads_a_checkpoint(self):
        path = sorted((jvm.ENGINES / "samza").glob("*.jar"))
        path += [jvm.compiled(BUILD, "samza", path), OUTPUT / "ckpt-samza.jar"]
        host = jvm.Jvm(path, ["samza.SamzaHost"], os.environ)
        self.addCleanup(host.kill)
        settings = {"ckpt.url": self.s3_root, "job.name": "job"}
        settings["task.checkpoint.factory"] = "ckpt.samza.S3CheckpointManagerFactory"
        for name in ("writer", "reader"):
            host.call("newManager", f"manager={name}", *jvm.assignments(settings))
            host.call("register", name, "task")
            host.call("start", name)
        host.call("write", "writer", "task", 1, "offsets")
        self.assertEqual(host.call("read", "reader", "task"), "v1 offsets")


class LoadingTest(JvmCase):
    def setUp(self):
        super().setUp()
        self.tmpdir, self.work, self.image = (self.scratch / each for each in ("t", "w", "image"))
        for folder in (self.tmpdir, self.work, self.image):
            folder.mkdir()
        self.jar = Path(shutil.copy(JAR, self.image))
        self.url = f"{self.s3_root}/file"

    def everywhere(self, option, but=None):
        """Mounts that give each folder that the jar tries this option."""
        usual = ("/tmp", "/var/tmp", "/dev/shm", os.getcwd(), Path.home(), self.tmpdir, self.work)
        spared = [restrict(each, "rw") for each in (self.image, but) if each]
        # Java may be installed in one of them, and has to stay executable.
        spared.append(restrict(Path(JAVA).resolve().parents[1], "rw"))
        return [*spared, *(restrict(each, option) for each in usual if each != but)]

    def start_host(self, *mounts, options=""):
        options += f" -Djava.io.tmpdir={self.tmpdir}"
        variables = confined(self.scratch, *mounts) | {"JAVA_TOOL_OPTIONS": options}
        host = FileSystemCase.start_host(self.jar, **variables)
        self.addCleanup(host.kill)
        host.call("configure", *jvm.assignments(self.s3_settings | {"io.tmp.dirs": self.work}))
        return host

    def assert_works_from(self, folder, host):
        host.call("create", "out", self.url, "OVERWRITE")
        host.call("write", "out", 3, 1 << 20)
        host.call("close", "out")
        self.assertEqual(len(self.bucket.get(f"{self.prefix}/file")), 3 << 20)
        maps = Path(f"/proc/{host.call('pid')}/maps").read_text()
        self.assertRegex(maps, rf" {folder}/(ckpt-\d+/)?ckpt_s3.so")
        self.assertEqual([*self.tmpdir.iterdir(), *self.work.iterdir()], [])

    def test_it_unpacks_into_java_io_tmpdir(self):
        self.assert_works_from(self.tmpdir, self.start_host())

    def test_a_tmpdir_that_forbids_execution(self):
        self.assert_works_from(self.work, self.start_host(restrict(self.tmpdir, "noexec")))

    def test_a_read_only_root(self):
        mounts = self.everywhere("ro", but="/var/tmp")
        self.assert_works_from("/var/tmp", self.start_host(*mounts, "mount -o remount,bind,ro /"))

    def test_with_no_such_folder_it_takes_what_was_unpacked_beside_it(self):
        mounts = [*self.everywhere("noexec"), restrict(self.image, "ro")]
        advice = f"ckpt.binding.NativeCode.*{self.tmpdir} forbids execution"
        host = self.start_host(*mounts)
        self.assert_throws(advice, host, "exists", self.url)

        output_of(JAVA, "-cp", self.jar, "ckpt.binding.NativeCode")
        with (self.image / "ckpt_s3.so").open("ab") as stale:
            stale.write(b"of another release")
        self.assert_throws("ckpt_s3.so was unpacked from another jar", host, "exists", self.url)

        output_of(JAVA, "-cp", self.jar, "ckpt.binding.NativeCode")
        self.assert_works_from(self.image, host)

    def test_an_unsupported_platform_is_named(self):
        for options, name in (
            ("-Dos.arch=riscv64", "Linux on riscv64"),
            ("-Dos.name=FreeBSD", "FreeBSD on amd64"),
        ):
            host = self.start_host(options=options)
            self.assert_throws(f"no native code for {name}", host, "exists", self.url)

    def test_the_ordinary_jar_does_need_the_hidden_libraries(self):
        self.jar = jvm.jar(BUILD, "flink")
        self.assert_throws(r"Linux on amd64: .*lib\w+\.so", self.start_host(), "exists", self.url)
