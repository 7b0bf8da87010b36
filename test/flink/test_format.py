"""src/flinkmeta, against Flink's own loader and against the writer in flink_format.py."""

import json
import subprocess
import unittest

import flink_format as f
from cli_case import BUILD, TIMEOUT_S
from flink_cases import BUCKET, CASES, FOLDER
from flink_format import Channel, Operator, Subtask

OK, DAMAGED, UNSUPPORTED = range(3)
UNKNOWN, CHECKPOINT, CANONICAL, NATIVE = range(4)
ABSOLUTE, RELATIVE, SEGMENT, MERGING_FOLDER = range(4)
UNBOUNDED = 2**64 - 1
VERSIONS = range(3, 8)
URI = "s3://bucket/job/file"
FILE = f.absolute(URI, 10)
LAST = f.relative("last", 1)

REAL = [
    (facts, (FOLDER / facts["key"]).read_bytes())
    for case in CASES.values()
    for facts in case.facts["metadata"]
]

# Each place for a stream: a subtask that has one there, and whether that makes it shared.
PLACES = {
    "operator state": (lambda s: Subtask(state=f.operator_state(s)), False),
    "raw operator state": (lambda s: Subtask(raw_state=f.operator_state(s, mode=2)), False),
    "key groups": (lambda s: Subtask(f.key_groups(s)), False),
    "raw key groups": (lambda s: Subtask(raw_keyed=f.key_groups(s)), False),
    "old key groups": (lambda s: Subtask(f.key_groups(s, old=True)), False),
    "savepoint": (lambda s: Subtask(f.savepoint_key_groups(s)), False),
    "wrapper": (lambda s: Subtask(f.key_groups(f.wrapped(f.wrapped(s)))), False),
    "backend": (lambda s: Subtask(f.incremental(backend=s)), False),
    "shared": (lambda s: Subtask(f.incremental([s])), True),
    "private": (lambda s: Subtask(f.incremental([], [s])), False),
    "old backend": (lambda s: Subtask(f.incremental(backend=s, old=True)), False),
    "old shared": (lambda s: Subtask(f.incremental([s], old=True)), True),
    "old private": (lambda s: Subtask(f.incremental([], [s], old=True)), False),
    "materialized": (lambda s: Subtask(f.changelog([f.NONE, f.incremental([], [s])])), True),
    "old materialized": (lambda s: Subtask(f.changelog([f.key_groups(s)], old=True)), True),
    "log": (lambda s: Subtask(f.changelog([], [f.log_files([s])])), True),
    "old log": (lambda s: Subtask(f.changelog([], [f.log_files([s], old=True)], old=True)), True),
    "input": (lambda s: Subtask(inputs=[Channel(s)]), False),
    "output": (lambda s: Subtask(outputs=[Channel(s)]), False),
    "merged input": (lambda s: Subtask(inputs=[Channel(s, merged=True)]), False),
    "merged output": (lambda s: Subtask(outputs=[Channel(s, merged=True)]), False),
}


def places(version):
    return {name: each for name, each in PLACES.items() if version >= 6 or "merged" not in name}


def everywhere(stream, version=7):
    """An operator for each place, with the stream there."""
    operators = [Operator([place(stream)]) for place, _ in places(version).values()]
    return f.metadata(operators, version=version, masters=[f.master_state()] * 2)


def holding(*subtasks, **options):
    return f.metadata([Operator(subtasks)], **options)


def with_stream(stream):
    return holding(Subtask(f.key_groups(stream)))


def pick(items, *names):
    return [tuple(item[name] for name in names) for item in items]


class FormatCase(unittest.TestCase):
    maxDiff = None

    def run_program(self, data, *arguments, status=OK):
        command = [BUILD / "test/flink/read_metadata", *arguments]
        done = subprocess.run(command, input=data, capture_output=True, timeout=TIMEOUT_S)
        self.assertEqual(done.returncode, status, done.stderr)
        return done.stdout if status == OK else done.stderr.decode()

    def parse(self, data):
        return json.loads(self.run_program(data, "show").decode())

    def rename(self, data, *paths):
        return self.run_program(data, "rename", *paths)

    def assert_refused(self, data, status, message):
        self.assertIn(message, self.run_program(data, "show", status=status))


