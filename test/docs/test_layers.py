"""Each folder uses only those below it, and the plugin and the hosts stay apart."""

import graphlib
import re
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]

# Highest first. A folder that is not named here counts as its parent.
LAYERS = [
    "abi",
    "tree",
    "checkpoint/copy",
    "checkpoint/collect",
    "checkpoint/save",
    "checkpoint/restore",
    "checkpoint/tasks",
    "checkpoint/catalog",
    "checkpoint/claim",
    "checkpoint/format",
    "objects",
    "storage",
    "transfer",
    "store",
    "aws/providers",
    "aws",
    "http",
    "config",
    "base",
]
COMMAND_LAYERS = ["du", "mirror", "gc", "doctor", "verify", "flink", "base"]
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


def cycle(pairs):
    """Some modules that use each other in a circle, or None. A module is a .c with its .h."""
    sorter = graphlib.TopologicalSorter()
    for user, used in pairs:
        if user[:-2] != used[:-2]:
            sorter.add(user[:-2], used[:-2])
    try:
        sorter.prepare()
    except graphlib.CycleError as error:
        return error.args[1]
    return None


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

    def test_checkpoint_has_no_files_at_its_top(self):
        self.assertEqual([p for p in self.plugin if Path(p).parent.name == "checkpoint"], [])

    def test_no_calls_go_in_a_circle(self):
        self.assertEqual(cycle([("a.c", "b.c"), ("b.h", "a.h")]), ["a", "b", "a"])
        self.assertIsNone(cycle(p for p in self.pairs if p[0][-1] == p[1][-1] == "c"))

    def test_nor_do_the_includes_of_the_checkpoint_rules(self):
        rules = [p for p in self.pairs if p[0].startswith("checkpoint/") and p[1][-1] == "h"]
        self.assertIn(("checkpoint/save/pack.c", "checkpoint/save/pack.h"), rules)
        self.assertIsNone(cycle(rules))

    def test_the_stored_format_knows_nothing_of_transfers(self):
        users = {a for a, b in self.pairs if b.startswith("transfer/")}
        self.assertEqual({a for a in users if a.startswith("checkpoint/format/")}, set())

    def test_the_commands_folders_use_only_those_below(self):
        files = {path: text.replace('"cli/', '"') for path, text in sources("src/cli").items()}
        pairs = sorted(uses(files))
        self.assertIn(("du/table.c", "du/table.h"), pairs)
        self.assertEqual(upward(pairs, COMMAND_LAYERS), [])
        self.assertIsNone(cycle(p for p in pairs if p[0][-1] == "c"))

    def test_one_file_picks_the_back_end(self):
        for back_end in BACK_ENDS:
            users = {a for a, b in self.pairs if b.startswith(back_end)}
            self.assertEqual({a for a in users if not a.startswith(back_end)}, {PICKER})

    def test_nothing_above_the_back_ends_asks_which_it_has(self):
        naming = re.compile(r'ckpt_backend|"(s3[ap]?|file|mem):')
        users = [path for path, text in self.plugin.items() if naming.search(text)]
        self.assertIn(PICKER, users)
        self.assertEqual([path for path in users if not path.startswith("store/")], [])

    def test_only_the_s3_back_end_uses_aws_and_http(self):
        network = ("aws/", "http/")
        users = {a for a, b in self.pairs if b.startswith(network)}
        self.assertEqual({a for a in users if not a.startswith(("store/s3/", *network))}, set())

    def test_plugin_and_hosts_include_nothing_of_each_other(self):
        hosts = sources("src")
        self.assertEqual(strays(self.plugin, hosts) + strays(hosts, self.plugin), [])

    def test_common_includes_nothing_of_either(self):
        common = sources("common")
        self.assertIn("utf8.c", common)
        self.assertEqual(strays(common, self.plugin | sources("src")), [])
