"""The operations that are swept, and what must be true after each.

prepare() runs undisturbed, act() meets the fault, and check_outcome() runs once the fault is over.
Its `failure` is None or act()'s CallFailed; the status "died" stands for a host that was killed.
"""

from dataclasses import dataclass
from typing import ClassVar

from stage import LAST_GOOD, METADATA_IN_PARTS, MULTIPART, SMALL, CallFailed, Content, check

UNDECIDED = ("outcome_unknown", "died")
PACKED = Content(streams=(SMALL,) * 3, stream_kind="packed")


@dataclass
class Scenario:
    stage: object
    host: object
    # A regular expression for the kinds of request to sweep. Other scenarios cover the rest.
    swept = ""
    options: ClassVar = {}

    def prepare(self):
        pass


class Save(Scenario):
    content = Content(streams=(SMALL,), ranges=(SMALL,))
    which = 2
    sweeps_claim = True

    def prepare(self):
        self.last_good = self.stage.witness.save(1, LAST_GOOD)
        if not self.sweeps_claim:
            self.host.claim(self.which)

    def act(self):
        if self.sweeps_claim:
            self.host.claim(self.which)
        self.host.write(self.content)
        self.host("finalize")

    def folders(self):
        return [f"{self.stage.job}/chk-2"]

    def check_outcome(self, failure):
        stage, host, witness = self.stage, self.host, self.stage.witness
        status = failure.status if failure else "ok"
        if status == "outcome_unknown":
            check.assertEqual(failure.verb, "finalize")
            host.fails("outcome_unknown", "dispose_on_failure")
            host("finalize")
            status = "ok"

        is_published = any(
            key.endswith("/_metadata") for folder in self.folders() for key in stage.keys(folder)
        )
        if status != "died":
            check.assertEqual(is_published, status == "ok")
        if is_published:
            witness.assert_restores(self.newest(), host.pointer, self.content)
        else:
            witness.assert_restores(stage.job, self.last_good, LAST_GOOD)

        if host.pointer and status != "died":
            host("dispose_on_failure")
        else:
            for folder in self.folders():
                witness("dispose", folder)
        for folder in self.folders():
            stage.assert_nothing_in(folder)
        witness.assert_restores(stage.job, self.last_good, LAST_GOOD)

    def newest(self):
        return self.stage.job


class SaveNext(Save):
    content = Content(streams=())
    which = "next"
    swept = "GET .*/job/(_claims/)?( |$)"


class Savepoint(Save):
    content = Content()
    which = "savepoint"

    def folders(self):
        """If the host failed to make its location, find the savepoint's random name by listing."""
        root = f"{self.stage.root}/savepoints"
        names = {key.split("/")[2] for key in self.stage.keys(root)}
        return [self.host.pointer] if self.host.pointer else [f"{root}/{name}" for name in names]

    def newest(self):
        return self.host.pointer


class SavePacked(Save):
    content = PACKED
    sweeps_claim = False
    swept = r"PUT .*/chk-2/\*"


class SaveMultipartStream(Save):
    content = Content(streams=(MULTIPART,))
    sweeps_claim = False
    swept = "upload"


class SaveMultipartRange(Save):
    content = Content(streams=(), ranges=(MULTIPART,))
    sweeps_claim = False
    swept = "upload"


class SaveMultipartMetadata(Save):
    content = Content(streams=(), metadata=MULTIPART)
    options = METADATA_IN_PARTS
    sweeps_claim = False
    swept = r"_metadata.* upload|_upload\._metadata"


class ProbeOfComplete(SaveMultipartMetadata):
    swept = "_probe"


class SteadyCycle(Scenario):
    """A commit and a retention by a host that has done both often enough to take its short cuts."""

    content = Content(streams=(SMALL,), ranges=(SMALL,), stream_kind="shared")

    def cycle(self):
        self.host.save("next", self.content)
        self.committed = self.host.pointer
        self.host("retain", 1)

    def prepare(self):
        for _ in range(4):
            self.cycle()

    def act(self):
        self.cycle()

    def check_outcome(self, failure):
        stage, witness = self.stage, self.stage.witness
        if failure and (failure.verb, failure.status) == ("finalize", "outcome_unknown"):
            self.host("finalize")
            self.committed = self.host.pointer
        complete = [
            f"s3://{stage.bucket.bucket}/{key.removesuffix('/_metadata')}"
            for key in stage.keys(stage.job)
            if key.endswith("/_metadata")
        ]
        check.assertIn(self.committed, complete)
        for pointer in complete:
            witness.assert_restores(pointer, pointer, self.content)

        # Whatever it left behind goes with the next owner's retention.
        witness("acquire")
        pointer = witness.save("next", LAST_GOOD)
        witness("retain", 1)
        left = [key for key in stage.keys(stage.job) if "/_claims/" not in key]
        check.assertEqual(left, stage.keys(pointer))


