"""Builds libckpt and the plugin with the Autotools, and puts them in the Python package."""

from __future__ import annotations

import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from setuptools import Distribution, setup
from setuptools.command.bdist_wheel import bdist_wheel
from setuptools.command.build_py import build_py

ROOT = Path(__file__).resolve().parent
CONFIGURE_AC = (ROOT / "configure.ac").read_text()
FOLDERS = ("common", "examples", "include", "packaging", "plugin", "src", "test")
# The sources may have been built in place, with other flags.
PRODUCTS = shutil.ignore_patterns("*.o", "*.lo", "*.la", ".libs", ".deps", ".dirstamp", "target")

# For each target, the file that it makes and that file's place in the package's lib/.
TARGETS = {
    "src/host/libckpt.la": ("src/host/.libs/libckpt.so", "libckpt.so"),
    "plugin/ckpt_s3.la": ("plugin/.libs/ckpt_s3.so", "ckpt/ckpt_s3.so"),
}


def missing_packages() -> list[str]:
    """By their names in Debian. configure would name only the first."""
    pkg_config = os.environ.get("PKG_CONFIG") or "pkg-config"
    programs = {
        "gcc": shlex.split(os.environ.get("CC") or "cc")[0],
        "make": "make",
        "autoconf": "autoreconf",
        "automake": "automake",
        "libtool": "libtoolize",
        "pkg-config": pkg_config,
    }
    missing = [package for package, program in programs.items() if not shutil.which(program)]
    required = re.findall(r"^CKPT_REQUIRE\(\[\w+\], \[(.*)\], \[(.*)\]\)", CONFIGURE_AC, re.M)
    for module, package in required:
        if "pkg-config" in missing or subprocess.call([pkg_config, "--exists", module]) != 0:
            missing.append(package)
    return missing


def build_libraries(destination: Path) -> None:
    if sys.platform != "linux":
        sys.exit("ckpt runs only on Linux")
    if missing := missing_packages():
        sys.exit(
            "ckpt needs system packages that are missing or too old. On Debian or Ubuntu:\n\n"
            f"    sudo apt-get install {' '.join(missing)}\n"
        )
    with tempfile.TemporaryDirectory(prefix="ckpt-") as scratch:
        copy = Path(scratch)
        for name in FOLDERS:
            shutil.copytree(ROOT / name, copy / name, symlinks=True, ignore=PRODUCTS)
        for name in ("configure.ac", "Makefile.am"):
            shutil.copy(ROOT / name, copy)
        (copy / "m4").mkdir()

        # The manual page is not built, so any program will do for lowdown.
        settings = ["LOWDOWN=false", f"CFLAGS={os.environ.get('CFLAGS', '-O2')}"]
        for command in (
            ["autoreconf", "--install"],
            ["./configure", "--quiet", "--disable-dependency-tracking", *settings],
            ["make", f"--jobs={len(os.sched_getaffinity(0))}", *TARGETS],
        ):
            if subprocess.call(command, cwd=copy) != 0:
                sys.exit(f"ckpt could not be built: `{shlex.join(command)}` failed")

        for made, place in TARGETS.values():
            (destination / place).parent.mkdir(parents=True, exist_ok=True)
            # A running program may have the old file mapped.
            (destination / place).unlink(missing_ok=True)
            shutil.copy(copy / made, destination / place)


def copy_portable_libraries(tree: Path, destination: Path) -> None:
    """From what ci/portable has built and installed."""
    shutil.copytree(tree / "share/doc/ckpt/licenses", destination / "licenses")
    (destination / "ckpt").mkdir()
    for _, place in TARGETS.values():
        shutil.copy(tree / "lib" / place, destination / place)


class BuildWithLibraries(build_py):
    def run(self) -> None:
        super().run()
        top = ROOT / "src/python" if self.editable_mode else Path(self.build_lib)
        if tree := os.environ.get("CKPT_PORTABLE_TREE"):
            copy_portable_libraries(Path(tree), top / "ckpt/lib")
        else:
            build_libraries(top / "ckpt/lib")


class PlatformDistribution(Distribution):
    def has_ext_modules(self) -> bool:
        return True


class WheelForAnyPython(bdist_wheel):
    """The libraries use nothing of Python's, so only the platform matters."""

    def get_tag(self) -> tuple[str, str, str]:
        return "py3", "none", super().get_tag()[2]


setup(
    version=re.findall(r"^AC_INIT\(\[ckpt\], \[(.*?)\]", CONFIGURE_AC, re.M)[0],
    distclass=PlatformDistribution,
    cmdclass={"build_py": BuildWithLibraries, "bdist_wheel": WheelForAnyPython},
    # build/ is where the C build goes.
    options={"build": {"build_base": "build-python"}},
)
