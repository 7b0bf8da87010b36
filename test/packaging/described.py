"""The verbs and flags that --help lists, and the options that the docs list."""

import functools
import os
import re
import subprocess
from pathlib import Path

BUILD = Path(os.environ["CKPT_TEST_BUILD"])
COMMAND = BUILD / "src/cli/ckpt"
ROOT = Path(__file__).resolve().parents[2]
OPTIONS_PAGE = (ROOT / "docs/options.md").read_text()


@functools.cache
def help_of(*verb):
    return subprocess.check_output([COMMAND, *verb, "--help"], text=True, timeout=60)


def listed(heading, *verb):
    return re.search(rf"^{heading}:\n((?:  .*\n)+)", help_of(*verb), re.MULTILINE)[1].splitlines()


def verbs():
    return [line.split()[0] for line in listed("Commands")]


def flags_of(verb):
    return {re.search(r"--\S+", line)[0] for line in listed("Flags", verb)}


def option_names():
    before_environment = OPTIONS_PAGE.partition("\n## Environment")[0]
    return re.findall(r"^\| `(\w+)` \|", before_environment, re.MULTILINE)