class Restore(Scenario):
    """Restores the newest complete checkpoint: never a later incomplete one, nor an older one."""

    content = Content(streams=(SMALL, 9 << 20))
    verb = "restore"
    saved: ClassVar = []  # Reading changes nothing, so all trials share one job.

    def prepare(self):
        if not self.saved:
            witness = self.stage.witness
            witness.save(1, LAST_GOOD)
            self.saved += [self.stage.job, witness.save(2, self.content)]
            self.stage.bucket.put(self.stage.key(f"{self.stage.job}/chk-3/state"), b"state")

    def act(self):
        self.host.assert_restores(*self.saved, self.content, self.verb)

    def check_outcome(self, failure):
        if failure:
            host = self.stage.witness if failure.status == "died" else self.host
            host.assert_restores(*self.saved, self.content, self.verb)


class RestoreByReaders(Restore):
    verb = "restore_by_readers"
    swept = "up to"


class RestorePacked(Restore):
    content = PACKED
    saved: ClassVar = []
    swept = r"GET .*/chk-2/\*"


class Dispose(Scenario):
    """Disposes chk-1, which has another writer's unfinished upload in it. chk-10 must survive."""

    content = Content(streams=(SMALL, SMALL))

    def prepare(self):
        stage = self.stage
        self.last_good = stage.witness.save(10, LAST_GOOD)
        self.pointer = self.saver().save(1, self.content)
        folder = stage.key(self.pointer)
        self.unfinished = f"{folder}/unfinished"
        stage.bucket.put(f"{folder}/_upload.unfinished", b"")
        stage.bucket.begin_upload(self.unfinished)

    def saver(self):
        return self.stage.witness

    def act(self):
        self.host("dispose", self.pointer)

    def check_outcome(self, failure):
        stage = self.stage
        if failure:
            if stage.bucket.head(stage.key(f"{self.pointer}/_metadata")):
                stage.witness.assert_restores(self.pointer, self.pointer, self.content)
            if failure.status == "died":
                stage.witness("dispose", self.pointer)
            else:
                self.act()
        stage.assert_nothing_in(self.pointer)

        # Without the right to list uploads, a dispose deletes the objects and only warns.
        listings = [each for each in list(stage.proxy.log) if "uploads" in each.query]
        was_denied = not failure and listings[-1].store_status is None
        check.assertEqual(len(stage.bucket.list_uploads(self.unfinished)), int(was_denied))
        stage.witness.assert_restores(stage.job, self.last_good, LAST_GOOD)
        self.check_id_is_free_unless_a_delete_may_land(failure)

    def check_id_is_free_unless_a_delete_may_land(self, failure):
        stage = self.stage
        deletes = [
            (each.method, each.key)
            for each in list(stage.proxy.log)
            if each.method == "DELETE" or "delete" in each.query
        ]
        try:
            stage.witness.claim(1)
        except CallFailed as refusal:
            check.assertIn("retired", str(refusal))
            check.assertTrue(failure or len(set(deletes)) < len(deletes), "no delete was in doubt")


class DisposeOnFailure(Dispose):
    swept = "_claims|_metadata"

    def saver(self):
        return self.host

    def act(self):
        self.host("dispose_on_failure")


class TaskWrite(Scenario):
    """Overwrites a task checkpoint that an earlier process wrote."""

    def prepare(self):
        self.stage.witness("write_task", "task", "old")

    def act(self):
        self.host("write_task", "task", "new")

    def check_outcome(self, failure):
        witness = self.stage.witness
        allowed = ["old", "new"] if failure and failure.status in UNDECIDED else None
        check.assertIn(witness("read_task", "task"), allowed or ["old" if failure else "new"])
        writer = witness if failure and failure.status == "died" else self.host
        writer("write_task", "task", "newer")
        check.assertEqual(witness("read_task", "task"), "newer")


class TaskRead(TaskWrite):
    def act(self):
        check.assertEqual(self.host("read_task", "task"), "old")

    def check_outcome(self, failure):
        check.assertEqual(self.stage.witness("read_task", "task"), "old")


class SnapshotTake(Scenario):
    def act(self):
        check.assertEqual(self.host.snapshot("first"), "first")

    def check_outcome(self, failure):
        if failure and (failure.verb, failure.status) == ("await_snapshot", "timed_out"):
            self.host("await_snapshot")  # The upload continued in the background.
            failure = None
        allowed = ["first", "second"] if failure and failure.status in UNDECIDED else None
        winner = self.stage.witness.snapshot("second")
        check.assertIn(winner, allowed or ["second" if failure else "first"])
        check.assertEqual(self.stage.witness.snapshot("third"), winner)


class SnapshotRestore(Scenario):
    def prepare(self):
        self.stage.witness.snapshot("first")

    def act(self):
        check.assertEqual(self.host.snapshot("second"), "first")

    def check_outcome(self, failure):
        check.assertEqual(self.stage.witness.snapshot("third"), "first")