class RealCases(FormatCase):
    def test_agrees_with_flinks_loader(self):
        self.assertEqual({facts["version"] for facts, _ in REAL}, {1, 2, 3, 4, 5, 6})
        for facts, data in REAL:
            with self.subTest(facts["key"]):
                found = self.parse(data)
                self.assertEqual(
                    (found["version"], found["id"], len(found["operators"])),
                    (facts["version"], facts["checkpoint_id"], facts["operator_count"]),
                )
                own = f"s3://{BUCKET}/{facts['key'].removesuffix('_metadata')}"
                files, folders = {}, set()
                for kind, path, length, least in pick(
                    found["references"], "kind", "path", "length", "least"
                ):
                    uri = own + path if kind == RELATIVE else path
                    if kind == MERGING_FOLDER:
                        folders.add(uri)
                    elif kind == SEGMENT:
                        least = max(least, files.get(uri, {}).get("min_size", 0))
                        files[uri] = {"uri": uri, "size": None, "min_size": least}
                    else:
                        files[uri] = {"uri": uri, "size": length}
                self.assertEqual(files, {each["uri"]: each for each in facts["files"]})
                self.assertEqual(folders, set(facts["directories"]))

    def test_size_bounds_admit_the_objects_that_flink_left(self):
        sizes = {}
        for case in CASES.values():
            sizes |= {f"s3://{BUCKET}/{key}": size for key, size in case.facts["objects"].items()}
        bounds = [
            (least, sizes[path], most)
            for _, data in REAL
            for path, least, most in pick(self.parse(data)["references"], "path", "least", "most")
            if path in sizes
        ]
        self.assertGreater(len(bounds), 100)
        self.assertEqual([each for each in bounds if sorted(each) != list(each)], [])

    def test_tells_savepoints_from_checkpoints(self):
        for facts, data in REAL:
            key = facts["key"]
            savepoint = NATIVE if "native" in key or "claim" in key else CANONICAL
            kind = savepoint if "/savepoints/" in key else CHECKPOINT
            self.assertEqual(
                self.parse(data)["kind"], kind if facts["version"] > 3 else UNKNOWN, key
            )

    def test_operator_ids_are_spelt_as_flink_spells_them_in_folder_names(self):
        data = (FOLDER / CASES["v220-file-merging"].facts["metadata"][0]["key"]).read_bytes()
        found = self.parse(data)
        named = {
            path.split("_op_")[1][:32]
            for (path,) in pick(found["references"], "path")
            if "_op_" in path
        }
        self.assertTrue(named & {each["id"] for each in found["operators"]}, named)


