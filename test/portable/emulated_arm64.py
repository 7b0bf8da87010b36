"""The arm64 files under qemu, and the instructions that either build computes CRC32C with."""

import os
import re
import shutil
import zipfile

import jvm
import servers
from portable_case import OUTPUT, BareSystemCase, output_of, tree, wheel, with_java

# isort: split
from flink_streams import outcome, pattern
from jvm_case import FileSystemCase, JvmCase

SYSTEM = servers.TOOLS / "arm64"
QEMU = ["qemu-aarch64-static", "-L", SYSTEM]


class CommandTest(BareSystemCase):
    def emulated(self, architecture, *options):
        root, prefix = self.make_system(architecture)
        shutil.copy(shutil.which(f"qemu-{architecture}-static"), root / "qemu")
        return {"program": "/ckpt", "wrapper": [*prefix, "/qemu", *options]}

    def test_each_architecture_restores_what_the_other_saved(self):
        self.write_state()
        x86 = {"program": tree("x86_64") / "bin/ckpt"}
        # ISA-L has other code for each of these.
        for processor in ("neoverse-n1", "cortex-a76"):
            arm = self.emulated("aarch64", "-cpu", processor)
            for saver, restorer in ((arm, x86), (x86, arm)):
                for flags in ([], ["--incremental", "--compress"]):
                    job = f"{self.s3_job}-{processor}-{saver is arm}"
                    self.ckpt("save", self.source, job, *flags, **saver)
                    self.ckpt("verify", "--deep", job, **restorer)
                    self.ckpt("restore", job, self.target, **restorer)
                    self.assert_restored()
                    shutil.rmtree(self.target)

    def test_both_use_the_processors_crc32c(self):
        self.write("file", 1 << 20)
        log = self.scratch / "instructions"
        for architecture, processor, instruction in (
            ("aarch64", "neoverse-n1", r"\bcrc32cx\b"),
            ("aarch64", "cortex-a76", r"\bcrc32cx\b"),
            ("x86_64", "Westmere", r"\bcrc32q\b"),
        ):
            with self.subTest(processor):
                logged = self.emulated(architecture, "-cpu", processor, "-d", "in_asm", "-D", log)
                self.ckpt("save", self.source, self.s3_job, **logged)
                self.assertTrue(re.search(instruction, log.read_text()))


class HostsTest(JvmCase):
    def test_the_wheel(self):
        self.write("file", 1 << 20)
        with zipfile.ZipFile(wheel("aarch64")) as archive:
            archive.extractall(self.scratch / "site")
        program = f"""if True:
            import ckpt, platform
            with ckpt.Job("{self.s3_job}") as job:
                job.save("source", meta={{"by": platform.machine()}})
                print(job.restore("parent/target").meta["by"])"""
        variables = os.environ | {"PYTHONPATH": "site", "PYTHONHOME": str(SYSTEM / "usr")}
        command = [*QEMU, SYSTEM / "usr/bin/python3", "-c", program]
        self.assertEqual(output_of(*command, env=variables, cwd=self.scratch), "aarch64\n")
        self.assert_restored()

    def test_the_jar_chooses_its_arm64_code(self):
        java = with_java(self.scratch, [*QEMU, *SYSTEM.glob("usr/lib/jvm/java-17-*/bin/java")])
        host = FileSystemCase.start_host(OUTPUT / "ckpt-flink.jar", **java)
        self.addCleanup(host.kill)
        host.call("configure", *jvm.assignments(self.s3_settings))
        url = f"{self.s3_root}/file"
        host.call("create", "out", url, "OVERWRITE")
        host.call("write", "out", 3, 1 << 20)
        host.call("close", "out")
        self.assertEqual(self.bucket.get(f"{self.prefix}/file"), pattern(3 << 20))
        host.call("open", "in", url)
        self.assertEqual(host.call("read", "in", 3, 1 << 20), outcome(pattern(3 << 20), 0, 3 << 20))
