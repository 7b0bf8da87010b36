"""What the Python package saves, restores and refuses."""

import array
import logging
import multiprocessing
import os
import pickle
import re
import threading
from concurrent.futures import ProcessPoolExecutor

from cli_case import KIB, MIB, TIMEOUT_S
from proxy import FAULTS, Exchange
from python_case import ROOT, PythonCase, ckpt


class FoldersTest(PythonCase):
    def test_the_five_lines_resume_where_they_stopped(self):
        def run():
            with ckpt.Job(self.s3_job) as job:
                found = job.restore(self.target)
                offset = int(found.meta["offset"]) if found else 0
                if found:
                    self.assert_restored()
                self.write(f"file-{offset}", 30 * KIB)
                job.save(self.source, meta={"offset": str(offset + 1)}, keep=3)
            return offset

        self.assertEqual([run() for _ in range(5)], [0, 1, 2, 3, 4])
        kept = [key.split("/")[-2] for key in self.stored_keys("") if key.endswith("/_metadata")]
        self.assertEqual(kept, ["chk-3", "chk-4", "chk-5"])

    def test_a_new_job_has_nothing(self):
        job = self.open()
        self.assertEqual([job.latest(), job.restore(self.target), job.restore_blob()], [None] * 3)
        self.assert_nothing_restored()

    def test_a_pointer_picks_an_older_checkpoint(self):
        job, meta = self.open(), {"größe": "日本\n", "empty": ""}
        self.write("a")
        first = job.save(self.source, meta=meta)
        self.assertEqual(first, ckpt.Checkpoint(f"{self.s3_job}/chk-1", 1, meta, None))
        self.assertIsNone(first.warning)
        second = job.save(self.source)
        self.assertEqual((job.latest(), second.meta), (second, {}))
        self.assertEqual(job.restore(self.target, pointer=first.pointer, sync=True), first)
        self.assertEqual(pickle.loads(pickle.dumps(first)), first)

    def test_a_local_job_may_have_a_name_that_is_not_utf8(self):
        job = self.open(url=self.scratch / os.fsdecode(b"job-\xff"))
        self.write("a")
        saved = job.save(os.fsencode(self.source))
        job.restore(self.target, pointer=saved.pointer)
        self.assert_restored()

    def test_saves_are_incremental_unless_full_and_compress_if_asked(self):
        job = self.open()

        def sent(**flags):
            before = job.counters()["bytes_sent"]
            job.save(self.source, **flags)
            return job.counters()["bytes_sent"] - before

        (self.source / "text").write_bytes(b"ckpt" * (MIB // 4))
        self.assertGreater(sent(), MIB)
        self.assertLess(sent(), MIB // 10)
        self.assertGreater(sent(full=True), MIB)
        self.assertLess(sent(full=True, compress=True), MIB // 10)
        self.assertEqual(job.counters()["commits"], 4)
        job.restore(self.target)
        self.assert_restored()

    def test_a_folder_that_became_empty_needs_leave(self):
        job, file = self.open(), self.write("a")
        job.save(self.source)
        file.unlink()
        self.assertRaises(ckpt.InvalidError, job.save, self.source)
        job.save(self.source, allow_empty=True)

    def test_immutable_globs_reach_the_library_whole(self):
        self.write("a.sst")
        # Split into letters, the first would hold the glob "/", which is refused.
        self.open(immutable="db/*.sst").save(self.source)
        with self.assertRaisesRegex(ckpt.InvalidError, r"'/db/\*\.sst'"):
            self.open(immutable=["*.blob", "/db/*.sst"]).save(self.source)

    def test_progress_runs_on_the_callers_thread_up_to_the_total(self):
        seen = []
        job = self.open(progress=lambda *bytes: seen.append((threading.get_ident(), *bytes)))
        self.write("a", 2 * MIB)
        for call, folder in ((job.save, self.source), (job.restore, self.target)):
            call(folder)
            self.assertEqual(seen[-1], (threading.get_ident(), 2 * MIB, 2 * MIB))
            seen.clear()

    def test_blobs(self):
        job = self.open()
        for data in (b"", b"a\0b", bytearray(os.urandom(MIB)), memoryview(array.array("i", [7]))):
            saved = job.save_blob(data, meta={"a": "b"}, keep=2)
            found = job.restore_blob()
            self.assertEqual(
                found, ckpt.Blob(saved.pointer, saved.id, {"a": "b"}, None, bytes(data))
            )
        job.save_blob(b"newer")
        self.assertEqual(job.restore_blob(pointer=saved.pointer), found)

    def test_the_command_reads_what_python_saved(self):
        self.write("folder/a", 100 * KIB)
        self.open().save(self.source, meta={"offset": "42"}, compress=True)
        self.assertEqual(
            self.ckpt_json("restore", self.s3_job, self.target)["meta"], {"offset": "42"}
        )
        self.assert_restored()

    def test_python_reads_what_the_command_saved(self):
        self.write("folder/a", 100 * KIB)
        self.ckpt("save", self.source, self.s3_job, "--meta", "offset=4=2")
        self.assertEqual(self.open().restore(self.target).meta, {"offset": "4=2"})
        self.assert_restored()


def save_part(url, ticket, part, folder):
    with ckpt.Job(url) as job:
        job.save_part(ticket, part, folder)


class PartsTest(PythonCase):
    def setUp(self):
        super().setUp()
        self.write("left/a", 100 * KIB)
        self.write("right/b", 100 * KIB)
        self.job = self.open(owner=True)

    def test_other_processes_save_the_parts(self):
        names = ["left", "right"]
        pool = self.enterContext(ProcessPoolExecutor(2, multiprocessing.get_context("fork")))

        def submit(name):
            return pool.submit(save_part, self.s3_job, pending.ticket, name, self.source / name)

        with self.job.begin(iter(names)) as pending:
            for future in [submit(name) for name in names]:
                future.result(TIMEOUT_S)
            self.assertIsNone(self.job.latest())
            saved = pending.commit(meta={"offset": "7"}, keep=1)
            self.assertRaises(ckpt.InvalidError, pending.commit)
        self.assertEqual(self.job.restore(self.target, pointer=saved.pointer, parts="right"), saved)
        self.assertEqual(os.listdir(self.target), ["right"])
        self.job.restore(self.target, parts=names)
        for path in ("left/a", "right/b"):
            self.assertEqual((self.target / path).read_bytes(), (self.source / path).read_bytes())

        with self.job.begin(names) as pending:
            pass
        self.assertRaises(ckpt.ConflictError, submit("left").result, TIMEOUT_S)

    def test_overlapping_checkpoints_keep_their_bases_and_storage_stays_level(self):
        def begin(number):
            name = ("left", "right")[number % 2]
            pending = self.job.begin(name)
            self.job.save_part(pending.ticket, name, self.source / name)
            return pending

        # Each reuses the checkpoint before the last, which the last does not and so retires.
        earlier = begin(0)
        for number in range(1, 7):
            later = begin(number)
            with earlier:
                earlier.commit(keep=1)
            earlier = later
        self.assertEqual(len(self.stored_keys("shared/")), 2)

        for number in range(7, 12):
            self.write(("left/a", "right/b")[number % 2], 100 * KIB)
            later = begin(number)
            with earlier:
                earlier.commit(keep=1)
            earlier = later
            self.assertLessEqual(len(self.stored_keys("shared/")), 3)
        with earlier:
            earlier.commit(keep=1)
        self.assertEqual(len(self.stored_keys("shared/")), 1)
        self.job.restore(self.target)
        self.assertEqual(*((top / "right/b").read_bytes() for top in (self.target, self.source)))

    def test_an_empty_list_of_parts_does_not_mean_all(self):
        self.job.save(self.source)
        self.assertRaisesRegex(ckpt.InvalidError, "empty", self.job.restore, self.target, parts=[])
        self.assert_nothing_restored()

    def test_nothing_is_committed_while_a_part_is_missing(self):
        with self.job.begin(["left", "right"]) as pending:
            self.job.save_part(pending.ticket, "left", self.source / "left")
            self.assertRaisesRegex(ckpt.InvalidError, "right", pending.commit)
        self.assertIsNone(self.job.latest())

    def test_an_exception_or_closing_the_job_removes_the_parts(self):
        def begin():
            pending = self.job.begin("left")
            self.job.save_part(pending.ticket, "left", self.source / "left", full=True)
            self.assertNotEqual(self.stored_keys("chk-"), [])
            return pending

        with self.assertRaises(KeyError), begin() as pending:
            raise KeyError
        self.job.latest()  # It waits for the clean-up, which an exception does not.
        self.assertEqual(self.stored_keys("chk-"), [])
        self.assertRaisesRegex(ckpt.InvalidError, "checkpoint is closed", pending.commit)

        pending = begin()
        self.job.close()
        self.assertEqual(self.stored_keys("chk-"), [])
        self.assertRaisesRegex(ckpt.InvalidError, "job is closed", pending.commit)
        pending.close()


class ErrorsTest(PythonCase):
    def damage(self, checkpoint):
        self.bucket.put(f"{self.prefix}/job/chk-{checkpoint.id}/_metadata", b"not a checkpoint")

    def test_each_status_of_the_library_has_a_class_that_survives_pickling(self):
        source = (ROOT / "plugin/base/error.c").read_text()
        statuses = set(re.findall(r'LOST\}, "(\w+)"', source)) - {"ok"}
        kinds = ckpt.Error.__subclasses__()
        self.assertEqual({kind.status for kind in kinds}, statuses)
        for kind in kinds:
            copy = pickle.loads(pickle.dumps(kind("why")))
            self.assertEqual((type(copy), str(copy)), (getattr(ckpt, kind.__name__), "why"))

    def test_a_failing_store_never_looks_like_no_checkpoint(self):
        for kind, fault, options in (
            (ckpt.DeniedError, "denied", {}),
            (ckpt.RejectedError, "no_bucket", {}),
            (ckpt.TimedOutError, "stall", {"timeout": "200ms"}),
        ):
            with self.subTest(fault), self.assertRaises(kind):
                self.open_through(FAULTS[fault], options).restore(self.target)

    def test_unreachable(self):
        job = self.open({"endpoint": os.environ["AWS_ENDPOINT_URL"].replace("http:", "https:")})
        self.assertRaises(ckpt.UnreachableError, job.latest)

    def test_outcome_unknown(self):
        def lose_the_answer_and_then_refuse(exchange):
            if exchange.is_commit():
                exchange.server.rule = FAULTS["denied"]
            (FAULTS["reset_after"] if exchange.is_commit() else Exchange.reply)(exchange)

        job = self.open_through(lose_the_answer_and_then_refuse)
        self.assertRaises(ckpt.OutcomeUnknownError, job.save_blob, b"state")
        self.assertEqual(self.open().restore_blob().data, b"state")

    def test_kinds_that_need_no_fault(self):
        job = self.open()
        self.assertRaisesRegex(ckpt.InvalidError, "colour", self.open, {"colour": "red"})
        self.assertRaises(ckpt.NotFoundError, job.restore_blob, pointer=f"{self.s3_job}/chk-9")
        self.assertRaises(ckpt.TooLargeError, job.save_blob, b"", meta={"a": "x" * MIB})
        under_a_file = self.open(url=self.write("file") / "job")
        self.assertRaises(ckpt.LocalIOError, under_a_file.save_blob, b"")
        os.mkfifo(self.source / "pipe")
        self.assertRaisesRegex(ckpt.UnsupportedError, "pipe", job.save, self.source)

    def test_a_missing_plugin_is_unsupported(self):
        python = self.start_python("ckpt.Job(url)", env={"CKPT_PLUGIN": "absent.so"})
        self.assertIn("ckpt.UnsupportedError: cannot find the plugin", self.finish(python, 1)[1])

    def test_a_new_owner_shuts_the_old_one_out(self):
        old = self.open(owner=True)
        old.save_blob(b"old")
        new = self.open(owner=True)
        self.assertRaises(ckpt.ConflictError, old.save_blob, b"zombie")
        self.assertEqual(new.restore_blob().data, b"old")
        new.save_blob(b"new")
        self.open().acquire()
        self.assertRaises(ckpt.ConflictError, new.save_blob, b"zombie")

    def test_a_damaged_checkpoint_is_passed_over_with_a_warning(self):
        job = self.open()
        first, second = job.save_blob(b"first"), job.save_blob(b"second")
        self.damage(second)
        with self.assertLogs("ckpt", logging.WARNING) as logs:
            found = job.restore_blob()
        self.assertEqual(found.data, b"first")
        self.assertIn(second.pointer, found.warning)
        self.assertIn(f"WARNING:ckpt:{found.warning}", logs.output)

        self.damage(first)
        with self.assertLogs("ckpt", logging.WARNING):
            self.assertRaises(ckpt.DamagedError, job.restore_blob)

    def test_retries_are_info_and_requests_are_debug(self):
        def fail_once(exchange):
            exchange.server.rule = Exchange.reply
            FAULTS["slow_down"](exchange)

        with self.assertLogs("ckpt", logging.DEBUG) as logs:
            self.open_through(fail_once).latest()
        self.assertRegex("\n".join(logs.output), r"(?m)^INFO:ckpt:.*503")
        self.assertRegex("\n".join(logs.output), r"(?m)^DEBUG:ckpt:.*200")

    def test_options_may_be_numbers_switches_and_paths(self):
        self.open({"max_connections": 2, "hedge": False, "spill_dir": self.scratch}).latest()
        self.assertRaisesRegex(ckpt.InvalidError, "max_conn", self.open, {"max_connections": 0})

    def test_bad_arguments_are_refused_before_any_request(self):
        job = self.open()
        for kind, words, call in (
            (ValueError, "url has a NUL", lambda: ckpt.Job(f"{self.s3_job}\0x")),
            (ValueError, "folder has a NUL", lambda: job.save(f"{self.source}\0x")),
            (ValueError, "parts has a NUL", lambda: job.begin(["a\0b"])),
            (ValueError, r"meta\['a'\] has a NUL", lambda: job.save_blob(b"", meta={"a": "\0"})),
            (ValueError, "UTF-8", lambda: job.save_blob(b"", meta={"a": "\udcff"})),
            (ValueError, "keep", lambda: job.save_blob(b"", keep=0)),
            (ValueError, "keep", lambda: job.save_blob(b"", keep=2**32 + 1)),
            (TypeError, "integer", lambda: job.save_blob(b"", keep=1.5)),
            (TypeError, r"meta\['a'\] must be a str, not int", lambda: job.save("", meta={"a": 1})),
            (TypeError, "name 1 in meta", lambda: job.save_blob(b"", meta={1: "a"})),
            (TypeError, "meta must be a mapping", lambda: job.save_blob(b"", meta="a=b")),
            (TypeError, "folder must be", lambda: job.restore(None)),
            (TypeError, "bytes-like", lambda: job.save_blob("text")),
            (TypeError, "bytes-like", lambda: job.save_blob(5)),
            (TypeError, r"options\['region'\]", lambda: self.open({"region": None})),
            (TypeError, "progress", lambda: self.open(progress=True)),
            (TypeError, "open one in each process", lambda: pickle.dumps(job)),
        ):
            with self.subTest(words):
                self.assertRaisesRegex(kind, words, call)
        self.assertEqual(job.counters()["requests"], 0)