class Handles(FormatCase):
    def test_every_version_has_its_header_and_operators(self):
        operators = [
            Operator([], name="no subtasks", id="f0" + "0" * 28 + "0f"),
            Operator(f.FINISHED, uid="finished", max_parallelism=32768),
            Operator([f.FINISHED, Subtask(f.key_groups(FILE)), f.FINISHED], f.inline(b"abc")),
        ]
        for version in VERSIONS:
            with self.subTest(version):
                found = self.parse(f.metadata(operators, 2**63 - 1, version))
                self.assertEqual(pick([found], "version", "id"), [(version, 2**63 - 1)])
                self.assertEqual(pick(found["operators"], "id"), [(each.id,) for each in operators])
                self.assertEqual(
                    pick(found["operators"], "parallelism", "finished", "inline"),
                    [([1, 128], False, 0), ([1, 32768], True, 0), ([3, 128], False, 3)],
                )
                self.assertEqual(
                    pick(found["operators"], "name", "uid"),
                    [(each.name, each.uid) if version >= 5 else ("", "") for each in operators],
                )
                self.assertEqual(pick(found["references"], "path", "operator"), [(URI, 2)])

    def test_every_kind_of_file_is_found_in_every_place(self):
        streams = [
            (FILE, (ABSOLUTE, URI, 0, 10, 10), 10),
            (f.relative("name", 2**40), (RELATIVE, "name", 0, 2**40, 2**40), 2**40),
            (f.absolute(URI, -1), (ABSOLUTE, URI, 0, -1, 0), UNBOUNDED),
            (f.relative("name", -1), (RELATIVE, "name", 0, -1, 0), UNBOUNDED),
            (f.segment(URI, 30, 12), (SEGMENT, URI, 30, 12, 42), UNBOUNDED),
        ]
        names = "operator", "shared", "kind", "path", "start", "length", "least", "most"
        for version in VERSIONS:
            for stream, facts, most in streams:
                with self.subTest(version=version, stream=facts):
                    # Only a log file may be a byte longer than its handle says.
                    expected = [
                        (index, shared, *facts, min(most + name.endswith("log"), UNBOUNDED))
                        for index, (name, (_, shared)) in enumerate(places(version).items())
                    ]
                    found = self.parse(everywhere(stream, version))
                    self.assertEqual(pick(found["references"], *names), expected)

    def test_what_names_no_file_is_no_reference(self):
        for stream, size in ((f.NONE, 0), (f.EMPTY_SEGMENT, 0), (f.inline(FILE, URI), len(FILE))):
            found = self.parse(everywhere(stream))
            self.assertEqual(found["references"], [])
            self.assertEqual(pick(found["operators"], "inline"), [(size,)] * len(PLACES))
        log = f.changelog([], [f.inline_log([b"ab", b"", b"cde"])])
        found = self.parse(holding(Subtask(log, f.key_groups(LAST), state=f.NONE)))
        self.assertEqual(pick(found["operators"], "inline"), [(5,)])
        self.assertEqual(pick(found["references"], "path"), [("last",)])

    def test_a_coordinators_state_can_be_a_file(self):
        found = self.parse(f.metadata([Operator(), Operator([], FILE)], version=7))
        self.assertEqual(pick(found["references"], "path", "operator"), [(URI, 1)])

    def test_file_merging_names_two_folders(self):
        folders = "s3://b/taskowned/a", "s3://b/shared/b"
        both = [(MERGING_FOLDER, folders[0], False), (MERGING_FOLDER, folders[1], True)]
        subtask = Subtask(
            state=f.operator_state(f.EMPTY_SEGMENT, folders),
            raw_state=f.operator_state(f.segment(URI, 0, 1, shared=True), folders),
        )
        found = pick(self.parse(holding(subtask))["references"], "kind", "path", "shared")
        self.assertEqual(found, [*both, *both, (SEGMENT, URI, True)])

    def test_the_properties_give_the_kind(self):
        for savepoint, kind in ((None, CHECKPOINT), ("CANONICAL", CANONICAL), ("NATIVE", NATIVE)):
            self.assertEqual(self.parse(f.metadata(savepoint=savepoint))["kind"], kind)
        self.assertEqual(self.parse(f.metadata(trailer=f.JAVA_NULL))["kind"], UNKNOWN)


