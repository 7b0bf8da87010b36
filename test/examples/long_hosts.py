"""Hosts in other languages read job.h as it is. `ci/setup examples` installs their tools."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from cli_case import BUILD, UNWRAPPED_ENVIRONMENT, CliCase
from proxy import FAULTS, Proxy
from servers import TOOLS

ROOT = Path(__file__).resolve().parents[2]
HEADER = ROOT / "include/ckpt/job.h"
LIBRARY = BUILD / "src/host/.libs"
LINE_LIMIT = 60


def run(*command, cwd=None, **variables):
    finished = subprocess.run(
        command, cwd=cwd, env=os.environ | variables, capture_output=True, text=True
    )
    if finished.returncode != 0:
        raise AssertionError(f"{command}\n{finished.stdout}{finished.stderr}")
    return finished.stdout


class HostTests:
    """What both examples do. A subclass builds `program` from `example`."""

    @classmethod
    def setUpClass(cls):
        cls.folder = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        cls.program = cls.folder / "host"
        cls.build()

    def run_host(self, status=0, env=None):
        """Each run has a new folder, so whatever it resumes has come from the store."""
        folder = Path(tempfile.mkdtemp(dir=self.scratch)) / "state"
        arguments = [self.s3_job, folder] if self.takes_folder else [self.s3_job]
        environment = UNWRAPPED_ENVIRONMENT | (env or {})
        return self.finish(self.start(*arguments, program=self.program, env=environment), status)

    def test_resumes_and_keeps_two_checkpoints_that_the_command_restores(self):
        for step in (1, 2, 3):
            self.assertEqual(self.run_host(), (f"saved step {step}\n", ""))
        commits = [key for key in self.stored_keys("chk-") if key.endswith("/_metadata")]
        self.assertEqual(len(commits), 2, commits)

        self.ckpt("restore", self.s3_job, self.target)
        restored = [(path.name, path.read_text()) for path in self.target.iterdir()]
        self.assertCountEqual(restored, self.after_three_steps)

    def test_a_failure_gives_its_status_and_message(self):
        proxy = self.enterContext(Proxy(FAULTS["denied"]))
        output, errors = self.run_host(1, proxy.environment)
        self.assertEqual(output, "")
        self.assertRegex(errors, rf"\Adenied: .*{self.prefix}.*AccessDenied.*\n\Z")

    def test_is_short(self):
        self.assertLess(len(self.example.read_text().splitlines()), LINE_LIMIT)


class GoTest(HostTests, CliCase):
    example = ROOT / "examples/go/main.go"
    takes_folder = True
    after_three_steps = (("step-1", "1\n"), ("step-2", "4\n"), ("step-3", "9\n"))

    @classmethod
    def go(cls, *arguments):
        return run(
            "go",
            *arguments,
            cwd=cls.folder / "go",
            # The cache lasts, since compiling Go's own library takes most of the time.
            GOCACHE=str(TOOLS / "examples/go-cache"),
            GOPATH=str(cls.folder / "path"),
            GOFLAGS="-buildvcs=false",
            GOTOOLCHAIN="local",
            GOPROXY="off",
            XDG_CONFIG_HOME=str(cls.folder / "config"),
            CGO_ENABLED="1",
            CPATH=str(ROOT / "include"),
            LIBRARY_PATH=str(LIBRARY),
        )

    @classmethod
    def build(cls):
        # Only this file turns telemetry off; no variable does.
        mode = cls.folder / "config/go/telemetry/mode"
        mode.parent.mkdir(parents=True)
        mode.write_text("off")
        # Go's cache does not notice a change to job.h, but it does notice a new folder.
        shutil.copytree(cls.example.parent, cls.folder / "go")
        cls.go("build", "-o", cls.program)

    def test_is_formatted_and_vetted(self):
        self.assertEqual(run("gofmt", "-l", self.example), "")
        self.go("vet")


class RustTest(HostTests, CliCase):
    example = ROOT / "examples/rust/main.rs"
    takes_folder = False
    after_three_steps = (("blob", "1\n4\n9\n"),)

    @classmethod
    def build(cls):
        # With rustup, a missing toolchain or rustfmt must not start a download.
        offline = {"RUSTUP_AUTO_INSTALL": "0"}
        run("bindgen", HEADER, "-o", cls.folder / "job.rs", **offline)
        flags = ["--edition", "2021", "-D", "warnings", "-L", LIBRARY, "-l", "ckpt"]
        run("rustc", *flags, cls.example, "-o", cls.program, OUT_DIR=str(cls.folder), **offline)


class CffiTest(CliCase):
    def test_saves_and_restores(self):
        python, host = TOOLS / "examples/bin/python", Path(__file__).with_name("cffi_host.py")
        output = run(python, host, HEADER, LIBRARY / "libckpt.so", self.s3_job)
        self.assertEqual(output, "b'a\\x00b' b'7'\n")
        self.ckpt("restore", self.s3_job, self.target)
        self.assertEqual((self.target / "blob").read_bytes(), b"a\0b")
