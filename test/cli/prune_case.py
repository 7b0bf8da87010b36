"""The base of the tests of ckpt prune."""

import json
import os
import time

from cli_case import DONE, GatedCase

DAY_S = 24 * 3600
A_WEEK = ("--older-than", "7d")
NOW = ("--older-than", "0")


def files_under(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file()}


def age(folder, days=30):
    """Move the time of each file back, which keeps their order."""
    for path in [folder] if folder.is_file() else folder.rglob("*"):
        os.utime(path, ns=(time.time_ns(), path.stat().st_mtime_ns - days * DAY_S * 10**9))


def is_delete(exchange):
    return exchange.command == "DELETE" or "delete" in exchange.entry.query


def garbage_in(report):
    return sorted(each["uri"] for job in report["jobs"] for each in job["garbage"])


class PruneCase(GatedCase):
    def setUp(self):
        super().setUp()
        self.root = self.scratch / "store"

    def report_of(self, process, status=DONE):
        output, self.errors = self.finish(process, status)
        return json.loads(output)

    def prune(self, url, *flags, status=DONE, **options):
        return self.report_of(self.start("prune", url, "--json", *flags, **options), status)

    def delete(self, *flags, url=None, status=DONE):
        """Prune on disk, and give the files that went. A dry run has to foretell them."""
        before = files_under(self.root)
        proposed = self.prune(url or self.root, *A_WEEK, *flags, status=status)
        self.assertEqual(files_under(self.root), before)
        self.report = self.prune(url or self.root, *A_WEEK, *flags, "--delete", status=status)
        gone = {key for key in before - files_under(self.root) if "_claims/" not in key}
        for report in (proposed, self.report):
            self.assertEqual(garbage_in(report), sorted(f"file://{self.root}/{k}" for k in gone))
        return gone

    def keys(self, folder=""):
        start = f"{self.prefix}/"
        return {key.removeprefix(start) for key in self.bucket.list_keys(start + folder)}
