"""Run this folder's programs."""

import os
import re
import subprocess
import unittest
from pathlib import Path

FOLDER = Path(os.environ["CKPT_TEST_BUILD"]) / "test/local_faults"
EVERY_CALL = 0
TAP_LINE = re.compile(r"1\.\.\d+|(not )?ok \d+ .*|# .*")


class ProgramCase(unittest.TestCase):
    def passes(self, program, *arguments):
        """Assert that it passes and prints only its TAP report: the plugin must print nothing."""
        command = [FOLDER / program, *map(str, arguments)]
        finished = subprocess.run(command, capture_output=True, text=True, errors="replace")
        self.assertEqual(finished.returncode, 0, f"{command}\n{finished.stdout}{finished.stderr}")
        self.assertEqual(finished.stderr, "")
        for line in finished.stdout.splitlines():
            self.assertTrue(TAP_LINE.fullmatch(line), line)
