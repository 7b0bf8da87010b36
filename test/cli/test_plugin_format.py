"""What the plugin stores for a save, decoded by docs/format.md alone."""

import errno
import hashlib
import json
import os
import struct

import tree_format
from cli_case import DAMAGED, KIB, MIB, CliCase

TOKEN_HEADER, MANIFEST_HEADER = "x-amz-meta-ckpt-token", "x-amz-meta-ckpt-manifest"
RANDOM = "[0-9a-f]{32}"


def crc_of_byte(value):
    for _ in range(8):
        value = value >> 1 ^ (0x82F63B78 if value & 1 else 0)
    return value


CRC_TABLE = [crc_of_byte(value) for value in range(256)]


def crc32c(data):
    crc = 0xFFFFFFFF
    for byte in data:
        crc = crc >> 8 ^ CRC_TABLE[crc & 0xFF ^ byte]
    return crc ^ 0xFFFFFFFF


def block_crcs(data, block=MIB):
    starts = range(0, len(data), block)
    return b"".join(struct.pack(">I", crc32c(data[i : i + block])) for i in starts)


def sealed_handle(content, version=1):
    body = b"CKH" + bytes([version]) + content
    return body + struct.pack(">I", crc32c(body))


def compact(value):
    return json.dumps(value, separators=(",", ":"))


def whole(data):
    return {"crcs": block_crcs(data).hex(), "size": str(len(data))}


def manifest_bytes(token, time_us, checkpoint_id, metadata, objects):
    described = {"sha256": hashlib.sha256(metadata).hexdigest(), **whole(metadata)}
    head = {"format": "1", "token": token, "id": str(checkpoint_id), "savepoint": False}
    text = compact(head | {"time_us": time_us, "metadata": described})[:-1] + ',"objects":[\n'
    text += ",\n".join(map(compact, objects)) + ("\n]" if objects else "]")
    return f'{text},"crc32c":"{crc32c(text.encode()):08x}"}}\n'.encode()


