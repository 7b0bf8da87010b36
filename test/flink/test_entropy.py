"""The same trees under entropy injection, for each of the places that guess the random segment.

The plugin's collector guesses for gc. The command guesses for rm, and for a tree that was copied.
"""

import json
import os
import time
from dataclasses import dataclass

import flink_format as flink
from cli_case import CONFLICT, CliCase
from flink_format import named

JOB = "a" * 32


@dataclass(frozen=True)
class Layout:
    """`template` is the job's folder, with {} for the random segment and its slash."""

    template: str
    randoms: tuple[str, str, str] = ("x1y2", "Z3w4", "0000")

    def key(self, index, name):
        return f"{self.template.format(self.randoms[index] + '/')}/{name}"

    @property
    def checkpoint(self):
        return f"{self.template.format('')}/chk-7"

    @property
    def state(self):
        return [self.key(0, named("chk-7/own")), self.key(1, named("shared/used"))]


LAYOUTS = [
    Layout("{}" + JOB),
    Layout("{}jobs/" + JOB),
    Layout("flink/prod/{}" + JOB),
    Layout("flink/{}eu/jobs/" + JOB),
    Layout("flink/{}named-job"),
    Layout("flink/{}" + JOB, ("a", "B", "7")),
    Layout("flink/{}" + JOB, ("a" * 20, "B" * 20, "7" * 20)),
]


class EntropyTest(CliCase):
    def write_tree(self, name, layout, old_root=None, garbage=()):
        """Give its folder. The `_metadata` says that the tree was written at `old_root`."""
        root = self.scratch / name
        files = {f"{old_root or f'file:{root}'}/{key}": 1 for key in layout.state}
        contents = dict.fromkeys([*garbage, *layout.state], b"x")
        contents[f"{layout.checkpoint}/_metadata"] = flink.checkpoint(files, 7)
        for key, body in contents.items():
            (root / key).parent.mkdir(parents=True, exist_ok=True)
            (root / key).write_bytes(body)
        for key in garbage:
            os.utime(root / key, (time.time() - 5 * 24 * 3600,) * 2)
        return root

    def test_gc_finds_garbage_under_a_random_segment(self):
        for number, layout in enumerate(LAYOUTS):
            with self.subTest(layout):
                dead = layout.key(2, named("shared/dead"))
                root = self.write_tree(str(number), layout, garbage=[dead])
                report = json.loads(self.finish(self.start("gc", "--json", root))[0])
                found = [each["uri"] for each in report["garbage"]]
                self.assertEqual(found, [f"file://{root}/{dead}"])

    def test_rm_refuses_only_the_folder_that_the_checkpoint_needs(self):
        for number, layout in enumerate(LAYOUTS):
            with self.subTest(layout):
                dead = layout.key(2, named("chk-7/dead"))
                root = self.write_tree(str(number), layout, garbage=[dead])
                errors = self.ckpt_fails(CONFLICT, "rm", root / layout.key(0, "chk-7"))
                self.assertIn(f"'file://{root}/{layout.checkpoint}'", errors)
                self.ckpt("rm", (root / dead).parent)
                self.assertFalse((root / dead).exists())

    def test_inspect_finds_the_files_in_a_copy(self):
        for number, layout in enumerate(LAYOUTS):
            with self.subTest(layout):
                root = self.write_tree(str(number), layout, old_root=self.s3_root)
                files = self.ckpt_json("inspect", root / layout.checkpoint)["files"]
                self.assertCountEqual(
                    [each["uri"] for each in files],
                    [f"file://{root}/{key}" for key in layout.state],
                )
