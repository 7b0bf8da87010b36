"""docs/options.md agrees with the plugin's table of options."""

import re
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PAGE = (ROOT / "docs/options.md").read_text()


def options_in_code():
    """Each option's default and range, as lists of the strings in its row."""
    source = (ROOT / "plugin/config/options.c").read_text()
    table = re.search(r"option known\[\] = \{(.*?)\n\};", source, re.DOTALL)[1]
    options = {}
    for row in re.findall(r"\{(.*?)\}", table, re.DOTALL):
        name, preset, least, most = re.findall(r'"([^"]*)"|NULL', row)
        limits = [word for word in (*least.split(", "), most) if word]
        options[name] = ([preset] if preset else [], limits)
    return options


def options_in_page():
    """Likewise, from what the Default and Range columns have in backquotes."""
    options = {}
    for table in re.findall(r"^\| Option \|.*\n.*\n((?:\|.*\n)+)", PAGE, re.MULTILINE):
        for row in table.splitlines():
            (name,), preset, limits = (re.findall("`([^`]*)`", c) for c in row.split("|")[1:4])
            # An option without a default is free text, whose range is only a description.
            options[name] = (preset, limits if preset else [])
    return options


class OptionsPageTest(unittest.TestCase):
    maxDiff = None

    def test_names_defaults_and_ranges(self):
        self.assertIn("part_size", options_in_code())
        self.assertEqual(options_in_page(), options_in_code())

    def test_aws_variables(self):
        code = "".join(path.read_text() for path in (ROOT / "plugin").rglob("*.[ch]"))
        self.assertEqual(
            set(re.findall(r"`(AWS_\w+)`", PAGE)), set(re.findall(r'"(AWS_\w+)"', code))
        )