class OldFormats(FormatCase):
    """Versions 1 and 2."""

    def places(self, version):
        names = ["operator state", "raw operator state", "old key groups"]
        found = {name: PLACES[name] for name in names}
        found["raw key groups"] = (lambda s: Subtask(raw_keyed=f.key_groups(s, old=True)), False)
        found["legacy"] = (lambda s: Subtask(legacy=[s]), False)
        if version == 2:
            return found | {
                name: PLACES[name] for name in ("old backend", "old shared", "old private")
            }
        found["legacy chain"] = (lambda s: Subtask(legacy=[f.NONE, s, f.NONE]), False)
        for name in ("state", "raw_state"):
            found[f"chained {name}"] = (
                lambda s, name=name: Subtask(chained=[f.NONE] * 2, **{name: f.operator_state(s)}),
                False,
            )
        return found

    def everywhere(self, stream, version):
        operators = [Operator([Subtask(), at(stream)]) for at, _ in self.places(version).values()]
        return f.metadata(operators, 9, version, masters=[f.master_state()] * 2)

    def test_every_kind_of_stream_is_found_in_every_place(self):
        for version in (1, 2):
            is_shared = [shared for _, shared in self.places(version).values()]
            for stream, bounds, inline in (
                (FILE, (10, 10), 0),
                (f.absolute(URI, -1), (0, UNBOUNDED), 0),
                (f.inline(FILE, URI), None, len(FILE)),
                (f.NONE, None, 0),
            ):
                with self.subTest(version=version, stream=stream):
                    found = self.parse(self.everywhere(stream, version))
                    self.assertEqual(
                        pick([found], "version", "id", "kind"), [(version, 9, UNKNOWN)]
                    )
                    self.assertEqual(
                        pick(found["operators"], "id", "parallelism", "finished", "inline"),
                        [(Operator.id, [2, 128], False, inline)] * len(is_shared),
                    )
                    self.assertEqual(
                        pick(found["references"], "operator", "shared", "path", "least", "most"),
                        [(*each, URI, *bounds) for each in enumerate(is_shared) if bounds],
                    )

    def test_a_file_cut_at_any_byte(self):
        real = [data for facts, data in REAL if facts["version"] < 3]
        self.assertEqual(len(real), 8)
        for data in (*real, self.everywhere(FILE, 1), self.everywhere(FILE, 2)):
            statuses = self.run_program(data, "cut").decode()
            self.assertEqual((len(statuses), set(statuses)), (len(data), {str(DAMAGED)}))

    def test_what_only_later_versions_have_is_refused(self):
        for version in (1, 2):
            for subtask, message in (
                (Subtask(legacy=[LAST]), "tag 6 for a stream"),
                (Subtask(legacy=[f.wrapped(f.segment(URI, 0, 1))]), "tag 15 for a stream"),
                (Subtask(f.key_groups(FILE)), "tag 12 for keyed state"),
                (Subtask(state=f.operator_state(FILE, (URI, URI))), "tag 17 for operator state"),
            ):
                self.assert_refused(holding(subtask, version=version), UNSUPPORTED, message)
            for data, message in (
                (holding(f.FINISHED, version=version), "negative index"),
                (f.metadata([Operator(f.FINISHED)], version=version), "is negative"),
                (f.metadata(version=version) + b"\0", "past its end"),
            ):
                self.assert_refused(data, DAMAGED, message)

    def test_master_state_is_checked(self):
        master = f.master_state(f.master_state()[8:] + b"\0")
        self.assert_refused(f.metadata(version=2, masters=[master]), DAMAGED, "wrong length")

    def test_paths_are_rewritten_in_every_place_and_never_to_relative_ones(self):
        for version in (1, 2):
            data, paths = self.everywhere(FILE, version), ["file:/a"] * len(self.places(version))
            self.assertEqual(
                self.rename(data, *paths), self.everywhere(f.absolute("file:/a", 10), version)
            )
            errors = self.run_program(data, "rename", "name", status=UNSUPPORTED)
            self.assertIn("formats 1 and 2 do not allow", errors)


class Text(FormatCase):
    EDGES = "\x01\x7f\x80\u07ff\u0800\ud7ff\ue000\uffff\U00010000\U0001f600\U0010ffff %20+"

    def test_reads_modified_utf8(self):
        for stored, expected in (
            (self.EDGES, self.EDGES),
            (b"\xed\xa0\xbd\xed\xb8\x80", "\U0001f600"),
            (b"\xc1\x81\xe0\x81\x82", "AB"),  # Java takes overlong forms.
            (b"a\xc0\x80b\0c", "a\ufffdb\ufffdc"),
            ("\udc00\ud800a\ud800", "\ufffd\ufffda\ufffd"),
        ):
            operator = Operator([], f.relative(stored, 1), name=stored, uid=stored)
            found = self.parse(f.metadata([operator], version=7))
            self.assertEqual(pick(found["operators"], "name", "uid"), [(expected, expected)])
            self.assertEqual(found["references"][0]["path"], expected)

    def test_writes_modified_utf8(self):
        renamed = self.rename(with_stream(LAST), self.EDGES.encode())
        self.assertEqual(renamed, with_stream(f.relative(self.EDGES, 1)))

    def test_text_that_java_cannot_read_is_damage(self):
        for stored in (
            b"\x80",
            b"a\xc3",
            b"\xc3a",
            b"\xe2\x82",
            b"\xe2\x82a",
            "\U0001f600".encode(),
        ):
            for stream in (f.absolute(stored, 1), f.inline(b"", label=stored)):
                self.assert_refused(with_stream(stream), DAMAGED, "is malformed")


