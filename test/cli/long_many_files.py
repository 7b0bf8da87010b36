"""A tree with over 100,000 handles."""

from cli_case import CliCase


class ManyFilesTest(CliCase):
    def test_more_handles_than_a_small_manifest_holds(self):
        for folder in range(100):
            (self.source / str(folder)).mkdir()
            for number in range(1005):
                (self.source / f"{folder}/{number}").write_bytes(b"%8d%8d" % (folder, number))
        self.ckpt("save", self.source, self.file_job, "-o", "inline_threshold=0")
        self.ckpt("gc", self.file_job)
        self.ckpt("restore", self.file_job, self.target)
        self.assert_restored()
