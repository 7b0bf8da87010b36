"""Each folder uses only those below it, and the plugin and the hosts stay apart."""

import re
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]

# Highest first. A folder that is not named here counts as its parent.
LAYERS = [
    "abi",
    "checkpoint/copy",
    "checkpoint/collect",
    "checkpoint/save",
    "checkpoint/standalone",
    "checkpoint",
    "store",
    "aws",
    "http",
    "base",
]
COMMAND_LAYERS = ["gc", "doctor", "verify", "flink", "tree", "base"]
BACK_ENDS = ("store/file/", "store/memory/", "store/s3/")
PICKER = "store/store.c"


def sources(folder):
    """The text of each C file, less its comments, by its path in the folder."""
    top = ROOT / folder
    comment_or_string = re.compile(r'/\*.*?\*/|("(?:\\.|[^"\\\n])*")', re.DOTALL)
    return {
        str(path.relative_to(top)): comment_or_string.sub(r"\1", path.read_text())
        for path in sorted(top.rglob("*.[ch]"))
    }


def includes(text):
    return re.findall(r'^#include ["<](.*)[">]', text, re.MULTILINE)


def uses(files):
    """Pairs of a file and another that it includes, or whose function it names."""
    homes = {
        name: path
        for path, text in files.items()
        for name in re.findall(r"^(?!static).+\n(ckpt_\w+)\(", text, re.MULTILINE)
    }
    return {
        (path, used)
        for path, text in files.items()
        for used in [*includes(text), *map(homes.get, re.findall(r"\bckpt_\w+", text))]
        if used in files
    }


def depth(path, layers):
    """A file in no folder is above them all."""
    return [path.startswith(f"{layer}/") for layer in layers].index(True) if "/" in path else -1


def upward(pairs, layers):
    return [(a, b) for a, b in pairs if depth(a, layers) > depth(b, layers)]


def strays(own, other):
    """The includes in `own` that lead into `other`, or out of their tree."""
    return [
        (path, name)
        for path, text in own.items()
        for name in includes(text)
        if name in other or name.startswith(("../", "plugin/", "src/"))
    ]


class LayersTest(unittest.TestCase):
    maxDiff = None
    plugin = sources("plugin")
    pairs = sorted(uses(plugin))

    def test_folders_use_only_those_below(self):
        self.assertIn(("store/batch.c", "store/store.c"), self.pairs)
        self.assertEqual(upward(self.pairs, LAYERS), [])

    def test_so_do_the_commands(self):
        files = {path: text.replace('"cli/', '"') for path, text in sources("src/cli").items()}
        pairs = sorted(uses(files))
        self.assertIn(("tree/scan.c", "tree/scan.h"), pairs)
        self.assertEqual(upward(pairs, COMMAND_LAYERS), [])

    def test_one_file_picks_the_back_end(self):
        for back_end in BACK_ENDS:
            users = {a for a, b in self.pairs if b.startswith(back_end)}
            self.assertEqual({a for a in users if not a.startswith(back_end)}, {PICKER})

    def test_only_the_s3_back_end_uses_aws_and_http(self):
        network = ("aws/", "http/")
        users = {a for a, b in self.pairs if b.startswith(network)}
        self.assertEqual({a for a in users if not a.startswith(("store/s3/", *network))}, set())

    def test_plugin_and_hosts_include_nothing_of_each_other(self):
        hosts = sources("src")
        self.assertEqual(strays(self.plugin, hosts) + strays(hosts, self.plugin), [])