class Refusals(FormatCase):
    def test_an_unknown_version(self):
        for version in (-1, 0, 8, 2**31 - 1):
            message = f"format {version}; only 1 to 7"
            self.assert_refused(f.metadata(version=version), UNSUPPORTED, message)
        self.assert_refused(b"ckpttree" + bytes(40), UNSUPPORTED, "does not start as Flink's")

    def test_an_unknown_tag_is_named_with_its_position(self):
        mark = b"<rest>"
        channel = holding(Subtask(inputs=[Channel(f.NONE, merged=True)]))
        channel = channel[: channel.index(b"\3" + f.i32(0) + f.i64(9))]
        mode = f.u8(4) + f.i32(1) + f.text("state")
        for what, known, make in (
            ("a stream", {0, 1, 2, 3, 6, 15, 16}, with_stream),
            ("operator state", {0, 4, 17}, lambda tag: holding(Subtask(state=tag))),
            ("keyed state", {0, 3, 5, *range(7, 15)}, lambda tag: holding(Subtask(tag))),
            ("in-flight data", {1, 3}, lambda tag: channel + tag),
            ("a distribution mode", {0, 1, 2}, lambda tag: holding(Subtask(state=mode + tag))),
            ("a Java value", set(), lambda tag: f.metadata(trailer=tag)),
        ):
            for tag in {*range(19), 255} - known:
                data = make(f.u8(tag) + mark)
                message = f"byte {data.index(mark) - 1} has the unknown tag {tag} for {what}"
                self.assert_refused(data, UNSUPPORTED, message)

    def test_a_file_cut_at_any_byte(self):
        real = "v118-hashmap-files", "v220-finished-hook", "v220-reencoded-v3", "v120-changelog"
        files = [data for facts, data in REAL if facts["key"].startswith(real)]
        self.assertGreaterEqual(len(files), len(real))
        for data in (*files, everywhere(f.segment(URI, 1, 2)), everywhere(LAST, version=3)):
            statuses = self.run_program(data, "cut").decode()
            self.assertEqual((len(statuses), set(statuses)), (len(data), {str(DAMAGED)}))

    def test_damage_that_leaves_the_length(self):
        body = f.master_state()[8:]
        for data, message in (
            (f.metadata(checkpoint_id=-1), "id is negative"),
            (f.metadata() + b"\0", "past its end"),
            (f.metadata(version=3) + b"\0", "past its end"),
            (f.metadata()[:16] + f.i32(-1) + bytes(99), "count at byte 16 is negative"),
            (f.metadata(version=3)[:20] + f.i32(2**31 - 1) + bytes(99), "cut short"),
            (f.metadata(masters=[bytes(4) + f.blob(body)]), "no master state starts at byte 20"),
            (f.metadata(masters=[f.master_state(body + b"\0")]), "wrong length"),
            (f.metadata(masters=[f.master_state(body[:-1])]), "wrong length"),
            (with_stream(f.absolute(URI, -2)), "negative size"),
            (with_stream(f.segment(URI, -1, 5)), "negative bound"),
            (with_stream(f.segment(URI, 5, -1)), "negative bound"),
            (with_stream(f.relative("", 1)), "has no name"),
            (with_stream(f.segment("", 0, 1)), "has no name"),
            (f.metadata().replace(b"\xac\xed", b"\xac\xee"), "properties do not start"),
            (f.metadata(trailer=f.java_string("no object")), "properties are malformed"),
            (f.metadata(trailer=b"\x73" + f.JAVA_NULL), "properties are malformed"),
            (f.metadata(trailer=b"\x73\x71" + f.i32(0x7E0000)), "a value that they do not have"),
        ):
            with self.subTest(message):
                self.assert_refused(data, DAMAGED, message)


