"""The C in the README and in docs/ compiles, and its programs do what the pages show."""

import os
import re
import subprocess
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
LIBRARY = Path(os.environ["CKPT_TEST_BUILD"]) / "src/host/.libs"
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def examples(page):
    return re.findall(r"^```c\n(.*?)^```$", page.read_text(), re.MULTILINE | re.DOTALL)


class ExamplesTest(unittest.TestCase):
    def setUp(self):
        self.scratch = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.program = self.scratch / "example"

    def compile(self, source, *flags):
        command = ["cc", "-std=c99", "-Wall", "-Wextra", "-Werror", f"-I{ROOT}/include"]
        command += ["-x", "c", "-", "-o", self.program, *flags]
        finished = subprocess.run(command, input=source, capture_output=True, text=True)
        self.assertEqual(finished.returncode, 0, finished.stderr)

    def output(self, *arguments):
        return subprocess.check_output([self.program, *arguments], text=True, timeout=60)

    def test_every_example_compiles(self):
        found = [(page.name, each) for page in PAGES for each in examples(page)]
        self.assertGreater(len(found), 2)
        for name, source in found:
            with self.subTest(name):
                self.compile(source, "-c")

    def test_the_readmes_host(self):
        (source,) = examples(ROOT / "README.md")
        self.compile(source, f"-L{LIBRARY}", f"-Wl,-rpath,{LIBRARY}", "-lckpt")
        url = f"file://{self.scratch}/job"
        self.assertEqual(self.output(url, ROOT / "include"), f"{url}/chk-1\n")
        self.assertIn(b"offset\x0042\x00", (self.scratch / "job/chk-1/_metadata").read_bytes())

    def test_the_simple_layers_host(self):
        source = examples(ROOT / "docs/embedding.md")[0]
        self.compile(source, f"-L{LIBRARY}", f"-Wl,-rpath,{LIBRARY}", "-lckpt")
        for offset in (1, 2):
            folder = Path(tempfile.mkdtemp(dir=self.scratch))
            command = [self.program, self.scratch / "job"]
            output = subprocess.check_output(command, cwd=folder, text=True, timeout=60)
            self.assertEqual(output, f"saved offset {offset}\n")
            self.assertEqual((folder / "state/events").read_text(), "one more\n" * offset)

    def test_the_first_checkpoint(self):
        self.compile(examples(ROOT / "docs/embedding.md")[1], "-ldl")
        folder = f"file://{self.scratch}"
        for url, checkpoint in (("mem://test", "chk-1"), (folder, "chk-1"), (folder, "chk-2")):
            output = self.output(os.environ["CKPT_PLUGIN"], url)
            self.assertEqual(output, f"committed {url}/job/{checkpoint}\nrestored offset=42\n")
