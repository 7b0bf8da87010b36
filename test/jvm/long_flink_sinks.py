"""The recoverable writer, call by call, and a FileSink whose JVM is killed."""

import base64
import threading

import flink
import jvm
from cli_case import BUILD, MIB, TIMEOUT_S
from proxy import FAULTS, Exchange, refuse
from sink_case import SinkCase, WriterCase, is_completion, pattern


class WriterTest(WriterCase):
    def test_nothing_shows_before_the_commit(self):
        self.begin(6 * MIB)
        self.call("sync")
        first, second = self.call("persist"), self.call("persist")
        self.call("write", 100)
        pending = self.call("closeForCommit")
        self.throws("closed", "write", 1)
        self.call("close")

        tails = self.bucket.list_keys(self.prefix)
        self.assertEqual(len(tails), 2)
        for key in tails:
            self.assertRegex(key, f"^{self.prefix}/_part-0_tmp_[-0-9a-f]{{36}}$")
            self.assertTrue(self.bucket.get(key) == pattern(6 * MIB)[5 * MIB :])
        results = [self.call("cleanUp", each) for each in (first, first, second, pending)]
        self.assertEqual(results, ["true", "false", "true", "false"])

        self.proxy.log.clear()
        self.call("commitAfterRecovery", pending)
        self.assertEqual([each.method for each in self.proxy.log], ["POST"])
        self.assertEqual(self.bucket.list_keys(self.prefix), [self.key])
        self.assert_stored(6 * MIB + 100)

    def test_recovery_drops_what_followed(self):
        for size in (0, 100, 5 * MIB, 6 * MIB):
            with self.subTest(size):
                self.key = f"{self.prefix}/{size}"
                self.begin(size)
                saved = self.call("persist")
                self.call("write", 11 * MIB)
                self.call("persist")
                self.call("close")
                self.assertEqual(int(self.call("recover", saved)), size)
                self.call("write", 7)
                self.call("commit", self.call("closeForCommit"))
                self.assert_stored(size + 7)
                self.assertEqual(self.bucket.list_uploads(self.key), [])

    def test_an_open_file_can_be_committed(self):
        self.begin(6 * MIB)
        saved = self.call("persist")
        self.call("close")
        self.call("commit", saved)
        self.call("cleanUp", saved)
        self.call("commitAfterRecovery", saved)
        self.assert_stored(6 * MIB)

    def test_an_empty_file_is_not_created(self):
        self.begin(0)
        self.call("commit", self.call("closeForCommit"))
        self.assertEqual(self.bucket.list_keys(self.prefix), [])
        self.assertEqual(self.bucket.list_uploads(self.key), [])

    def test_a_lost_upload_is_not_taken_for_a_commit(self):
        self.begin(100)
        pending = self.call("closeForCommit")
        self.abort_upload()
        self.throws("CkptException", "commitAfterRecovery", pending)
        self.bucket.put(self.key, pattern(99))
        self.throws("CkptException", "commitAfterRecovery", pending)
        self.assert_stored(99)

    def test_a_commit_whose_reply_is_lost_succeeds(self):
        self.begin(100)
        pending = self.call("closeForCommit")
        faults = [FAULTS["reset_after"]]
        self.proxy.rule = lambda each: (
            faults.pop() if faults and is_completion(each.entry) else Exchange.reply
        )(each)
        self.call("commit", pending)
        self.assertEqual(faults, [])
        self.assert_stored(100)

    def test_a_file_without_parts_outlives_its_upload(self):
        self.begin(100)
        saved = self.call("persist")
        self.call("close")
        self.abort_upload()
        self.call("recover", saved)
        self.call("write", 7)
        self.call("commit", self.call("closeForCommit"))
        self.call("recover", saved)
        self.throws("CkptException", "closeForCommit")
        self.assert_stored(107)

    def test_recovery_needs_no_right_to_list_and_leaves_no_spare_part(self):
        self.begin(100)
        saved = self.call("persist")
        self.call("close")
        self.proxy.rule = lambda each: (
            refuse(403, "AccessDenied")
            if "uploads" in each.entry.query or int(each.entry.query.get("partNumber", 0)) > 1
            else Exchange.reply
        )(each)
        self.call("recover", saved)
        self.call("commit", self.call("closeForCommit"))
        self.assert_stored(100)

    def test_recovery_spares_a_later_checkpoints_file(self):
        self.begin(100)
        saved = self.call("persist")
        self.call("write", 7)
        pending = self.call("closeForCommit")
        self.call("recover", saved)
        self.call("close")
        self.call("commit", pending)
        self.assert_stored(107)

    def test_a_damaged_tail_is_refused(self):
        self.begin(100)
        saved = self.call("persist")
        self.call("close")
        (tail,) = self.bucket.list_keys(self.prefix)
        self.bucket.put(tail, pattern(99))
        self.throws("CkptException.*_tmp_", "recover", saved)
        self.bucket.delete(tail)
        self.throws("CkptException.*_tmp_", "recover", saved)

    def test_a_cut_record_is_refused(self):
        self.begin(100)
        record = base64.b64decode(self.call("closeForCommit"))
        for size in range(0, len(record), 7):
            self.throws("IOException.*damaged", "commit", base64.b64encode(record[:size]).decode())

    def test_an_interrupt_ends_persist_and_spares_the_upload(self):
        self.begin(6 * MIB)
        saved = self.call("persist")
        self.call("write", 5 * MIB // 2)
        reached = threading.Event()
        self.proxy.rule = lambda each: (reached.set(), each.stall())
        blocked = self.host.send("persist")
        self.assertTrue(reached.wait(TIMEOUT_S))
        self.call("interruptPersist")
        with self.assertRaisesRegex(jvm.JavaError, "InterruptedIOException"):
            self.host.result(blocked)
        self.proxy.rule = Exchange.reply
        self.call("close")
        self.call("commit", saved)
        self.assert_stored(6 * MIB)

    def test_the_log_says_which_plugin_serves_each_scheme(self):
        served = {self.host.events.take("log INFO Schemes:") for _ in range(3)}
        self.assertEqual(served, {f"{s}:// is served by ckpt" for s in ("s3", "s3a", "s3p")})

        ours, theirs = jvm.jar(BUILD, "flink"), flink.peer_jar(f"hadoop-{self.version}")
        loser = self.start_host(in_lib=ours, as_plugin=theirs)
        self.assertRegex(loser.events.take("log WARN Schemes: s3a://"), "s3hadoop.*not by ckpt")
        self.assertEqual(loser.events.take("log INFO Schemes: s3p://"), "is served by ckpt")
        winner = self.start_host(in_lib=theirs, as_plugin=ours)
        self.assertRegex(winner.events.take("log WARN Schemes: s3://"), "by ckpt, but.*s3hadoop")


class KillTest(SinkCase):
    kinds = ("file",)

    def test_each_record_is_written_once(self):
        self.check_kills()
