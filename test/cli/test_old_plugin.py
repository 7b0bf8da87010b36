"""Hosts that need appended functions refuse a plugin that lacks them, before they call any."""

from cli_case import BUILD, USAGE, CliCase

FLAWED = {
    "CKPT_PLUGIN": str(BUILD / "test/cli/.libs/flawed_plugin.so"),
    "REAL_PLUGIN": str(BUILD / "plugin/.libs/ckpt_s3.so"),
}


class OldPluginTest(CliCase):
    def test_the_command_refuses_it(self):
        self.ckpt("save", self.source, self.file_job, env=FLAWED | {"FLAW": "none"})
        for flaw in (
            "first entry table",
            "first error table",
            "first metadata table",
            "first completed table",
        ):
            with self.subTest(flaw):
                errors = self.ckpt_fails(USAGE, "ls", self.file_job, env=FLAWED | {"FLAW": flaw})
                self.assertIn("older than this command", errors)
