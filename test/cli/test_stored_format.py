"""The stored tree format: that it is as documented, and that no bytes can mislead a restore."""

import os
import stat
from dataclasses import replace
from pathlib import Path

import tree_format
from cli_case import DAMAGED, FAILED, MIB, UNPRIVILEGED, CliCase
from tree_format import END, Record, encode


def folder(name, *records):
    return [Record(b"D", name), *records, END]


def link(name, target):
    return Record(b"L", name, payload=os.fsencode(target))


class StoredFormatTest(CliCase):
    def setUp(self):
        super().setUp()
        self.original = self.write("file", 5)
        self.ckpt("save", self.source, self.file_job)
        self.saved = (self.file_job / "chk-1/_metadata").read_bytes()
        self.file = tree_format.decode(self.saved)[0]
        self.outside = self.scratch / "outside"
        self.outside.mkdir()

    def store(self, metadata):
        """A checkpoint with no manifest, so that only the command's own checks stand guard."""
        pointer = self.scratch / "forged/chk-1"
        pointer.mkdir(parents=True, exist_ok=True)
        (pointer / "_metadata").write_bytes(metadata)
        return pointer

    def assert_refused(self, metadata, words, status=DAMAGED):
        errors = self.ckpt_fails(
            status, "restore", self.store(metadata), self.target, wrapper=UNPRIVILEGED
        )
        self.assertIn(words, errors)
        self.assert_nothing_restored()
        self.assertEqual(os.listdir(self.outside), [])

    def test_save_writes_the_documented_bytes(self):
        def described(record, path):
            status = path.stat()
            seconds, nanoseconds = divmod(status.st_mtime_ns, 10**9)
            owner = {"user": status.st_uid, "group": status.st_gid}
            time = {"seconds": seconds, "nanoseconds": nanoseconds}
            return replace(record, mode=stat.S_IMODE(status.st_mode), **owner, **time)

        file = described(Record(b"F", b"file", payload=self.file.payload, size=5), self.original)
        self.assertEqual(self.saved, encode([file, described(END, self.source)]))

    def test_restore_reads_the_documented_bytes(self):
        file = replace(self.file, digest=bytes(32))
        metadata = encode([*folder(b"folder", file), link(b"link", "folder/file"), END])
        self.ckpt("restore", self.store(metadata), self.target)
        self.assertEqual((self.target / "link").read_bytes(), self.original.read_bytes())

    def test_set_id_bits_stay_only_with_the_same_owner(self):
        own = replace(self.file, name=b"own", mode=0o6755)
        foreign = replace(own, name=b"foreign", user=own.user + 1, group=own.group + 1)
        self.ckpt("restore", self.store(encode([own, foreign, END])), self.target)
        self.assertEqual(stat.S_IMODE((self.target / "own").stat().st_mode), 0o6755)
        self.assertEqual(stat.S_IMODE((self.target / "foreign").stat().st_mode), 0o755)

    def test_names_cannot_leave_the_target(self):
        absolute = os.fsencode(self.outside / "x")
        for name in (b"", b".", b"..", b"../x", b"../../outside/x", absolute, b"a/b", b"..\0x"):
            for records in (
                [replace(self.file, name=name)],
                [link(name, "x")],
                folder(name, self.file),
            ):
                with self.subTest(name=name, kind=records[0].kind):
                    self.assert_refused(encode([*records, END]), "a name that no file can have")

    def test_nothing_is_written_twice_or_through_a_stored_link(self):
        file = replace(self.file, name=b"x")
        for records in (
            [link(b"x", self.outside), *folder(b"x", self.file)],
            [link(b"x", self.outside / "x"), file],
            [link(b"x", self.outside / "x"), Record(b"F", b"x")],
            [file, link(b"x", self.outside / "x")],
            [*folder(b"x", self.file), link(b"x", self.outside)],
            [*folder(b"x"), *folder(b"x")],
            [file, file],
        ):
            with self.subTest([record.kind for record in records]):
                self.assert_refused(encode([*records, END]), "'x' is stored twice")

    def test_save_writes_version_2_only_for_links_and_holes(self):
        def saved():
            pointer = self.ckpt("save", self.source, self.file_job).removeprefix("file://")
            metadata = Path(pointer, "_metadata").read_bytes()
            version, records = (
                tree_format.HEADER.unpack_from(metadata)[1],
                tree_format.decode(metadata),
            )
            self.assertEqual(encode(records, version), metadata)
            return version, records

        os.link(self.original, self.outside / "other name")
        self.assertEqual(saved()[0], 1)

        os.link(self.original, self.source / "second")
        with self.original.open("wb") as file:
            os.pwrite(file.fileno(), b"data", MIB)
        version, (sparse, extent, second, _) = saved()
        self.assertEqual((version, sparse.kind, sparse.size), (2, b"S", MIB + 4))
        self.assertEqual(replace(extent, payload=b""), Record(b"X", mode=0, size=4, offset=MIB))
        self.assertEqual((second.kind, second.payload), (b"H", sparse.name))

    def test_hard_links_cannot_leave_the_target(self):
        victim = self.scratch / "victim"
        victim.write_text("mine")
        for target, words in {
            os.fsencode(victim): "no link can have",
            b"../../victim": "no link can have",
            b"folder//file": "no link can have",
            b"out/victim": "no file of the tree",
            b"folder": "no file of the tree",
            b"absent": "no file of the tree",
        }.items():
            with self.subTest(target):
                records = [link(b"out", self.scratch), *folder(b"folder", self.file)]
                self.assert_refused(
                    encode([*records, Record(b"H", b"x", payload=target), END], 2), words
                )
                self.assertEqual(victim.stat().st_nlink, 1)

    def test_hard_link_to_a_file_in_a_folder_that_cannot_be_searched(self):
        closed = [Record(b"D", b"closed"), self.file, replace(END, mode=0o600)]
        metadata = encode([*closed, Record(b"H", b"x", payload=b"closed/file"), END], 2)
        self.ckpt("restore", self.store(metadata), self.target, wrapper=UNPRIVILEGED)
        self.assertEqual((self.target / "x").stat().st_nlink, 2)
        self.assertEqual(stat.S_IMODE((self.target / "closed").stat().st_mode), 0o600)

    def test_extents_must_lie_in_order_in_a_sparse_file(self):
        sparse = Record(b"S", b"x", size=12)

        def extent(offset):
            return Record(b"X", payload=self.file.payload, size=5, offset=offset)

        for records in (
            [extent(0)],
            [self.file, extent(0)],
            [sparse, link(b"y", "x"), extent(0)],
            [sparse, extent(8)],
            [sparse, extent(2**64 - 1)],
            [sparse, extent(0), extent(4)],
        ):
            with self.subTest(records):
                self.assert_refused(encode([*records, END], 2), "out of place")
        self.assert_refused(encode([sparse, END], 1), "malformed record")
        self.ckpt(
            "restore", self.store(encode([sparse, extent(1), extent(7), END], 2)), self.target
        )
        self.assertEqual((self.target / "x").read_bytes(), (b"\0" + self.original.read_bytes()) * 2)

    def test_closing_the_root_early_does_not_climb_out(self):
        self.assert_refused(encode([END, self.file, END]), "does not end where its tree does")

    def test_malformed_records(self):
        for record in (
            Record(b"?", b"x"),
            Record(b"D", b"x", payload=b"x"),
            Record(b"E", b"x"),
            Record(b"L", b"x"),
            link(b"x", "t" * 4096),
            Record(b"F", b"x", size=1),
            replace(self.file, size=0),
            replace(self.file, digest=bytes(33)),
            replace(self.file, mode=0o10000),
            replace(self.file, nanoseconds=10**9),
        ):
            with self.subTest(repr(record)[:200]):
                self.assert_refused(encode([record, END]), "malformed record")

    def test_inconsistent_streams(self):
        altered_handle = replace(self.file, payload=self.file.payload[:-1])
        for words, metadata in {
            "nested too deeply": encode([Record(b"D", b"d")] * 513 + [END] * 514),
            "path that is too long": encode([Record(b"D", b"n" * 255)] * 17 + [END] * 18),
            "target that no link can have": encode([Record(b"L", b"x", payload=b"a\0b"), END]),
            "more bytes than it announces": encode([self.file, END], total=4),
            "fewer bytes than it announces": encode([self.file, END], total=6),
            "handle has another size": encode([replace(self.file, size=6), END]),
            "'file': ": encode([altered_handle, END]),
            "fails its checksum": self.saved.replace(b"file", b"fila", 1),
            "does not end where its tree does": self.saved + b"\0",
        }.items():
            with self.subTest(words):
                self.assert_refused(metadata, words)

    def test_cut_anywhere(self):
        for length in range(8, len(self.saved), 7):
            with self.subTest(length):
                self.assert_refused(self.saved[:length], "cut short")

    def test_late_failure_removes_folders_that_are_already_locked(self):
        locked = [Record(b"D", b"locked"), self.file, replace(END, mode=0)]
        # Their long paths fill a batch's 4 MiB.
        more_than_a_batch = [r for i in range(1100) for r in folder(b"%d" % i)]
        for _ in range(15):
            more_than_a_batch = folder(b"x" * 255, *more_than_a_batch)
        self.assert_refused(encode([*locked, *more_than_a_batch, END])[:-1], "cut short")

    def test_metadata_of_another_application_or_release(self):
        for metadata in (b"ckpt", b"\x49\x60\x67\x2d" + bytes(100)):
            self.assert_refused(metadata, "not written by 'ckpt save'", FAILED)
        self.assert_refused(b"", "is empty")
        self.assert_refused(encode([END], version=5), "needs a newer ckpt", FAILED)
