"""The manual page, which is made from the docs, covers the built command and every option."""

import re
import unittest

from described import BUILD, OPTIONS_PAGE, ROOT, flags_of, help_of, option_names, verbs

# A build from the tarball uses the page that came with it.
PAGE = next(
    path for top in (BUILD, ROOT) if (path := top / "packaging/ckpt.1").exists()
).read_text()


def plain(text):
    """Without roff's requests and escapes, and on one line."""
    text = re.sub(r"^\.[A-Za-z]+.*|\\f(\[\w*\]|\w)|\\&", "", text, flags=re.MULTILINE)
    return " ".join(text.replace("\\-", "-").split())


TEXT = plain(PAGE)


class ManualTest(unittest.TestCase):
    def test_it_starts_as_man_and_whatis_expect(self):
        self.assertRegex(PAGE, r'(?m)^\.TH "CKPT" "1" "\d{4}-\d\d-\d\d" "ckpt \d')
        self.assertRegex(TEXT, r"NAME ckpt - \w")

    def test_every_verb_and_flag(self):
        for verb in verbs():
            self.assertIn(f" ckpt {verb} ", TEXT)
            for flag in flags_of(verb):
                self.assertRegex(TEXT, rf"{flag}(?![\w-])")

    def test_exit_statuses(self):
        statuses = re.findall(r"(\d) (\w+)", help_of().partition("\nExit status:")[2])
        self.assertIn(("0", "done"), statuses)
        for number, word in statuses:
            self.assertIn(f" {number} {word.capitalize()}", TEXT)

    def test_options_with_their_defaults(self):
        for name in option_names():
            self.assertIn(f"\n\\fB{name}\\fR\n", PAGE)
        self.assertEqual(TEXT.count(" Default: "), len(option_names()))
        self.assertRegex(TEXT, r" part_size In [^:]* Default: 8MiB\. Range: 5MiB to 1GiB\. ")

    def test_variables(self):
        variables = re.findall(r"`([A-Z]+_[A-Z_0-9]+)`", OPTIONS_PAGE)
        self.assertIn("CKPT_PLUGIN", variables)
        for variable in variables:
            self.assertIn(variable, TEXT)

    def test_no_markdown_or_table_is_left(self):
        self.assertNotRegex(PAGE, r"(?m)`|\]\(|^\||^: |^\.TS")
