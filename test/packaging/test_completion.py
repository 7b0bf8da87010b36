"""The completion, as Bash's own line editor runs it."""

import os
import subprocess
import tempfile
import unittest
from pathlib import Path

from described import BUILD, COMMAND, flags_of, option_names, verbs

# Put every completion into the line, and then print the line instead of running it.
INSERT_ALL_AND_PRINT = "\x1b*\x01echo \n"


def completed(*lines):
    """For each line, the completions of its last word, in a folder with a few files."""
    keys = f"source {BUILD}/packaging/completions/ckpt\n"
    keys += "".join(line + INSERT_ALL_AND_PRINT for line in lines)
    with tempfile.TemporaryDirectory() as folder:
        for name in ("state", "settings.json", "-dash"):
            Path(folder, name).touch()
        path = f"{COMMAND.parent}:{os.environ['PATH']}"
        output = subprocess.run(
            ["bash", "--norc", "-i"],
            input=keys,
            cwd=folder,
            env=os.environ | {"PATH": path, "HOME": folder, "INPUTRC": os.devnull, "TERM": "dumb"},
            capture_output=True,
            text=True,
            start_new_session=True,
            timeout=60,
        ).stdout
    return [
        set(printed.split()[line.count(" ") :])
        for line, printed in zip(lines, output.splitlines(), strict=True)
    ]


class CompletionTest(unittest.TestCase):
    maxDiff = None

    def assert_completes(self, expected):
        self.assertEqual(dict(zip(expected, completed(*expected), strict=True)), expected)

    def test_verbs(self):
        self.assert_completes(
            {
                "ckpt ": set(verbs()),
                "ckpt help ": set(verbs()),
                "ckpt l": {"latest", "ls"},
                "ckpt -o region=x --config ls --json res": {"restore"},
            }
        )

    def test_each_verb_has_its_own_flags(self):
        self.assert_completes({f"ckpt {verb} -": flags_of(verb) for verb in verbs()})

    def test_option_names(self):
        self.assert_completes(
            {
                "ckpt ls -o ": {f"{name}=" for name in option_names()},
                "ckpt --option part": {"part_size="},
                "ckpt ls s3://bucket --option=part": {"--option=part_size="},
            }
        )

    def test_local_paths(self):
        self.assert_completes(
            {
                "ckpt save st": {"state"},
                "ckpt restore s3://bucket/job -o region=x st": {"state"},
                "ckpt --config se": {"settings.json"},
                "ckpt ls --config=se": {"--config=settings.json"},
                "ckpt ls -o ca_bundle=se": {"ca_bundle=settings.json"},
                "ckpt save -- -d": {"-dash"},
            }
        )

    def test_no_path_for_a_bucket_or_a_number(self):
        self.assert_completes({"ckpt ls s3://et": {"s3://et"}, "ckpt save --keep st": {"st"}})