class PluginFormatTest(CliCase):
    def save(self, *options):
        """Save as checkpoint 7 of the file job, and give each file's handle."""
        self.ckpt("save", self.source, self.file_job, "--id", "7", *options)
        self.folder = self.file_job / "chk-7"
        self.metadata = (self.folder / "_metadata").read_bytes()
        self.manifest = (self.folder / "_manifest").read_bytes()
        self.token, self.time_us = (json.loads(self.manifest)[m] for m in ("token", "time_us"))
        return {record.name: record.payload for record in tree_format.decode(self.metadata)}

    def assert_manifest_lists(self, objects):
        expected = manifest_bytes(self.token, self.time_us, 7, self.metadata, objects)
        self.assertEqual(self.manifest, expected)
        committed_us = (self.folder / "_metadata").stat().st_mtime_ns // 1000
        self.assertAlmostEqual(int(self.time_us), committed_us, delta=600_000_000)

    def test_the_crc_is_the_documented_one(self):
        self.assertEqual(crc32c(b"123456789"), 0xE3069283)

    def test_inline_state_is_in_its_handle_and_not_in_the_manifest(self):
        state = self.write("file", 20 * KIB).read_bytes()
        self.assertEqual(self.save()[b"file"], sealed_handle(b"\0" + state))
        self.assert_manifest_lists([])
        self.assertEqual(sorted(os.listdir(self.folder)), ["_manifest", "_metadata"])

    def test_handles_and_manifest_of_objects(self):
        files = {b"short": self.write("short", 20 * KIB + 1), b"long": self.write("long", MIB + 1)}
        handles = self.save("-o", "pack_size=0")
        home = crc32c(b"job/chk-7")
        objects = []
        for file, path in files.items():
            state, name = path.read_bytes(), handles[file][11:43]
            fields = struct.pack(">BBIB32sQQ", 1, 0, home, 32, name, 0, len(state))
            self.assertEqual(handles[file], sealed_handle(fields + block_crcs(state)))
            self.assertRegex(name.decode(), f"^{RANDOM}$")
            self.assertEqual((self.folder / name.decode()).read_bytes(), state)
            place = {"name": name.decode(), "scope": "exclusive", "home": str(home)}
            objects.append(place | whole(state))
        objects.sort(key=lambda each: each["name"])
        self.assert_manifest_lists(objects)

    def test_small_blocks_change_only_the_handles_that_have_several(self):
        files = {b"one": self.write("one", 32 * KIB), b"many": self.write("many", MIB + 1)}
        handles = self.save("-o", "pack_size=0", "-o", "checksum_block=32KiB")
        home = crc32c(b"job/chk-7")
        objects = []
        for file, version, bits in ((b"one", 1, b""), (b"many", 2, bytes([15]))):
            state, name = files[file].read_bytes(), handles[file][11:43]
            fields = struct.pack(">BBIB32sQQ", 1, 0, home, 32, name, 0, len(state)) + bits
            expected = sealed_handle(fields + block_crcs(state, 32 * KIB), version)
            self.assertEqual(handles[file], expected)
            place = {"name": name.decode(), "scope": "exclusive", "home": str(home)}
            objects.append(place | whole(state))
        self.assert_manifest_lists(sorted(objects, key=lambda each: each["name"]))

    def test_handles_and_manifest_of_a_pack(self):
        states = [self.write(name, 30 * KIB).read_bytes() for name in ("a", "b")]
        handles = self.save()
        home, name = crc32c(b"job/chk-7"), handles[b"a"][11:43]
        pack = (self.folder / name.decode()).read_bytes()
        self.assertEqual(len(pack), 60 * KIB)
        ranges = {}
        for file, state in zip((b"a", b"b"), states, strict=True):
            offset = pack.index(state)
            fields = struct.pack(">BBIB32sQQ", 2, 0, home, 32, name, offset, len(state))
            self.assertEqual(handles[file], sealed_handle(fields + block_crcs(state)))
            ranges[offset] = f"{offset} {len(state)} {block_crcs(state).hex()}"
        place = {"name": name.decode(), "scope": "exclusive", "home": str(home)}
        objects = [place | {"ranges": [ranges[offset] for offset in sorted(ranges)]}]
        self.assert_manifest_lists(objects)

    def test_claim_is_held_until_a_dispose_empties_it(self):
        self.save("-o", "claim_lease=90s")
        self.assertRegex(self.token, f"^{RANDOM}-1$")
        claim = self.file_job / "_claims/7"
        process = json.loads(claim.read_text())["process"]
        self.assertRegex(process, r"^[0-9a-f-]{36}(\.\d+){3}$")
        held = {"format": "1", "token": self.token, "lease_ms": "90000", "epoch": "0"}
        self.assertEqual(claim.read_text(), compact(held | {"process": process}) + "\n")
        self.ckpt("rm", self.folder)
        self.assertEqual(claim.read_bytes(), b"")

    def test_epoch_and_tags_of_shared_state(self):
        self.write("file", 2 * MIB)
        self.ckpt("acquire", self.file_job)
        name = self.save("--incremental", "-o", "epoch=1")[b"file"][11:43].decode()
        job_tag = crc32c(os.fsencode(self.file_job)) & 0xFFFFFF
        self.assertRegex(name, f"^{job_tag:06x}000007[0-9a-f]{{20}}$")

        stored = (self.file_job / "_claims/epoch").read_bytes()
        body = b"CKE\1" + stored[4:36] + struct.pack(">Q", 1)
        self.assertEqual(stored, body + struct.pack(">I", crc32c(body)))

    def test_labels_in_files(self):
        self.save()
        try:
            labels = os.getxattr(self.folder / "_metadata", "user.ckpt.labels")
        except OSError as error:
            if error.errno != errno.ENOTSUP:
                raise
            self.skipTest("the temporary folder has no extended attributes")
        self.assertRegex(labels.decode(), f"^{RANDOM} {self.token}$")

    def test_labels_on_s3_tell_a_lost_manifest_from_a_foreign_checkpoint(self):
        pointer = self.ckpt("save", self.source, self.s3_job)
        metadata, manifest = (f"{self.prefix}/job/chk-1/{n}" for n in ("_metadata", "_manifest"))
        headers = self.bucket.head(metadata)
        self.assertRegex(headers[TOKEN_HEADER], f"^{RANDOM}$")
        self.assertEqual(headers[MANIFEST_HEADER], json.loads(self.bucket.get(manifest))["token"])

        self.bucket.delete(manifest)
        self.bucket.delete(f"{self.prefix}/job/_claims/1")
        self.ckpt_fails(DAMAGED, "latest", self.s3_job)
        self.bucket.put(metadata, self.bucket.get(metadata))
        self.assertEqual(self.ckpt("latest", self.s3_job), pointer)
