"""What ci/portable built, and ways to run it on a system that lacks things."""

import atexit
import functools
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import servers
from cli_case import TIMEOUT_S, CliCase

ROOT = Path(__file__).resolve().parents[2]
sys.path += [str(ROOT / "test/cloud"), str(ROOT / "test/jvm")]

OUTPUT = ROOT / "build-portable"
RELEASE = (OUTPUT / "VERSIONS.txt").read_text().split()[1].rstrip(",")
ARCHITECTURES = os.environ.get("CKPT_TEST_ARCHITECTURES", "x86_64 aarch64").split()
LINKED_IN = ("curl", "ssl", "crypto", "cjson", "expat", "isal", "zstd")

# Everything must find its own plugin.
del os.environ["CKPT_PLUGIN"]
UNPACKED = Path(tempfile.mkdtemp(prefix="ckpt-portable-")).resolve()
atexit.register(shutil.rmtree, UNPACKED)


def output_of(*command, **options):
    finished = subprocess.run(command, capture_output=True, text=True, timeout=TIMEOUT_S, **options)
    if finished.returncode != 0:
        raise AssertionError(f"{command}: status {finished.returncode}\n{finished.stderr}")
    return finished.stdout


def wheel(architecture):
    return OUTPUT / f"ckpt-{RELEASE}-py3-none-manylinux_2_34_{architecture}.whl"


@functools.cache
def tree(architecture):
    """The tarball, unpacked."""
    name = f"ckpt-{RELEASE}-linux-{architecture}"
    output_of("tar", "--extract", "--file", OUTPUT / f"{name}.tar.gz", "--directory", UNPACKED)
    return UNPACKED / name


def after_mounts(*commands):
    """A prefix that runs a command after these shell commands, with mounts of its own."""
    script = "\n".join([*commands, 'exec "$@"'])
    return ["unshare", "--map-root-user", "--mount", "sh", "-euc", script, "sh"]


def hide_libraries():
    """Shell commands that make each system copy of a linked-in library unloadable."""
    known = [line.split()[-1] for line in output_of("/sbin/ldconfig", "-p").splitlines()]
    starts = tuple(f"lib{name}.so" for name in LINKED_IN)
    found = {os.path.realpath(path) for path in known if Path(path).name.startswith(starts)}
    return [f"mount --bind /dev/null {shlex.quote(path)}" for path in sorted(found)]


def restrict(folder, option):
    """A shell command that gives a folder a mount option. Mounts below it keep theirs."""
    quoted = shlex.quote(str(folder))
    return f"mount --rbind {quoted} {quoted}; mount -o remount,bind,{option} {quoted}"


def with_java(folder, command):
    """The variable that makes `java` stand for `command`."""
    script = Path(tempfile.mkdtemp(dir=folder)) / "java"
    script.write_text(f'#!/bin/sh\nexec {shlex.join(map(str, command))} "$@"\n')
    script.chmod(0o755)
    return {"PATH": f"{script.parent}:{os.environ['PATH']}"}


class BareSystemCase(CliCase):
    """A root file system with the oldest supported glibc, the tarball, and nothing else."""

    def make_system(self, architecture, option="rw"):
        """Gives the root, and a prefix that runs a program in it, with the scratch folder."""
        root = Path(self.enterContext(tempfile.TemporaryDirectory()))
        compiler = servers.TOOLS / f"portable-gcc-{architecture}"
        glibc = compiler / f"{architecture}-conda-linux-gnu/sysroot/lib64"
        for folder in ("lib64", "proc", "tmp", self.scratch.relative_to("/")):
            (root / folder).mkdir(parents=True, exist_ok=True)
        (root / "lib").symlink_to("lib64")
        for file in (glibc / "libc.so.6", glibc / "libm.so.6", *glibc.glob("ld-linux-*")):
            shutil.copy(file, root / "lib64")
        shutil.copytree(tree(architecture), root / "opt/any place", symlinks=True)
        (root / "ckpt").symlink_to("opt/any place/bin/ckpt")
        shared = (
            f"mount --rbind {shlex.quote(str(each))} {shlex.quote(f'{root}{each}')}"
            for each in ("/proc", self.scratch)
        )
        return root, [*after_mounts(restrict(root, option), *shared), "/usr/sbin/chroot", root]

    def write_state(self):
        """Files that are stored inline, packed, in one PUT and in parts. One compresses."""
        for name, size in {"inline": 9, "packed": 40_000, "a/one": 2 << 20, "b": 20 << 20}.items():
            self.write(name, size + 1)
        (self.source / "text").write_text("compressible " * 100_000)
