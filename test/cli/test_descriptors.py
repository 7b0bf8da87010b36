"""With few file descriptors, a save and a restore are slower but still work."""

from cli_case import MIB, CliCase


class FewDescriptorsTest(CliCase):
    def setUp(self):
        super().setUp()
        for number in range(100):
            # The larger ones are not packed, so each needs its file open while it is under way.
            self.write(f"file-{number}", MIB + number % 4)

    def round_trip(self, job, *flags):
        few = {"wrapper": ["prlimit", "--nofile=64"]}
        self.ckpt("save", *flags, self.source, job, **few)
        self.ckpt("verify", "--deep", job, **few)
        self.ckpt("restore", job, self.target, **few)
        self.assert_restored()

    def test_on_s3(self):
        self.round_trip(self.s3_job)

    def test_on_s3_incrementally(self):
        self.round_trip(self.s3_job, "--incremental")

    def test_on_a_folder(self):
        self.round_trip(self.file_job)
