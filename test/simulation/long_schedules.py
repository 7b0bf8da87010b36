"""Thousands of schedules, and proof that the simulation notices a broken protocol."""

import os
import re
import subprocess
import unittest
from pathlib import Path

PROGRAMS = Path(os.environ["CKPT_TEST_BUILD"]) / "test/simulation"
SCHEDULES = 5000
RULES = set(re.findall(r'without\("(\w+)"\)', Path(__file__).with_name("mutants.sed").read_text()))


def simulate(program, *arguments, without=""):
    command = [PROGRAMS / program, *map(str, arguments)]
    environment = os.environ | {"WITHOUT": without}
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, env=environment)


class Schedules(unittest.TestCase):
    def test_the_promises_hold(self):
        # With no rule switched off, this also shows that the edits themselves break nothing.
        finished = simulate("mutants", SCHEDULES)
        self.assertEqual(finished.returncode, 0, finished.stdout)

    def test_a_seed_decides_every_step(self):
        first, again, other = (simulate("simulation", "--trace", seed).stdout for seed in (7, 7, 8))
        self.assertEqual(first, again)
        self.assertNotEqual(first, other)

    def test_each_missing_rule_is_caught(self):
        self.assertTrue(RULES)
        for rule in sorted(RULES):
            with self.subTest(rule):
                edited = (path.read_text() for path in PROGRAMS.glob("mutated/*.c"))
                self.assertTrue(
                    any(f'without("{rule}")' in text for text in edited),
                    "its edit in mutants.sed no longer matches the source",
                )
                finished = simulate("mutants", SCHEDULES, without=rule)
                self.assertRegex(finished.stdout, r"not ok 1 - seed \d+: ")