class Limits(FormatCase):
    def assert_limit(self, make, limit, status, message):
        self.parse(make(limit))
        self.assert_refused(make(limit + 1), status, message)

    def test_nested_changelogs(self):
        def nested(depth):
            keyed = f.key_groups(FILE)
            for level in range(depth):
                keyed = f.changelog([keyed]) if level % 2 else f.changelog([], [keyed], old=True)
            return holding(Subtask(keyed), Subtask(keyed))

        self.assert_limit(nested, 32, DAMAGED, "deeper than the limit of 32")

    def test_wrappers_take_no_stack(self):
        found = self.parse(with_stream(f.wrapped(b"") * 40000 + FILE))
        self.assertEqual(pick(found["references"], "path"), [(URI,)])

    def test_nested_properties(self):
        def nested(depth):
            """The object, its classes, and the null that ends their chain."""
            value = f.JAVA_NULL
            for _ in range(depth - 2):
                value = f.java_class("Class", superclass=value)
            return f.metadata(trailer=b"\x73" + value)

        self.assert_limit(nested, 32, DAMAGED, "deeper than the limit of 32")
        own_parent = f.java_class("Class", superclass=b"\x71" + f.i32(0x7E0000))
        self.assert_refused(f.metadata(trailer=b"\x73" + own_parent), DAMAGED, "deeper than")

    def test_fields_of_the_properties(self):
        def flags(count):
            return f.metadata(
                trailer=f.java_object("Class", **{f"f{i}": True for i in range(count)})
            )

        self.assert_limit(flags, 64, UNSUPPORTED, "over 64 fields")

    def test_values_of_the_properties(self):
        def values(count):
            """An object and its class are two values, and a field's type name is a third."""
            members = {f"f{i}": f.java_object("Empty") for i in range(60)}
            inner = {f"f{i}": f.java_string("") for i in range(35)}
            inner |= {f"g{i}": f.JAVA_NULL for i in range(count - 2 - 60 * 3 - 3 - 35 * 2)}
            members["inner"] = f.java_object("Inner", **inner)
            return f.metadata(trailer=f.java_object("Outer", **members))

        self.assert_limit(values, 256, UNSUPPORTED, "over 256 values")


class Rewriting(FormatCase):
    def test_the_same_paths_give_the_same_bytes(self):
        below = with_stream(f.relative("folder/name", 1))
        for data in (*(data for _, data in REAL), below):
            paths = [each["path"] for each in self.parse(data)["references"]]
            self.assertEqual(self.rename(data, *paths), data)
        self.assertEqual(self.rename(below, "-"), below)

    def test_real_cases_change_in_nothing_but_their_paths(self):
        for facts, data in REAL:
            with self.subTest(facts["key"]):
                expected, paths = self.parse(data), []
                for index, each in enumerate(expected["references"]):
                    path = ("s3a://b/" + "longer/" * 40, "/s", "-", "relative")[index % 4]
                    is_whole = each["kind"] in (ABSOLUTE, RELATIVE)
                    may_be_relative = is_whole and facts["version"] >= 3
                    if path == "-" or (path == "relative" and not may_be_relative):
                        paths.append("-")
                        continue
                    if is_whole:
                        each["kind"] = RELATIVE if path == "relative" else ABSOLUTE
                    each["path"] = f"{path}{index}"
                    paths.append(each["path"])
                self.assertEqual(self.parse(self.rename(data, *paths)), expected)

    def test_gives_what_the_writer_would_in_every_place(self):
        for before, path, after in (
            (FILE, "name", f.relative("name", 10)),
            (FILE, "file:/a", f.absolute("file:/a", 10)),
            (f.relative("name", -1), URI, f.absolute(URI, -1)),
            (f.segment(URI, 3, 4, shared=True), "/a", f.segment("/a", 3, 4, shared=True)),
        ):
            renamed = self.rename(everywhere(before), *[path] * len(PLACES))
            self.assertEqual(renamed, everywhere(after))

    def test_a_path_has_at_most_65535_bytes_as_it_is_stored(self):
        longest = "\U0001f600" + "a" * (65535 - 6)
        renamed = self.rename(with_stream(LAST), longest.encode())
        self.assertEqual(renamed, with_stream(f.relative(longest, 1)))
        self.assert_not_renamed(with_stream(LAST), (longest + "a").encode(), "limit of 65,535")

    def test_a_path_that_flink_could_not_read_is_refused(self):
        self.assert_not_renamed(with_stream(FILE), "", "is empty")
        self.assert_not_renamed(with_stream(f.segment(URI, 0, 1)), "name", "is relative")
        folders = holding(Subtask(state=f.operator_state(f.EMPTY_SEGMENT, (URI, URI))))
        self.assert_not_renamed(folders, "folder/name", "is relative")
        for path in (
            b"caf\xe9",
            b"\x80",
            b"\xf0/ab",
            b"\xc0\xaf",
            b"\xed\xa0\x80",
            b"\xf4\x90\x80\x80",
        ):
            self.assert_not_renamed(with_stream(FILE), b"/" + path, "is not UTF-8")

    def assert_not_renamed(self, data, path, message):
        self.assertIn(message, self.run_program(data, "rename", path, status=UNSUPPORTED))
