"""The base of the Python package's tests, and the package as the build tree has it."""

import atexit
import importlib
import os
import shutil
import sys
import tempfile
from pathlib import Path

from cli_case import BUILD, CliCase
from proxy import Exchange, Gate, Proxy

ROOT = Path(__file__).resolve().parents[2]


def stage_package():
    """Lay the package out as its wheel does, with links, for this process and its children."""
    top = Path(tempfile.mkdtemp(prefix="ckpt-python-"))
    atexit.register(shutil.rmtree, top)
    (top / "ckpt/lib").mkdir(parents=True)
    for module in ROOT.glob("src/python/ckpt/*.py"):
        (top / "ckpt" / module.name).symlink_to(module)
    (top / "ckpt/lib/libckpt.so").symlink_to(BUILD / "src/host/.libs/libckpt.so")
    sys.path.insert(0, str(top))
    os.environ["PYTHONPATH"] += f":{top}"
    return importlib.import_module("ckpt")


ckpt = stage_package()


class PythonCase(CliCase):
    def open(self, options=None, url=None, **settings):
        job = ckpt.Job(url or self.s3_job, options, **settings)
        self.addCleanup(job.close)
        return job

    def proxy(self, rule=Exchange.reply):
        proxy = Proxy(rule)
        self.addCleanup(proxy.stop)
        return proxy

    def open_through(self, rule, options=None, **settings):
        return self.open({"endpoint": self.proxy(rule).url} | (options or {}), **settings)

    def holding_uploads(self):
        """A gate, and a proxy that holds uploads of state at it."""
        gate = Gate()

        def rule(exchange):
            if exchange.command == "PUT" and "/shared/" in exchange.entry.key:
                gate.hold()
            exchange.reply()

        proxy = self.proxy(rule)
        self.addCleanup(gate.open)
        return gate, proxy

    def start_python(self, program, *arguments, **options):
        """Run `program`, which finds the job's URL in `url`."""
        head = f"import ckpt, os, signal, sys, threading\nurl = {self.s3_job!r}\n"
        return self.start("-u", "-c", head + program, *arguments, program=sys.executable, **options)
